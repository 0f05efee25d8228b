"""BERT (Devlin et al. 2019). Every other family says only where it differs from this."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from bertology.model.config import BertConfig
from bertology.model.keys import CONFIG_KEYS, KeyTable
from bertology.model.layers import Block, Dense, Embeddings, MaskedWordHead
from bertology.model.sight import Sight
from bertology.model.text.batch import Batch

Document = Mapping[str, Any]  # a config.json, or fields of a BertConfig
# For each of our modules or tensors, the one in transformers. Several, with spaces between, are stacked to make it.
TensorNames = dict[str, str]

TASK_CLASSES = {
    "ForSequenceClassification": ("sequence",),
    "ForTokenClassification": ("token",),
    "ForQuestionAnswering": ("span",),
    "ForMultipleChoice": ("choice",),
}


def keys_with(keys: Mapping[str, str], **changes: str | None) -> dict[str, str]:
    """None removes a field."""
    return {field: key for field, key in {**keys, **changes}.items() if key}


class Family:
    name: ClassVar = "bert"  # config.json's model_type
    title: ClassVar = "BERT"

    # Its settings

    class_prefix: ClassVar = "Bert"  # of transformers' classes. By the rest of its name, each has these heads:
    classes: ClassVar[Mapping[str, tuple[str, ...]]] = {
        **TASK_CLASSES,
        "ForPreTraining": ("masked_word", "next_sentence"),
        "ForMaskedLM": ("masked_word",),
        "ForNextSentencePrediction": ("next_sentence",),
        "Model": (),
    }
    keys: ClassVar[Mapping[str, str]] = {  # our field: its key in config.json
        "vocab_size": "vocab_size",
        "layers": "num_hidden_layers",
        "hidden": "hidden_size",
        "heads": "num_attention_heads",
        "intermediate": "intermediate_size",
        "max_length": "max_position_embeddings",
        "segments": "type_vocab_size",
        "activation": "hidden_act",
        "norm_eps": "layer_norm_eps",
        "dropout": "hidden_dropout_prob",
        "attention_dropout": "attention_probs_dropout_prob",
        "pad_id": "pad_token_id",
        "tied": "tie_word_embeddings",
        "initial_spread": "initializer_range",
        "classifier_dropout": "classifier_dropout",
    }
    aliases: ClassVar[Mapping[str, str]] = {}  # other spellings of keys, which win over them
    defaults: ClassVar[Document] = {}  # of fields, where they are not BERT's
    fixed: ClassVar[Document] = {}  # fields that are so in every model of the family
    table: ClassVar[KeyTable] = CONFIG_KEYS

    def read(self, document: Document, fields: Document) -> Document:
        """The fields that are more than a copy of one key. `fields` has the others."""
        return {}

    def write(self, config: BertConfig) -> Document:
        """The keys that are more than a copy of one field."""
        return {}

    # Its tensors' names

    prefix: ClassVar = "bert"  # of the encoder's tensors, unless it was saved alone
    encoder_parts: ClassVar[tuple[str, ...]] = ("embeddings.", "encoder.", "pooler.")
    block_name: ClassVar = "encoder.layer.{}"
    block_names: ClassVar[TensorNames] = {
        "attention.qkv": "attention.self.query attention.self.key attention.self.value",
        "attention.out": "attention.output.dense",
        "attention_norm": "attention.output.LayerNorm",
        "mlp_in": "intermediate.dense",
        "mlp_out": "output.dense",
        "mlp_norm": "output.LayerNorm",
    }
    outer_names: ClassVar[TensorNames] = {  # the rest of the encoder
        "embeddings.token": "embeddings.word_embeddings.weight",
        "embeddings.position": "embeddings.position_embeddings.weight",
        "embeddings.segment": "embeddings.token_type_embeddings.weight",
        "embeddings.norm": "embeddings.LayerNorm",
    }
    pooler_name: ClassVar[str | None] = "pooler.dense"  # where the encoder itself has one
    pretraining_names: ClassVar[TensorNames] = {
        "masked_word.dense": "cls.predictions.transform.dense",
        "masked_word.norm": "cls.predictions.transform.LayerNorm",
        "masked_word.decoder": "cls.predictions.decoder.weight",
        "masked_word.bias": "cls.predictions.bias",
        "next_sentence": "cls.seq_relationship",
    }
    transposed: ClassVar[tuple[str, ...]] = ()  # the endings of our tensors that transformers stores transposed
    unused: ClassVar[tuple[str, ...]] = ("position_ids", "token_type_ids")  # in files, and no weights

    def task_names(self, task: str) -> TensorNames:
        """A fine-tuned head, and the pooler if that is part of it."""
        return {f"heads.{task}": "qa_outputs" if task == "span" else "classifier"}

    def names(self, config: BertConfig) -> TensorNames:
        """It may name more than this model has."""
        inside = dict(self.outer_names) | ({"pooler": self.pooler_name} if self.pooler_name else {})
        for index in range(config.block_count):
            block = self.block_name.format(index)
            inside |= {f"blocks.{index}.{ours}": _under(block, theirs) for ours, theirs in self.block_names.items()}
        names = {ours: _under(self.prefix, theirs) for ours, theirs in inside.items()}
        names |= {f"heads.{ours}": theirs for ours, theirs in self.pretraining_names.items()}
        return names | (self.task_names(config.task) if config.task else {})

    # Its parts

    def embeddings(self, config: BertConfig) -> Embeddings:
        return Embeddings(config)

    def block(self, config: BertConfig, layer: int) -> Block:
        return Block(config)

    def final_norm(self, config: BertConfig) -> nn.Module | None:
        return nn.LayerNorm(config.hidden, config.norm_eps) if config.pre_norm else None

    def sights(self, embeddings: Embeddings, batch: Batch) -> Sequence[Sight]:
        """One for each layer."""
        return [Sight.of(batch, causal=embeddings.config.causal)] * embeddings.config.layers

    def gap_readers(self, batch: Batch, positions: Tensor | None) -> Tensor | None:
        """The tokens at which the words at `positions` are predicted."""
        return positions

    def pooler(self, config: BertConfig) -> nn.Module:
        return Dense(config.hidden, config.hidden, activation=torch.tanh)

    def head(self, config: BertConfig, output: str) -> nn.Module:
        if output == "masked_word":
            return MaskedWordHead(config, config.activation)
        width = {"next_sentence": 2, "span": 2, "choice": 1}.get(output, len(config.labels))
        return Dense(config.hidden, width, self.head_dropout(config, output))

    def head_dropout(self, config: BertConfig, output: str) -> float:
        return {"next_sentence": 0.0, "span": config.span_dropout}.get(output, config.output_dropout)


def _under(module: str, names: str) -> str:
    return " ".join(f"{module}.{name}" for name in names.split())
