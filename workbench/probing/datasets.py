"""The probing tasks by name: how each reads its files, and what in them is labelled."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bertology.model.errors import BertologyError, notify, unknown
from bertology.model.records import NO_LABEL, Sentence, column_names
from bertology.probes import tasks
from bertology.probes.tasks.items import Items, cosine
from bertology.workbench import data
from bertology.workbench.data import Sources
from bertology.workbench.probing.settings import Settings

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench

TEXT_TASKS = ("sentence-class", "sentence-number", *data.GLUE_TASKS)
SPAN_TASKS = ("arc-label", "arc-presence", "entity", "coreference", "senses")
TREE_TASKS = ("distance", "depth")
ALIASES = {"gap": "coreference", "wic": "senses", "senteval": "sentence-class"}
_TEST_SHARE = 0.2


@dataclass(frozen=True)
class Dataset:
    """A task's records, before any tokenizer has seen them."""

    task: str
    train: Sequence[Any]
    test: Sequence[Any]
    labelled_only: bool = False

    def items(self, wb: "Workbench", settings: Settings) -> tuple[Items, Items]:
        train, test = (self._items(wb, records, settings) for records in (self.train, self.test))
        for side, items in (("training", train), ("test", test)):
            if not len(items):
                raise BertologyError(f"The {side} data has nothing to label for the task {self.task}.")
        if len(train.passages[0].alignment.texts) != len(test.passages[0].alignment.texts):
            raise BertologyError(f"{self.train[0].source} and {self.test[0].source}: one has pairs, the other not.")
        return train, test

    def _items(self, wb: "Workbench", records: Sequence[Any], settings: Settings) -> Items:
        tokenizer = wb.tokenizer
        match self.task:
            case task if task in TEXT_TASKS:
                return tasks.text_items(tokenizer, wb.config, records, summary=settings.pooling == "cls")
            case "arc-label" | "arc-presence":
                return tasks.arc_items(tokenizer, records, presence=self.task == "arc-presence", seed=settings.seed)
            case "entity":
                return tasks.span_items(tokenizer, records, [data.bio_spans(each.labels("bio")) for each in records])
            case "coreference":
                return tasks.coreference_items(tokenizer, records)
            case "senses":
                items = tasks.sense_items(tokenizer, records)
                return replace(items, combine=cosine) if settings.probe == "cosine" else items
        column = "depth" if self.task == "distance" else self.task
        return tasks.word_items(tokenizer, records, column, labelled_only=self.labelled_only)


def check_task(task: str, settings: Settings, columns: dict[str, str | None], labelled_only: bool) -> None:
    """Refuse options that this task would otherwise ignore."""
    is_text = task in TEXT_TASKS
    if task == "distance" and settings.probe != "structural":
        raise BertologyError("The task distance needs the structural probe: add --probe structural.")
    if settings.probe == "structural" and task not in TREE_TASKS:
        raise BertologyError(f"The structural probe takes the task distance or depth, not {task}.")
    if settings.probe == "cosine" and task != "senses":
        raise BertologyError(f"The cosine probe takes the task senses, not {task}.")
    if settings.pooling not in (poolings := ("mean", "cls") if is_text else ("mean", "first", "last")):
        raise BertologyError(f"The task {task} takes the pooling {' or '.join(poolings)}, not {settings.pooling}.")
    if any(columns.values()) and task not in TEXT_TASKS[:2]:
        raise BertologyError(f"Columns are chosen for sentence-class and sentence-number, not for {task}.")
    if labelled_only and (is_text or task in SPAN_TASKS + TREE_TASKS):
        raise BertologyError(f"labelled_only is for a column or feature of words, not for {task}.")


