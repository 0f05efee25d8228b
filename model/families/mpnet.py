"""MPNet (Song et al. 2020): RoBERTa, with a learned number for each head and distance added to the scores."""

import math
from collections.abc import Sequence
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bertology.model.config import BertConfig
from bertology.model.families.bert import TASK_CLASSES, Family, keys_with
from bertology.model.families.roberta import Roberta
from bertology.model.layers import Embeddings
from bertology.model.sight import Sight
from bertology.model.text.batch import Batch

_BUCKETS = 32
_FARTHEST = 128  # tokens; from there on, all distances share a bucket


class DistanceEmbeddings(Embeddings):
    def __init__(self, config: BertConfig) -> None:
        super().__init__(config)
        self.distance = nn.Parameter(torch.empty(config.distance_buckets, config.heads))  # for all layers


def buckets(offsets: Tensor) -> Tensor:
    """Of key minus query, as in T5 (Raffel et al. 2020): half for each side, exact nearby and logarithmic beyond."""
    side, distance = _BUCKETS // 2, offsets.abs()
    exact = side // 2
    far = exact + (torch.log(distance.clamp_min(exact) / exact) / math.log(_FARTHEST / exact) * exact).long()
    return side * (offsets > 0) + torch.where(distance < exact, distance, far.clamp_max(side - 1))


class MpNet(Roberta):
    name, title, class_prefix, prefix = "mpnet", "MPNet", "MPNet", "mpnet"
    classes: ClassVar = {**TASK_CLASSES, "ForMaskedLM": ("masked_word",), "Model": ()}
    keys = keys_with(Family.keys, segments=None, pad_id=None, classifier_dropout=None)
    defaults: ClassVar = {"vocab_size": 30527}
    # transformers counts positions from id 1, whatever pad_token_id says.
    fixed: ClassVar = {"segments": 0, "pad_id": 1, "distance_buckets": _BUCKETS}
    table = Family.table.but(required={"relative_attention_num_buckets": _BUCKETS})

    block_names: ClassVar = Family.block_names | {
        "attention.qkv": "attention.attn.q attention.attn.k attention.attn.v",
        "attention.out": "attention.attn.o",
        "attention_norm": "attention.LayerNorm",
    }
    outer_names: ClassVar = Family.outer_names | {"embeddings.distance": "encoder.relative_attention_bias.weight"}

    def embeddings(self, config: BertConfig) -> Embeddings:
        return DistanceEmbeddings(config)

    def sights(self, embeddings: Embeddings, batch: Batch) -> Sequence[Sight]:
        assert isinstance(embeddings, DistanceEmbeddings)
        places = torch.arange(batch.ids.shape[1], device=batch.ids.device)
        bias = F.embedding(buckets(places - places[:, None]), embeddings.distance)  # (query, key, heads)
        return [Sight.of(batch)._replace(bias=bias.permute(2, 0, 1)[None].contiguous())] * embeddings.config.layers
