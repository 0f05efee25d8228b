"""The nine tasks of GLUE (Wang et al. 2019), each in its own file layout."""

from dataclasses import dataclass

from bertology.model.errors import BertologyError, check_choice, notify
from bertology.model.records import Example
from bertology.workbench.data.examples import ID_NAMES
from bertology.workbench.data.labels import parse_numbers
from bertology.workbench.data.sources import Sources, gather
from bertology.workbench.data.tables import TABLE_SUFFIXES, Row, Table, read_table
from bertology.workbench.data.text import shorten


@dataclass(frozen=True)
class GlueLayout:
    """Each column has GLUE's own name first, then the one in the Hub's copy. `labels` is in the Hub's order."""

    text: tuple[str, ...]
    pair: tuple[str, ...] = ()
    label: tuple[str, ...] = ("label",)
    labels: tuple[str, ...] = ("0", "1")

    @property
    def is_pair(self) -> bool:
        return bool(self.pair)

    @property
    def is_number(self) -> bool:
        return not self.labels


GLUE_TASKS = {
    "cola": GlueLayout(("sentence",)),
    "sst2": GlueLayout(("sentence",)),
    "mrpc": GlueLayout(("#1 String", "sentence1"), ("#2 String", "sentence2"), ("Quality", "label")),
    "stsb": GlueLayout(("sentence1",), ("sentence2",), ("score", "label"), ()),
    "qqp": GlueLayout(("question1",), ("question2",), ("is_duplicate", "label")),
    "mnli": GlueLayout(
        ("sentence1", "premise"),
        ("sentence2", "hypothesis"),
        ("gold_label", "label"),
        ("entailment", "neutral", "contradiction"),
    ),
    "qnli": GlueLayout(("question",), ("sentence",), labels=("entailment", "not_entailment")),
    "rte": GlueLayout(("sentence1",), ("sentence2",), labels=("entailment", "not_entailment")),
    "wnli": GlueLayout(("sentence1",), ("sentence2",)),
}


def _class(row: Row, column: int, task: str) -> str:
    label, labels = row.text(column), GLUE_TASKS[task].labels
    by_spelling = {spelling: name for index, name in enumerate(labels) for spelling in (name, f"{index}", f"{index}.0")}
    if label.lower() not in by_spelling:
        raise BertologyError(f"{row.source}: {shorten(label)} is not a label of {task}, which has {', '.join(labels)}.")
    return by_spelling[label.lower()]


def _examples(table: Table, task: str) -> list[Example]:
    layout = GLUE_TASKS[task]
    label: int | None
    if task == "cola" and not table.has_header and len(table.columns) == 4:
        text, pair, label = 3, None, 1
    else:
        hint = f"Is this a file of {task}?"
        text = table.require(*layout.text, hint=hint)
        pair = table.require(*layout.pair, hint=hint) if layout.pair else None
        label = table.find(*layout.label)
    rows = table.rows
    if label is not None and all(row.optional(label) in ("", "-1", "-1.0") for row in rows):
        notify(f"{table.source}: the column {table.columns[label]!r} holds no labels.")
        label = None  # how the Hub's test files say that they have no labels
    if label is not None and task == "mnli" and (undecided := [row for row in rows if row.optional(label) == "-"]):
        notify(f"{len(undecided)} pairs with no agreed label ('-') were left out, the first at {undecided[0].source}.")
        rows = [row for row in rows if row.optional(label) != "-"]
    labels: list[str | float | None] = [None] * len(rows)
    if label is not None and layout.is_number:
        labels = [*parse_numbers([(row.text(label), row.source) for row in rows])]
    elif label is not None:
        labels = [_class(row, label, task) for row in rows]
        if labels[0] != rows[0].text(label) and rows[0].text(label).isdigit():
            notify(f"{table.source}: the labels 0, 1, ... were read as {', '.join(layout.labels)}.")
    identifier = table.find(*ID_NAMES)
    # QQP has a few empty questions, which belong to the benchmark.
    read = Row.optional if task == "qqp" else Row.text
    return [
        Example(read(row, text), None if pair is None else read(row, pair), value, row.optional(identifier), row.source)
        for row, value in zip(rows, labels, strict=True)
    ]


def read_glue(sources: Sources, task: str, *, split: str | None = None) -> list[Example]:
    """One of `GLUE_TASKS`. The examples of a test file have no labels."""
    check_choice("GLUE task", task, GLUE_TASKS)
    layout = GLUE_TASKS[task]
    names = (*layout.text, *layout.pair, *layout.label)
    tables = (read_table(path, names) for path in gather(sources, split, TABLE_SUFFIXES))
    return [example for table in tables for example in _examples(table, task)]
