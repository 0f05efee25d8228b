"""config.json, to and from `BertConfig`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from torch import Tensor

from bertology.model.checkpoints.names import masked_word_modules, prefix
from bertology.model.config import FAMILIES, BertConfig
from bertology.model.errors import BertologyError
from bertology.model.storage import check_format_version

FORMAT_VERSION = 1

# Our field: BERT's and RoBERTa's key, DistilBERT's key
_KEYS = {
    "vocab_size": ("vocab_size", "vocab_size"),
    "layers": ("num_hidden_layers", "n_layers"),
    "hidden": ("hidden_size", "dim"),
    "heads": ("num_attention_heads", "n_heads"),
    "intermediate": ("intermediate_size", "hidden_dim"),
    "max_length": ("max_position_embeddings", "max_position_embeddings"),
    "segments": ("type_vocab_size", None),
    "activation": ("hidden_act", "activation"),
    "norm_eps": ("layer_norm_eps", None),
    "dropout": ("hidden_dropout_prob", "dropout"),
    "attention_dropout": ("attention_probs_dropout_prob", "attention_dropout"),
    "pad_id": ("pad_token_id", "pad_token_id"),
    "tied": ("tie_word_embeddings", "tie_word_embeddings"),
}
_CLASS_PREFIXES = {"bert": "Bert", "distilbert": "DistilBert", "roberta": "Roberta", "xlm-roberta": "XLMRoberta"}
_ARCHITECTURES: dict[str, tuple[str, ...]] = {
    "ForSequenceClassification": ("sequence",),
    "ForTokenClassification": ("token",),
    "ForQuestionAnswering": ("span",),
    "ForMultipleChoice": ("choice",),
    "ForPreTraining": ("masked_word", "next_sentence"),
    "ForMaskedLM": ("masked_word",),
    "ForNextSentencePrediction": ("next_sentence",),
    "Model": (),
}


def read_config(document: Mapping[str, Any], source: str) -> BertConfig:
    """The model as config.json declares it. Refuses what our blocks would compute wrongly."""
    ours = document.get("bertology") or {}
    if ours:
        check_format_version(ours.get("format_version"), FORMAT_VERSION, source)
    architecture = (document.get("architectures") or [""])[0]
    # The first BERT releases have no model_type.
    family = document.get("model_type", "bert" if architecture.startswith("Bert") or not architecture else architecture)
    if family not in FAMILIES:
        raise BertologyError(f"{source} is a {family!r} model. bertology reads BERT, DistilBERT, RoBERTa and XLM-R.")
    unsupported = {
        "position_embedding_type": document.get("position_embedding_type") not in (None, "absolute"),
        "is_decoder": document.get("is_decoder") and not ours.get("causal"),
        "add_cross_attention": document.get("add_cross_attention"),
        "pruned_heads": document.get("pruned_heads"),
        "auto_map": document.get("auto_map"),  # the model is defined by code in its folder, which we never run
    }
    for setting in filter(unsupported.get, unsupported):
        raise BertologyError(f"{source} has {setting} = {document[setting]!r}, which bertology does not support.")

    distilled = family == "distilbert"
    fields: dict[str, Any] = {"layers": 6, "segments": 0} if distilled else {"pad_id": int("roberta" in family)}
    for field, keys in _KEYS.items():
        if (key := keys[distilled]) and document.get(key) is not None:
            fields[field] = document[key]
    outputs = next((heads for ending, heads in _ARCHITECTURES.items() if architecture.endswith(ending)), ())
    labels = _labels(document) if outputs in (("sequence",), ("token",)) else ()
    problem = document.get("problem_type")
    config = BertConfig(
        **fields,
        family=family,
        positions=ours.get("positions", "sinusoidal" if document.get("sinusoidal_pos_embds") else "learned"),
        causal=ours.get("causal", False),
        outputs=outputs,
        labels=labels,
        multi_label=problem == "multi_label_classification",
        regression=problem == "regression" and outputs == ("sequence",) and len(labels) > 1,
    )
    return replace(config, max_length=config.max_length - config.first_position)


def with_stored_heads(config: BertConfig, tensors: Mapping[str, Tensor]) -> BertConfig:
    """Add the pretraining heads and the pooler that the weights hold: config.json often leaves them unsaid."""
    dense, _, decoder, _ = masked_word_modules(config.family)
    base, outputs = prefix(config.family), config.outputs

    def holds(module: str) -> bool:
        return f"{module}.weight" in tensors or f"{module}.bias" in tensors

    if not config.task:  # beside a fine-tuned encoder, pretraining heads would be stale
        stored = {"masked_word": holds(dense), "next_sentence": holds("cls.seq_relationship")}
        outputs = tuple(name for name in stored if stored[name] or name in outputs)
    pooler = holds(f"{base}.pooler.dense") or bool({"next_sentence", "sequence", "choice"} & set(outputs))
    matrix, table = tensors.get(f"{decoder}.weight"), tensors.get(f"{base}.embeddings.word_embeddings.weight")
    tied = config.tied and (matrix is None or table is None or matrix.equal(table))
    return replace(config, outputs=outputs, pooler=pooler, tied=tied)


def write_config(config: BertConfig, step: int | None) -> dict[str, Any]:
    distilled = config.family == "distilbert"
    ending = next(ending for ending, heads in _ARCHITECTURES.items() if set(heads) <= set(config.outputs))
    document: dict[str, Any] = {"architectures": [_CLASS_PREFIXES[config.family] + ending], "model_type": config.family}
    document |= {key: getattr(config, field) for field, keys in _KEYS.items() if (key := keys[distilled])}
    document["max_position_embeddings"] += config.first_position
    if config.labels:
        document["id2label"] = dict(enumerate(config.labels))
        document["label2id"] = {label: number for number, label in enumerate(config.labels)}
    if config.task == "sequence" and (config.multi_label or config.regression or len(config.labels) == 1):
        document["problem_type"] = "multi_label_classification" if config.multi_label else "regression"
    if config.causal:
        document["is_decoder"] = True
    ours = {"format_version": FORMAT_VERSION, "positions": config.positions, "causal": config.causal, "step": step}
    return {**document, "bertology": ours}


def _labels(document: Mapping[str, Any]) -> tuple[str, ...]:
    names = document.get("id2label") or {}
    count = len(names) or document.get("num_labels", 2)
    return tuple(str(names.get(str(number), f"LABEL_{number}")) for number in range(count))
