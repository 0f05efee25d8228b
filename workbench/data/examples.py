"""Texts and pairs with a class or a number: the user's own tables, and SentEval's probing files."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from bertology.model.errors import BertologyError, check_choice, notify
from bertology.model.records import Example
from bertology.model.storage import expand_home
from bertology.workbench.data.labels import Cell, check_spelling, has_fraction, is_number, parse_numbers
from bertology.workbench.data.sources import Source, Sources, gather
from bertology.workbench.data.tables import TABLE_SUFFIXES, Table, key, read_table
from bertology.workbench.data.text import first_lines, shorten, suffix

TEXT_NAMES = ("text", "sentence", "review", "tweet", "comment", "utterance", "content", "document", "question")
ID_NAMES = ("id", "idx", "index")
_PAIR_NAMES = (
    ("text", "pair"),
    ("text", "text_pair"),
    ("sentence1", "sentence2"),
    ("text1", "text2"),
    ("text_a", "text_b"),
    ("sentence_a", "sentence_b"),
    ("premise", "hypothesis"),
    ("question1", "question2"),
    ("question", "sentence"),
    ("#1 String", "#2 String"),
)
_NUMBER_NAMES = ("score", "similarity", "value")
_LABEL_NAMES = (
    *("label", "gold_label", "labels", "class", "target", "category", "sentiment", "is_duplicate", "quality"),
    *_NUMBER_NAMES,
    "rating",
)
KNOWN_NAMES = (*TEXT_NAMES, *ID_NAMES, *_LABEL_NAMES, *(name for names in _PAIR_NAMES for name in names))
_MANY_CLASSES = 20
_SENTEVAL_PARTS = {"tr": "train", "va": "dev", "te": "test"}


def _guess(table: Table, names: Sequence[str], role: str) -> int | None:
    """The column with the likeliest name, with a notice if another could have been meant."""
    found = [column for name in names if (column := table.find(name)) is not None]
    if len(found) > 1:
        taken, other = (table.columns[column] for column in found[:2])
        notify(f"{table.source}: {taken!r} was taken as the {role} column, not {other!r}.")
    return found[0] if found else None


def text_columns(table: Table, text: str | None, pair: str | None) -> tuple[int, int | None]:
    second = table.choose(pair) if pair else None
    if text:
        return table.choose(text), second
    for names in _PAIR_NAMES:
        first, partner = table.find(names[0]), table.find(names[1])
        if first is not None and partner is not None and second in (None, partner):
            return first, partner
    first = _guess(table, [name for name in TEXT_NAMES if second is None or table.find(name) != second], "text")
    if first is None:
        raise table.missing("'text' or 'sentence'", "Say which is the text column, by name or by number.")
    return first, second


def _read_labels(cells: list[Cell], kind: str, name: str) -> Sequence[str | float]:
    if kind == "auto":
        texts = [text for text, _ in cells]
        odd = [cell for cell in cells if not is_number(cell[0])]
        mostly_numbers = 2 * len(odd) < len(cells)
        named = key(name) in _NUMBER_NAMES and not any(text[0] == "0" and text[1:].isdigit() for text in texts)
        kind = "number" if mostly_numbers and (named or any(map(has_fraction, texts))) else "classes"
        if kind == "number" and not named:
            notify(f"The column {name!r} holds fractions, so it was read as a number and not as classes.")
        elif kind == "classes" and mostly_numbers and len(set(texts)) > _MANY_CLASSES:
            notify(f"The column {name!r} was read as {len(set(texts))} classes and not as a number.")
        elif kind == "classes" and 0 < len(odd) <= len(cells) / 10:
            notify(f"{odd[0][1]}: {shorten(odd[0][0])} stands among numbered classes, and was read as a class too.")
    if kind == "number":
        return parse_numbers(cells)
    check_spelling(cells)
    return [text for text, _ in cells]


def read_examples(
    sources: Sources,
    *,
    text_column: str | None = None,
    pair_column: str | None = None,
    label_column: str | None = None,
    kind: Literal["auto", "classes", "number"] = "auto",
    labelled: bool | None = True,
    split: str | None = None,
) -> list[Example]:
    """Texts or pairs from a table. Columns with usual names are found; others are given by name or number from 1.

    `kind="auto"` reads the labels as a number if they hold fractions or are headed `score`, `similarity` or `value`.
    `labelled=None` reads labels if the table has them, and `False` ignores them.
    """
    check_choice("kind of label", kind, ("auto", "classes", "number"))
    examples: list[Example] = []
    labels: dict[int, Cell] = {}
    name = ""
    for path in gather(sources, split, (*TABLE_SUFFIXES, ".txt")):
        table = read_table(path, (*KNOWN_NAMES, text_column, pair_column, label_column))
        text, pair = text_columns(table, text_column, pair_column)
        label = None
        if labelled is not False:
            label = table.choose(label_column) if label_column else _guess(table, _LABEL_NAMES, "label")
        if label is None and labelled:
            raise table.missing("'label'", "Say which is the label column, by name or by number.")
        if label is not None and not labelled and not any(row.optional(label) for row in table.rows):
            label = None
        if text == pair or (label is not None and label in (text, pair)):
            raise BertologyError(f"{table.source}: one column was chosen for two roles.")
        if examples and (examples[0].pair is None) != (pair is None):
            raise BertologyError(f"{table.source} and {examples[0].source}: one has pairs, the other single texts.")
        identifier = table.find(*ID_NAMES)
        for row in table.rows:
            if label is not None:
                labels[len(examples)], name = (row.text(label), row.source), table.columns[label]
            second = None if pair is None else row.text(pair)
            examples.append(Example(row.text(text), second, None, row.optional(identifier), row.source))
        if any(isinstance(cell, str) and key(cell) in ("total", "sum") for cell in table.rows[-1].cells[:1]):
            notify(f"{table.rows[-1].source} looks like a row of totals, and was read as an example.")
    for index, value in zip(labels, _read_labels(list(labels.values()), kind, name), strict=True):
        examples[index] = replace(examples[index], label=value)
    return examples


def is_senteval(source: Source) -> bool:
    """Whether this is one text file whose rows start with `tr`, `va` or `te`."""
    path = expand_home(source)
    if not path.is_file() or suffix(path) in (".xlsx", ".xls", ".parquet"):
        return False
    lines = first_lines(path)
    return 2 * sum(bool(re.match(r'"?(tr|va|te)"?([\t,;]).*\2', line)) for line in lines) > len(lines)


def read_senteval(source: Source) -> dict[str, list[Example]]:
    """The `train`, `dev` and `test` parts of a probing task of Conneau et al. (2018): part, class, ..., sentence."""
    parts: dict[str, list[Example]] = {part: [] for part in _SENTEVAL_PARTS.values()}
    for path in gather(source, None, (".txt", *TABLE_SUFFIXES)):
        table = read_table(path, ())
        last = len(table.columns) - 1
        if last > 2:
            notify(f"{path} has {last + 1} columns, and the last was read as the sentence.")
        for row in table.rows:
            if last < 2 or row.text(0) not in _SENTEVAL_PARTS:
                raise BertologyError(f"{row.source}: expected tr, va or te, then a class and a sentence.")
            parts[_SENTEVAL_PARTS[row.text(0)]].append(Example(row.text(last), label=row.text(1), source=row.source))
    check_spelling((str(example.label), example.source) for part in parts.values() for example in part)
    return parts
