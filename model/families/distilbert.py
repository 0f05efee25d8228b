"""DistilBERT (Sanh et al. 2019): BERT without segments, under other names."""

from typing import ClassVar

import torch
from torch import nn

from bertology.model.config import BertConfig
from bertology.model.families.bert import Document, Family, TensorNames, keys_with
from bertology.model.layers import Block, Dense


class DistilBert(Family):
    name, title, class_prefix, prefix = "distilbert", "DistilBERT", "DistilBert", "distilbert"
    keys = keys_with(
        Family.keys,
        layers="n_layers",
        hidden="dim",
        heads="n_heads",
        intermediate="hidden_dim",
        segments=None,
        activation="activation",
        norm_eps=None,
        dropout="dropout",
        attention_dropout="attention_dropout",
        classifier_dropout="seq_classif_dropout",
        span_dropout="qa_dropout",
    )
    aliases: ClassVar = {"hidden_size": "dim", "num_attention_heads": "n_heads", "num_hidden_layers": "n_layers"}
    defaults: ClassVar = {"layers": 6, "segments": 0, "classifier_dropout": 0.2, "span_dropout": 0.1}

    encoder_parts = ("embeddings.", "transformer.")
    block_name = "transformer.layer.{}"
    block_names: ClassVar = {
        "attention.qkv": "attention.q_lin attention.k_lin attention.v_lin",
        "attention.out": "attention.out_lin",
        "attention_norm": "sa_layer_norm",
        "mlp_in": "ffn.lin1",
        "mlp_out": "ffn.lin2",
        "mlp_norm": "output_layer_norm",
    }
    pooler_name = None
    pretraining_names: ClassVar = Family.pretraining_names | {
        "masked_word.dense": "vocab_transform",
        "masked_word.norm": "vocab_layer_norm",
        "masked_word.decoder": "vocab_projector.weight",
        "masked_word.bias": "vocab_projector.bias",
    }

    def write(self, config: BertConfig) -> Document:
        return {"seq_classif_dropout": config.output_dropout}  # it may not be null

    def names(self, config: BertConfig) -> TensorNames:
        return super().names(config) | {"pooler": "pre_classifier"}

    def block(self, config: BertConfig, layer: int) -> Block:
        block = Block(config)
        block.attention_drop.p = 0.0
        return block

    def pooler(self, config: BertConfig) -> nn.Module:
        return Dense(config.hidden, config.hidden, activation=torch.relu)

    def head_dropout(self, config: BertConfig, output: str) -> float:
        return config.dropout if output == "token" else super().head_dropout(config, output)
