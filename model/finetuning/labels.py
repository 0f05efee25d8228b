"""Which labels a new head gets, and what the labels of a trained one are called in the data."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from bertology.model.errors import BertologyError, notify, unknown
from bertology.model.finetuning.tasks import Task, is_labelled
from bertology.model.records import NO_LABEL, Example, Sentence, column_names

# What GLUE's 0 and 1 mean, as published models spell it
_MEANINGS = {
    "cola": {"unacceptable": "0", "acceptable": "1"},
    "sst2": {"negative": "0", "neg": "0", "positive": "1", "pos": "1"},
    "mrpc": {"notequivalent": "0", "notparaphrase": "0", "equivalent": "1", "paraphrase": "1"},
    "qqp": {"notduplicate": "0", "duplicate": "1"},
    "wnli": {"notentailment": "0", "entailment": "1"},
}
_HOW = "Say what each of the model's labels means with label_map (--label-map MODEL_LABEL=DATA_LABEL)."
_NO_SUCH_LABEL = "the model has no label"
OUTSIDE = "O"
_FLAGS = (("0", "1"), ("0.0", "1.0"), ("false", "true"), ("False", "True"))  # a label's absence and its presence


def split_tag(tag: str) -> tuple[str, str]:
    """`B-PER` is ("B-", "PER") and a bare `B` is ("B", ""). A label without such a prefix is ("", label)."""
    match = re.fullmatch(r"([BIMESLU](?:-|$))(.*)", tag)
    return (match[1], match[2]) if match else ("", tag)


def labels_in(records: Sequence[Any], column: str | None) -> dict[str, str]:
    """Each class or tag of the data, with where it first stands. For entity tags: each type."""
    found: dict[str, str] = {}
    for record in records:
        for label in record.labels(column) if column else _classes_of(record):
            if column == "bio":
                if label != OUTSIDE:
                    found.setdefault(split_tag(label)[1], record.source)
            elif column is None or is_labelled(label, column):
                found.setdefault(label, record.source)
    return found


def labels_for(
    task: Task, examples: Sequence[Example], labels: Sequence[str] = (), label_map: Mapping[str, str] | None = None
) -> list[Example]:
    """Each example with a tuple of classes for a multi-label task, and with one class for any other.

    `labels` are the model's. Where it has only one, a column of two classes says whether that one applies.
    """
    listed = [example for example in examples if isinstance(example.label, tuple | list)]
    if not task.multi_label:
        if odd := next((example for example in listed if len(_classes_of(example)) != 1), None):
            raise BertologyError(
                f"{odd.source or repr(odd.text[:60])} has {len(_classes_of(odd))} labels, and this model or task takes "
                "one class a text. `finetune --task classes` trains a model for such data."
            )
        return [replace(example, label=_classes_of(example)[0]) for example in examples] if listed else list(examples)
    if len(labels) == 1 and not listed and len(found := labels_in(examples, None)) <= 2:
        (name,) = _renamed(labels, list(found), label_map, {})
        flags = next((pair for pair in _FLAGS if found.keys() <= set(pair)), ())
        if flags or name in found:
            present = flags[1] if flags and name != flags[0] else name
            notify(f"The data's label {present!r} was read as {labels[0]}, and any other as its absence.")
            return [replace(example, label=(name,) * (example.label == present)) for example in examples]
    if not listed:
        notify("The data has one label a text, which was read as the only class that applies to it.")
    return [replace(example, label=_classes_of(example)) for example in examples]


def head_labels(task: Task, train: Sequence[Any], dev: Sequence[Any], column: str | None) -> tuple[str, ...]:
    """The labels of a new head, from the training data. One that only `dev` has is an error."""
    if task.is_number:
        if len({record.label for record in train}) < 2:
            raise BertologyError(f"{train[0].source}: every label is {train[0].label}, so there is nothing to learn.")
        return ("score",)
    if task.head not in ("sequence", "token"):
        return ()
    seen = labels_in(train, column)
    if task.multi_label:
        if len({frozenset(record.label) for record in train}) < 2:
            raise BertologyError(f"{train[0].source}: every text has the same labels, so there is nothing to learn.")
    elif len(seen) < (1 if column == "bio" else 2):
        only = next(iter(seen), OUTSIDE)
        raise BertologyError(f"{train[0].source}: every label is {only!r}, so there is nothing to learn.")
    known = task.labels or seen
    for label, source in (labels_in(dev, column) | seen).items():
        if label not in known:
            owner = f"the task {task.name}" if task.labels else "the training data"
            raise BertologyError(f"{source}: the label {label!r} is not in {owner}, which has {_listed(known)}.")
    if column == "bio":
        return (OUTSIDE, *(f"{prefix}-{kind}" if kind else prefix for kind in sorted(seen) for prefix in "BI"))
    return task.labels or tuple(sorted(seen, key=lambda label: (int(label) if label.isdecimal() else -1, label)))


def match_labels(
    task: Task,
    labels: Sequence[str],
    records: Sequence[Any],
    column: str | None,
    label_map: Mapping[str, str] | None,
    refusal: str = _NO_SUCH_LABEL,
) -> tuple[str, ...] | None:
    """The data's name for each of the model's labels, wherever a model is scored. None if the task has no labels."""
    if column is not None:
        return match_tags(labels, records, column, label_map)
    if task.head == "sequence" and not task.is_number:
        return match_classes(task, labels, records, label_map, refusal)
    if label_map:
        raise BertologyError(f"label_map is for classes and tags, and this model gives {task.gives}.")
    return None


def column_with_labels(sentences: Sequence[Sentence], labels: Sequence[str]) -> str | None:
    """The column that holds most of a tagger's labels, if any holds some besides "O"."""
    known = {
        column: len({tag for one in sentences for tag in one.labels(column)} & {*labels} - {NO_LABEL, OUTSIDE})
        for column in sorted(column_names(sentences), key=lambda column: column not in ("bio", "upos"))
    }
    return max(known, key=known.__getitem__) if any(known.values()) else None


