"""config.json, to and from `BertConfig`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from torch import Tensor

from bertology.model.checkpoints.names import masked_word_modules, prefix, tensor_names
from bertology.model.config import FAMILIES, BertConfig
from bertology.model.errors import BertologyError, check_choice, notify
from bertology.model.keys import CONFIG_KEYS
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
    "initial_spread": ("initializer_range", "initializer_range"),
    "classifier_dropout": ("classifier_dropout", "seq_classif_dropout"),
    "span_dropout": (None, "qa_dropout"),
}
_DEFAULTS: dict[str, dict[str, Any]] = {  # where they are not BERT's
    "distilbert": {"layers": 6, "segments": 0, "classifier_dropout": 0.2, "span_dropout": 0.1},
    "roberta": {"pad_id": 1, "vocab_size": 50265},
    "xlm-roberta": {"pad_id": 1},
}
# DistilBERT's config also takes these keys of BERT's, and they win over its own.
_ALIASES = {"hidden_size": "dim", "num_attention_heads": "n_heads", "num_hidden_layers": "n_layers"}
_PROBLEMS = ("regression", "single_label_classification", "multi_label_classification")
# What these keys say of a head is false of the next one.
_OF_THE_HEAD = (
    "id2label label2id num_labels _num_labels problem_type finetuning_task task_specific_params function_to_apply "
    "custom_pipelines sbert_ce_default_activation_function sentence_transformers"
)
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
    CONFIG_KEYS.check({**document, "is_decoder": False} if ours.get("causal") else document, source)

    distilled, fields = family == "distilbert", dict(_DEFAULTS.get(family, {}))
    given = {**document, **{key: document[alias] for alias, key in _ALIASES.items() if alias in document}}
    for field, keys in _KEYS.items():
        if (key := keys[distilled]) and given.get(key) is not None:
            fields[field] = given[key]
    outputs = next((heads for ending, heads in _ARCHITECTURES.items() if architecture.endswith(ending)), ())
    labels = _labels(document) if outputs in (("sequence",), ("token",)) else ()
    if problem := document.get("problem_type"):
        check_choice("problem_type", problem, _PROBLEMS)
    config = BertConfig(
        **fields,
        family=family,
        positions=ours.get("positions", "sinusoidal" if document.get("sinusoidal_pos_embds") else "learned"),
        causal=ours.get("causal", False),
        outputs=outputs,
        labels=labels,
        multi_label=problem == "multi_label_classification",
        regression=problem == "regression" and outputs == ("sequence",) and len(labels) > 1,
        sentence_model=ours.get("sentence_model", False),
        document=document,
    )
    return replace(config, max_length=config.max_length - config.first_position)


def with_stored_heads(config: BertConfig, tensors: Mapping[str, Tensor], source: str) -> BertConfig:
    """The heads and the pooler that the weights hold. config.json often leaves some unsaid, or names what is gone."""
    dense, _, decoder, _ = masked_word_modules(config.family)
    base, outputs = prefix(config.family), config.outputs

    def holds(module: str) -> bool:
        return f"{module}.weight" in tensors or f"{module}.bias" in tensors

    # A head with only some of its tensors stays, to be refused. So does a task's head where another is in its place.
    names = tensor_names(config)
    held = {ours.split(".")[1] for ours, parts in names.items() if ours.startswith("heads.") and parts[0] in tensors}
    if not config.task or all(name.startswith(f"{base}.") for name in tensors):
        # Not beside a fine-tuned encoder, where they would be stale.
        stored = {"masked_word": holds(dense), "next_sentence": holds("cls.seq_relationship")}
        outputs = tuple(name for name in stored if stored[name] or name in held)
    if absent := [name for name in config.outputs if name not in outputs]:
        loaded = "without that" if outputs else "as an encoder"
        notify(f"{source} declares a {' and a '.join(absent)} head and holds no weights for it. It is loaded {loaded}.")
        config = replace(config, outputs=outputs, labels=(), multi_label=False, regression=False)
    pooler = holds(f"{base}.pooler.dense") or bool({"next_sentence", "sequence", "choice"} & set(outputs))
    matrix, table = tensors.get(f"{decoder}.weight"), tensors.get(f"{base}.embeddings.word_embeddings.weight")
    tied = config.tied and (matrix is None or table is None or matrix.equal(table))
    return replace(config, outputs=outputs, pooler=pooler, tied=tied)


def note_label_names(config: BertConfig, source: str) -> None:
    """Where config.json gives an output another name than it gets here."""
    if not config.labels:
        return
    used = ", ".join(f"{number} is {label}" for number, label in enumerate(config.labels[:10]))
    named = {str(number): label for number, label in enumerate(config.labels)}
    if stray := [number for number in config.document.get("id2label") or () if number not in named]:
        notify(f"The id2label of {source} names an output {stray[0]}, but they count from 0. As it is read, {used}.")
    for label, number in (config.document.get("label2id") or {}).items():
        if named.get(str(number), label).casefold() != label.casefold() and not label.startswith("LABEL_"):
            notify(f"The label2id of {source} says that {number} is {label}. By id2label, which is followed, {used}.")
            break


def write_config(config: BertConfig, step: int | None) -> dict[str, Any]:
    """Our keys, over those of the config.json that the model came from."""
    distilled = config.family == "distilbert"
    ending = next(ending for ending, heads in _ARCHITECTURES.items() if set(heads) <= set(config.outputs))
    document = _still_true(config)
    document |= {"architectures": [_CLASS_PREFIXES[config.family] + ending], "model_type": config.family}
    document |= {key: getattr(config, field) for field, keys in _KEYS.items() if (key := keys[distilled])}
    document["max_position_embeddings"] += config.first_position
    if distilled:
        document["seq_classif_dropout"] = config.head_dropout("sequence")  # it may not be null
        document |= {alias: document[key] for alias, key in _ALIASES.items() if alias in document}
    if config.labels:  # those of an unchanged head stay as they were written
        numbered = dict(enumerate(config.labels))
        document["id2label"] = document.get("id2label") or numbered
        document["label2id"] = document.get("label2id") or {label: number for number, label in numbered.items()}
    if config.task == "sequence" and (config.multi_label or config.regression or len(config.labels) == 1):
        document["problem_type"] = "multi_label_classification" if config.multi_label else "regression"
    if config.causal:
        document["is_decoder"] = True
    ours = {"format_version": FORMAT_VERSION, "positions": config.positions, "causal": config.causal, "step": step}
    if config.sentence_model and not config.task:
        ours["sentence_model"] = True
    return {**document, "bertology": ours}


def _still_true(config: BertConfig) -> dict[str, Any]:
    then = read_config(config.document, "config.json")
    same = all(getattr(then, name) == getattr(config, name) for name in ("task", "labels", "multi_label", "regression"))
    stale = ["is_decoder"] * then.causal + _OF_THE_HEAD.split() * (not same)
    document = {key: value for key, value in config.document.items() if key not in stale}
    return document | {key: "float32" for key in ("dtype", "torch_dtype") if key in document}


def _labels(document: Mapping[str, Any]) -> tuple[str, ...]:
    names = document.get("id2label") or {}
    count = len(names) or document.get("num_labels", 2)
    return tuple(str(names.get(str(number), f"LABEL_{number}")) for number in range(count))
