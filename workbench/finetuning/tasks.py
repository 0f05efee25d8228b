"""The tasks by name: which head each trains, how its files are read, and how it is scored."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from bertology.model.config import BertConfig
from bertology.model.errors import BertologyError, check_choice, notify
from bertology.model.records import NO_LABEL, Example, MultipleChoice, Question, Sentence, check_column, column_names
from bertology.workbench import data
from bertology.workbench.data import GLUE_TASKS, Sources

Record: TypeAlias = Example | Sentence | Question | MultipleChoice
Data: TypeAlias = Sources | Sequence[Record]

_RECORDS = {"sequence": Example, "token": Sentence, "span": Question, "choice": MultipleChoice}
_GLUE_METRICS = {
    "cola": ("matthews",),
    "mrpc": ("f1", "accuracy"),
    "qqp": ("f1", "accuracy"),
    "stsb": ("pearson", "spearman"),
}
# In these columns "_" says that nobody labelled the word. Under a feature it says that the word has no such feature.
_ALWAYS_FILLED = ("bio", "upos", "xpos", "deprel", "lemma")


@dataclass(frozen=True)
class Task:
    name: str
    head: str
    is_number: bool = False
    metrics: tuple[str, ...] = ()  # of a sequence head; the others' follow from the data
    labels: tuple[str, ...] = ()  # where the task fixes them
    column: str | None = None  # of a token task, where the task fixes it

    @property
    def gives(self) -> str:
        names = {"sequence": "classes", "token": "tags", "span": "answers", "choice": "a choice"}
        return "a number" if self.is_number else names[self.head]


TASKS = {
    task.name: task
    for task in (
        Task("classes", "sequence", metrics=("accuracy", "macro_f1", "matthews")),
        Task("number", "sequence", is_number=True, metrics=("pearson", "spearman", "rmse")),
        Task("tags", "token"),
        Task("ner", "token", column="bio"),
        Task("upos", "token", column="upos"),
        Task("squad", "span"),
        Task("swag", "choice"),
        *(
            Task(name, "sequence", layout.is_number, _GLUE_METRICS.get(name, ("accuracy",)), layout.labels)
            for name, layout in GLUE_TASKS.items()
        ),
    )
}


@dataclass(frozen=True)
class Columns:
    text: str | None = None
    pair: str | None = None
    label: str | None = None


def find_task(name: str) -> Task:
    spelling = re.sub("[-_]", "", name.lower()) if isinstance(name, str) else name  # SST-2, STS-B
    check_choice("task", spelling if spelling in TASKS else name, TASKS)
    return TASKS[spelling]


def task_of_head(config: BertConfig, model: str) -> Task:
    """The most general task that this model can answer."""
    if config.task is None:
        raise BertologyError(f"{model} has no fine-tuned head. Train one with `bertology finetune`.")
    is_number = config.task == "sequence" and len(config.labels) == 1
    return next(task for task in TASKS.values() if (task.head, task.is_number) == (config.task, is_number))


def is_records(source: Data) -> bool:
    return not isinstance(source, str | os.PathLike) and any(isinstance(item, Record) for item in source)


def read_records(task: Task, source: Data, columns: Columns, *, split: str, labelled: bool) -> list[Any]:
    """The records of files, or records as given. With `labelled`, each must have its label."""
    if task.name not in ("classes", "number"):
        takes_label = task.name == "tags"
        if columns.text or columns.pair or (columns.label and not takes_label):
            allowed = "only its label column can" if takes_label else "its columns cannot"
            raise BertologyError(f"The task {task.name} has a fixed layout, so {allowed} be chosen.")
    records = _given(task, source) if is_records(source) else _read(task, source, columns, split, labelled)
    if not records:
        raise BertologyError(f"{source} holds no examples.")
    for record in records:
        if isinstance(record, Sentence) and not record.words:
            raise BertologyError(f"{record.source or 'The data'}: a sentence has no words.")
        if labelled:
            _check_label(task, record)
    return records


def _given(task: Task, records: Any) -> list[Any]:
    for record in records:
        if not isinstance(record, kind := _RECORDS[task.head]):
            raise BertologyError(f"The task {task.name} takes {kind.__name__} records, not {record!r:.60}.")
    return list(records)


def _read(task: Task, sources: Any, columns: Columns, split: str, labelled: bool) -> list[Any]:
    if task.name in GLUE_TASKS:
        return data.read_glue(sources, task.name, split=split)
    if task.head == "sequence":
        return data.read_examples(
            sources,
            text_column=columns.text,
            pair_column=columns.pair,
            label_column=columns.label,
            kind="number" if task.is_number else "classes",
            labelled=labelled,
            split=split,
        )
    if task.head == "token":
        return data.read_tagged(sources, split=split)
    return data.read_squad(sources, split=split) if task.head == "span" else data.read_choices(sources, split=split)


def _check_label(task: Task, record: Record) -> None:
    where = record.source or f"{record!r:.80}"
    if isinstance(record, Sentence):
        if any(len(tags) != len(record.words) for tags in record.columns.values()):
            raise BertologyError(f"{where}: each column needs one label a word.")
    elif (record.answers if isinstance(record, Question) else record.label) is None:
        raise BertologyError(f"{where} has no label. A file without labels can be used with `predict` only.")
    elif isinstance(record, Question):
        for answer in record.answers or ():
            if record.context[answer.start : answer.end] != answer.text:
                raise BertologyError(f"{where}: the answer {answer.text!r} is not at character {answer.start}.")
    elif isinstance(record, MultipleChoice):
        if record.label not in range(len(record.choices)):
            raise BertologyError(f"{where}: the label is {record.label}, among {len(record.choices)} choices.")
    elif isinstance(record.label, str) == task.is_number:
        needed = "a number" if task.is_number else "the name of a class, as a string"
        raise BertologyError(f"{where}: the label must be {needed}, not {record.label!r}.")


def tag_column(task: Task, sentences: Sequence[Sentence], chosen: str | None) -> str:
    """The column asked for, or else entity tags where the data has them and parts of speech where not."""
    where = sentences[0].source.rpartition(":")[0] or "The data"
    if not (names := column_names(sentences)):
        raise BertologyError(f"{where} has no labels. A file without labels can be used with `predict` only.")
    column = task.column or chosen or ("bio" if "bio" in names else "upos")
    if task.column and column not in names:
        needed = "entity tags such as B-PER" if column == "bio" else f"{column} column"
        raise BertologyError(f"{where} has no {needed}, which the task {task.name} needs. It has: {', '.join(names)}.")
    check_column(sentences, column)
    if unlabelled := [s for s in sentences for tag in s.labels(column) if not is_labelled(tag, column)]:
        if column == "bio":
            raise BertologyError(f"{unlabelled[0].source}: this sentence has no tags.")
        notify(f"Words left out for having no {column}: {len(unlabelled):,}, the first at {unlabelled[0].source}.")
    return column


def is_labelled(tag: str, column: str) -> bool:
    return tag != NO_LABEL or column not in _ALWAYS_FILLED


def source_hash(source: Data, split: str) -> str:
    if is_records(source):
        return hashlib.sha256(repr(list(source)).encode()).hexdigest()  # type: ignore[arg-type]
    return data.data_hash(source, split=split)  # type: ignore[arg-type]
