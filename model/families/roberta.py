"""RoBERTa (Liu et al. 2019) and XLM-R (Conneau et al. 2020): BERT with other heads."""

from typing import ClassVar

import torch
from torch import nn

from bertology.model.config import BertConfig
from bertology.model.families.bert import Family, TensorNames
from bertology.model.layers import Dense, MaskedWordHead


class Roberta(Family):
    name, title, class_prefix, prefix = "roberta", "RoBERTa", "Roberta", "roberta"
    defaults: ClassVar = {"pad_id": 1, "vocab_size": 50265}
    pretraining_names: ClassVar = Family.pretraining_names | {
        "masked_word.dense": "lm_head.dense",
        "masked_word.norm": "lm_head.layer_norm",
        "masked_word.decoder": "lm_head.decoder.weight",
        "masked_word.bias": "lm_head.bias",
    }

    def task_names(self, task: str) -> TensorNames:
        if task == "sequence":  # the layer that BERT calls its pooler is inside the classifier
            return {"pooler": "classifier.dense", "heads.sequence": "classifier.out_proj"}
        return super().task_names(task)

    def pooler(self, config: BertConfig) -> nn.Module:
        return Dense(config.hidden, config.hidden, config.output_dropout * (config.task == "sequence"), torch.tanh)

    def head(self, config: BertConfig, output: str) -> nn.Module:
        return MaskedWordHead(config, "gelu") if output == "masked_word" else super().head(config, output)

    def head_dropout(self, config: BertConfig, output: str) -> float:
        return config.dropout if output == "choice" else super().head_dropout(config, output)


class XlmRoberta(Roberta):
    name, title, class_prefix = "xlm-roberta", "XLM-R", "XLMRoberta"
    defaults: ClassVar = {"pad_id": 1}
