"""ELECTRA (Clark et al. 2020). The generator predicts masked words, and the discriminator which were replaced."""

from typing import ClassVar

import torch.nn.functional as F
from torch import Tensor, nn

from bertology.model.config import BertConfig
from bertology.model.families.bert import TASK_CLASSES, Document, Family, TensorNames, keys_with
from bertology.model.families.factored import FactoredEmbeddings
from bertology.model.layers import ACTIVATION_FUNCTIONS, Dense, Embeddings, Linear, MaskedWordHead


class ReplacedHead(nn.Module):
    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.dense = Dense(config.hidden, config.hidden, activation=ACTIVATION_FUNCTIONS[config.activation])
        self.out = Linear(config.hidden, 1)

    def forward(self, x: Tensor) -> Tensor:
        log_odds: Tensor = self.out(self.dense(x))  # (batch, tokens, 1)
        return log_odds


class Electra(Family):
    name, title, class_prefix, prefix = "electra", "ELECTRA", "Electra", "electra"
    classes: ClassVar = {**TASK_CLASSES, "ForPreTraining": ("replaced",), "ForMaskedLM": ("masked_word",), "Model": ()}
    defaults: ClassVar = {"hidden": 256, "heads": 4, "intermediate": 1024}
    keys = keys_with(Family.keys, factored="embedding_size", choice_dropout="summary_last_dropout")
    table = Family.table.but(
        required={
            "summary_type": "first",
            "summary_use_proj": True,
            "summary_activation": "gelu",
            "summary_proj_to_labels": False,
            "summary_first_dropout": 0,
        }
    )

    encoder_parts = ("embeddings.", "embeddings_project.", "encoder.")
    outer_names: ClassVar = Family.outer_names | {"embeddings.projection": "embeddings_project"}
    pooler_name = None
    pretraining_names: ClassVar = {
        "masked_word.dense": "generator_predictions.dense",
        "masked_word.norm": "generator_predictions.LayerNorm",
        "masked_word.decoder": "generator_lm_head.weight",
        "masked_word.bias": "generator_lm_head.bias",
        "replaced.dense": "discriminator_predictions.dense",
        "replaced.out": "discriminator_predictions.dense_prediction",
    }

    def read(self, document: Document, fields: Document) -> Document:
        width = fields.get("factored", 128)
        return {"factored": None if width == fields["hidden"] else width}  # then there is no projection

    def write(self, config: BertConfig) -> Document:
        return {"embedding_size": config.embedding_size}

    def task_names(self, task: str) -> TensorNames:
        if task == "sequence":
            return {"pooler": "classifier.dense", "heads.sequence": "classifier.out_proj"}
        return super().task_names(task) | {"pooler": "sequence_summary.summary"}

    def embeddings(self, config: BertConfig) -> Embeddings:
        return FactoredEmbeddings(config) if config.factored else Embeddings(config)

    def pooler(self, config: BertConfig) -> nn.Module:
        return Dense(config.hidden, config.hidden, config.output_dropout * (config.task == "sequence"), F.gelu)

    def head(self, config: BertConfig, output: str) -> nn.Module:
        if output == "replaced":
            return ReplacedHead(config)
        return MaskedWordHead(config, "gelu") if output == "masked_word" else super().head(config, output)

    def head_dropout(self, config: BertConfig, output: str) -> float:
        return config.choice_dropout if output == "choice" else super().head_dropout(config, output)
