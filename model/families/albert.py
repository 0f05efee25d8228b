"""ALBERT (Lan et al. 2020): narrow embeddings, one block that is run for every layer, and sentence order."""

from typing import ClassVar

from bertology.model.config import BertConfig
from bertology.model.families.bert import TASK_CLASSES, Document, Family, keys_with
from bertology.model.families.factored import FactoredEmbeddings
from bertology.model.layers import Block, Embeddings


class Albert(Family):
    name, title, class_prefix, prefix = "albert", "ALBERT", "Albert", "albert"
    classes: ClassVar = {
        **TASK_CLASSES,
        "ForPreTraining": ("masked_word", "next_sentence"),
        "ForMaskedLM": ("masked_word",),
        "Model": (),
    }
    keys = keys_with(
        Family.keys,
        factored="embedding_size",
        shared="num_hidden_groups",
        classifier_dropout="classifier_dropout_prob",
    )
    defaults: ClassVar = {
        "vocab_size": 30000, "factored": 128, "hidden": 4096, "heads": 64, "intermediate": 16384, "shared": 1,
        "activation": "gelu_new", "dropout": 0.0, "attention_dropout": 0.0, "classifier_dropout": 0.1,
    }  # fmt: skip
    fixed: ClassVar = {"sentence_order": True}
    table = Family.table.but(required={"inner_group_num": 1})

    block_name = "encoder.albert_layer_groups.{}.albert_layers.0"
    block_names: ClassVar = {
        "attention.qkv": "attention.query attention.key attention.value",
        "attention.out": "attention.dense",
        "attention_norm": "attention.LayerNorm",
        "mlp_in": "ffn",
        "mlp_out": "ffn_output",
        "mlp_norm": "full_layer_layer_norm",
    }
    outer_names: ClassVar = Family.outer_names | {"embeddings.projection": "encoder.embedding_hidden_mapping_in"}
    pooler_name = "pooler"
    pretraining_names: ClassVar = {
        "masked_word.dense": "predictions.dense",
        "masked_word.norm": "predictions.LayerNorm",
        "masked_word.decoder": "predictions.decoder.weight",
        "masked_word.bias": "predictions.bias",
        "next_sentence": "sop_classifier.classifier",
    }

    def write(self, config: BertConfig) -> Document:
        return {
            "embedding_size": config.embedding_size,
            "num_hidden_groups": config.block_count,
            "classifier_dropout_prob": config.output_dropout,
        }

    def embeddings(self, config: BertConfig) -> Embeddings:
        return FactoredEmbeddings(config)

    def block(self, config: BertConfig, layer: int) -> Block:
        block = Block(config)
        block.mlp_drop.p = 0.0
        return block

    def head_dropout(self, config: BertConfig, output: str) -> float:
        return 0.0 if output == "span" else config.output_dropout