def read_dataset(
    task: str, train: Sources, test: Sources | None, columns: dict[str, str | None], labelled_only: bool, seed: int
) -> tuple[Dataset, dict[str, Any]]:
    """The records of both sides, and what provenance should say of them."""
    named = data.data_sets().get(train) if isinstance(train, str) and not Path(train).exists() else None
    if test is None and named and {"train", "test"} <= set(named.parts):
        notify(f"The probe is fitted on {train}:train and scored on {train}:test.")
        test = train
    if task == "sentence-class" and (parts := _senteval_parts(train)):
        if test is not None or any(columns.values()):
            raise BertologyError("A SentEval file has its own test part and fixed columns, so it takes neither option.")
        fitted, scored = parts["train"] + parts["dev"], parts["test"]
        if not (fitted and scored):
            raise BertologyError("A SentEval file needs lines that start with tr, and lines that start with te.")
        notify(f"The probe is fitted on the file's {len(fitted)} tr and va lines, and scored on its te lines.")
    elif test is None:
        records = _reader(task, columns)(train, split="train")
        fitted, scored = data.hold_out(records, share=_TEST_SHARE, seed=seed)
        notify(f"No test data was given, so {len(scored)} of {len(records)} sentences or rows were held out for it.")
    else:
        read = _reader(task, columns)
        fitted, scored = read(train, split="train"), read(test, split="test")
    for side, records in (("training", fitted), ("test", scored)):
        _check_labels(task, records, side, labelled_only)
    hashes = {
        "train": train,
        "train_hash": data.data_hash(train, split="train"),
        "test": test,
        "test_hash": None if test is None else data.data_hash(test, split="test"),
    }
    return Dataset(task, fitted, scored, labelled_only), hashes


def note_overlap(train: Items, test: Items) -> None:
    fitted = set(train.texts)
    if shared := [text for text in test.texts if text in fitted]:
        notify(
            f"{len(shared)} of the {len(test.texts)} test texts also occur in the training data, such as "
            f"{shared[0][:60]!r}. A probe can score on these by memory."
        )


def _senteval_parts(sources: Sources) -> dict[str, list[Any]] | None:
    listed = [sources] if isinstance(sources, str | os.PathLike) else sources
    return data.read_senteval(listed[0]) if len(listed) == 1 and data.is_senteval(listed[0]) else None


def _reader(task: str, columns: dict[str, str | None]) -> Callable[..., list[Any]]:
    if task in data.GLUE_TASKS:
        return partial(data.read_glue, task=task)
    if task in TEXT_TASKS:
        options: dict[str, Any] = {"kind": "classes" if task == "sentence-class" else "number", **columns}
        return partial(data.read_examples, **options)
    readers: dict[str, Callable[..., list[Any]]] = {"coreference": data.read_gap, "senses": data.read_wic}
    return readers.get(task, partial(_read_words, task))


def _read_words(task: str, sources: Sources, *, split: str) -> list[Sentence]:
    try:
        return data.read_tagged(sources, split=split)
    except BertologyError as error:
        if task in ("upos", "xpos", "deprel", "lemma", "bio", *SPAN_TASKS, *TREE_TASKS) or task[:1].isupper():
            raise
        raise BertologyError(
            f"{error} The task {task!r} was taken for a column of a treebank; the tasks for a table are "
            "sentence-class and sentence-number."
        ) from error


def _check_labels(task: str, records: Sequence[Any], side: str, labelled_only: bool) -> None:
    if task in (*TEXT_TASKS, "senses"):
        if bare := [each for each in records if (each.same if task == "senses" else each.label) is None]:
            raise BertologyError(f"{bare[0].source}: the {side} data has no labels, and a probe needs them.")
        return
    if task in ("coreference", "arc-presence", *TREE_TASKS):
        return
    column, present = {"entity": "bio", "arc-label": "deprel"}.get(task, task), column_names(records)
    if column not in present:
        if side == "test" or column in ("upos", "xpos", "deprel", "lemma", "bio"):
            raise BertologyError(f"No word of the {side} data ({records[0].source}) has a {column} label.")
        raise unknown("task, column or feature", task, [*present, *SPAN_TASKS, *TREE_TASKS, *TEXT_TASKS])
    if (bare_words := sum(each.labels(column).count(NO_LABEL) for each in records)) and side == "training":
        fate = "were left out" if labelled_only else f"form the class {NO_LABEL!r} (--labelled-only leaves them out)"
        total = sum(len(each.words) for each in records)
        notify(f"Words with no {column} ({bare_words} of {total} in training) {fate}.")
    elif bare_words and column in ("upos", "xpos", "deprel", "lemma") and not labelled_only:
        notify(f"{bare_words} test words have no {column}, and were scored as the class {NO_LABEL!r}.")
