"""config.json, to and from `BertConfig`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bertology.model.config import BertConfig
from bertology.model.errors import BertologyError, check_choice, notify
from bertology.model.families import BY_NAME
from bertology.model.storage import check_format_version

FORMAT_VERSION = 1

_PROBLEMS = ("regression", "single_label_classification", "multi_label_classification")
# What these keys say of a head is false of the next one.
_OF_THE_HEAD = (
    "id2label label2id num_labels _num_labels problem_type finetuning_task task_specific_params function_to_apply "
    "custom_pipelines sbert_ce_default_activation_function sentence_transformers"
)


def read_config(document: Mapping[str, Any], source: str) -> BertConfig:
    """The model as config.json declares it. Refuses what our blocks would compute wrongly."""
    ours = document.get("bertology") or {}
    if ours:
        check_format_version(ours.get("format_version"), FORMAT_VERSION, source)
    architecture = (document.get("architectures") or [""])[0]
    # The first BERT releases have no model_type.
    name = document.get("model_type", "bert" if architecture.startswith("Bert") or not architecture else architecture)
    if not isinstance(name, str) or name not in BY_NAME:
        *others, last = (family.title for family in BY_NAME.values())
        raise BertologyError(f"{source} is a {name!r} model. bertology reads {', '.join(others)} and {last}.")
    family = BY_NAME[name]
    family.table.check({**document, "is_decoder": False} if ours.get("causal") else document, source)

    given = {**document, **{key: document[alias] for alias, key in family.aliases.items() if alias in document}}
    fields = {
        **family.defaults,
        **{field: given[key] for field, key in family.keys.items() if given.get(key) is not None},
    }
    try:
        fields |= family.read(document, fields)
    except (TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        raise BertologyError(f"The config.json of {source} cannot be followed: {error}") from error
    fields["positions"] = ours.get("positions", "sinusoidal" if document.get("sinusoidal_pos_embds") else "learned")
    fields["causal"] = ours.get("causal", False)
    outputs = next((heads for ending, heads in family.classes.items() if architecture.endswith(ending)), ())
    labels = _labels(document) if outputs in (("sequence",), ("token",)) else ()
    if problem := document.get("problem_type"):
        check_choice("problem_type", problem, _PROBLEMS)
    config = BertConfig(
        **{**fields, **family.fixed},
        family=name,
        outputs=outputs,
        labels=labels,
        multi_label=problem == "multi_label_classification",
        regression=problem == "regression" and outputs == ("sequence",) and len(labels) > 1,
        sentence_model=ours.get("sentence_model", False),
        document=document,
    )
    return replace(config, max_length=config.max_length - config.first_position)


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
    family = BY_NAME[config.family]
    ending = next(ending for ending, heads in family.classes.items() if set(heads) <= set(config.outputs))
    document = _still_true(config)
    document |= {"architectures": [family.class_prefix + ending], "model_type": config.family}
    document |= {key: getattr(config, field) for field, key in family.keys.items()}
    document[family.keys["max_length"]] += config.first_position
    document |= family.write(config)
    document |= {alias: document[key] for alias, key in family.aliases.items() if alias in document}
    if config.labels:  # those of an unchanged head stay as they were written
        numbered = dict(enumerate(config.labels))
        document["id2label"] = document.get("id2label") or numbered
        document["label2id"] = document.get("label2id") or {label: number for number, label in numbered.items()}
    if config.task == "sequence" and (config.multi_label or config.regression or len(config.labels) == 1):
        document["problem_type"] = "multi_label_classification" if config.multi_label else "regression"
    if config.causal and not config.autoregressive:
        document["is_decoder"] = True
    ours = {"format_version": FORMAT_VERSION, "positions": config.positions, "causal": config.causal, "step": step}
    if config.sentence_model and not config.task:
        ours["sentence_model"] = True
    return {**document, "bertology": ours}


def _still_true(config: BertConfig) -> dict[str, Any]:
    then = read_config(config.document, "config.json")
    same = all(getattr(then, name) == getattr(config, name) for name in ("task", "labels", "multi_label", "regression"))
    stale = ["is_decoder"] * (then.causal and not then.autoregressive) + _OF_THE_HEAD.split() * (not same)
    document = {key: value for key, value in config.document.items() if key not in stale}
    return document | {key: "float32" for key in ("dtype", "torch_dtype") if key in document}


def _labels(document: Mapping[str, Any]) -> tuple[str, ...]:
    names = document.get("id2label") or {}
    count = len(names) or document.get("num_labels", 2)
    return tuple(str(names.get(str(number), f"LABEL_{number}")) for number in range(count))