def find_label(labels: Sequence[str], name: str | int, what: str = "label") -> int:
    """The label that a user means by a name, spelt as loosely as in data, or by its place from 0."""
    if str(name) in labels:
        return labels.index(str(name))
    if len(alike := [number for number, label in enumerate(labels) if _plain(label) == _plain(str(name))]) == 1:
        return alike[0]
    if not isinstance(name, str) and name in range(len(labels)):
        return int(name)
    raise unknown(what, name, labels)


def match_classes(
    task: Task,
    labels: Sequence[str],
    examples: Sequence[Any],
    label_map: Mapping[str, str] | None,
    refusal: str = _NO_SUCH_LABEL,
) -> tuple[str, ...]:
    """The data's name for each of the model's classes. An order is assumed only for data labelled 0, 1, ..."""
    found = labels_in(examples, None)
    wanted = dict.fromkeys(task.labels, "") | found
    names = _renamed(labels, list(wanted), label_map, _MEANINGS.get(task.name, {}))
    if task.labels:
        _check_targets(label_map, task.labels)
    numbers = tuple(str(number) for number in range(len(labels)))
    if not label_map and not set(names) & set(wanted) and not any(label.isdecimal() for label in labels):
        nameless = tuple(labels) == tuple(f"LABEL_{number}" for number in numbers)
        if set(wanted) == set(numbers) or (nameless and not task.labels and set(wanted) < set(numbers)):
            notify(f"The data's labels were matched to the model's by position: {_pairs(labels, numbers)}.")
            return numbers
    if missing := [label for label in wanted if label not in names]:
        first = next((label for label in missing if label in found), missing[0])
        raise BertologyError(
            f"{found.get(first) or task.name}: {refusal} {first!r}. The model has {_listed(labels)}. {_HOW}"
        )
    if not label_map and names != tuple(labels):
        notify(f"The data's labels were matched to the model's by meaning: {_pairs(labels, names)}.")
    return names


def match_tags(
    labels: Sequence[str], sentences: Sequence[Any], column: str, label_map: Mapping[str, str] | None
) -> tuple[str, ...]:
    """The data's name for each of the model's tags. For entities, `label_map` may name types, and "O" drops one."""
    found = labels_in(sentences, column)
    if column == "bio":
        whole = {tag: name for tag, name in (label_map or {}).items() if tag in labels and not _is_bare(tag, name)}
        tags = [split_tag(whole.get(label, label)) for label in labels]
        kinds = list(dict.fromkeys(kind for prefix, kind in tags if prefix or kind != OUTSIDE))
        by_type = {kind: name for kind, name in (label_map or {}).items() if kind not in whole}
        renamed = dict(zip(kinds, _renamed(kinds, list(found), by_type, {}), strict=True))
        # A model with plain labels (PER, LOC) marks no beginnings, which is how I- tags alone are read.
        names = tuple(
            OUTSIDE if renamed.get(kind, OUTSIDE) == OUTSIDE else (prefix or "I-") + renamed[kind]
            for prefix, kind in tags
        )
        known = set(renamed.values())
    else:
        kinds = list(labels)
        names = _renamed(labels, list(found), label_map, {})
        known = set(names)
    missing = [label for label in found if label not in known]
    if found and len(missing) == len(found):
        raise BertologyError(
            f"{found[missing[0]]}: the model knows none of the data's labels ({_listed(missing)}). "
            f"It has {_listed(kinds)}. {_HOW}"
        )
    if missing:
        notify(f"The model has no label for {_listed(missing)} (first at {found[missing[0]]}); each counts as missed.")
    return names


def _classes_of(example: Example) -> tuple[str, ...]:
    return tuple(map(str, example.label)) if isinstance(example.label, tuple | list) else (str(example.label),)


def _is_bare(tag: str, name: str) -> bool:
    """Whether a mapping renames an entity type, in a model whose labels are plain types."""
    return not split_tag(tag)[0] and not split_tag(name)[0] and name != OUTSIDE


def _renamed(
    labels: Sequence[str], wanted: Sequence[str], label_map: Mapping[str, str] | None, meanings: Mapping[str, str]
) -> tuple[str, ...]:
    """By the user's mapping, by name, or by name apart from case and word separators; else unchanged."""
    for label in label_map or ():
        if label not in labels:
            raise unknown("model label in label_map", label, labels)
    loose = {**meanings, **{_plain(label): label for label in wanted if label not in labels}}
    given = {label: str(name) for label, name in (label_map or {}).items()}
    return tuple(given.get(label, label if label in wanted else loose.get(_plain(label), label)) for label in labels)


def _check_targets(label_map: Mapping[str, str] | None, allowed: Sequence[str]) -> None:
    for name in (label_map or {}).values():
        if str(name) not in allowed:
            raise unknown("data label in label_map", name, allowed)


def _plain(label: str) -> str:
    """Only separators between letters go: `-1` is not `1`."""
    return re.sub(r"(?<=[a-z])[-_ ](?=[a-z])", "", label.casefold())


def _listed(labels: Any) -> str:
    names = list(labels)
    return ", ".join(names[:20]) + ", ..." * (len(names) > 20)


def _pairs(labels: Sequence[str], names: Sequence[str]) -> str:
    return _listed(f"{name} is {label}" for label, name in zip(labels, names, strict=True))
