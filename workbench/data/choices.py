"""Multiple choice: SWAG (Zellers et al. 2018) in both layouts, CODAH (Chen et al. 2019), and tables like them."""

import re

from bertology.model.errors import BertologyError
from bertology.model.records import MultipleChoice
from bertology.workbench.data.examples import ID_NAMES
from bertology.workbench.data.sources import Sources, gather
from bertology.workbench.data.tables import TABLE_SUFFIXES, Row, Table, key, read_table

_CONTEXT_NAMES = ("sent1", "context", "prompt", "question", "startphrase", "text")
_STEMS = ("ending", "choice", "option")
_NAMES = (*_CONTEXT_NAMES, "sent2", "label", "gold-ending", *(f"{stem}{n}" for stem in _STEMS for n in range(4)))


def _label(row: Row, column: int, count: int, first: int = 0) -> int:
    label = row.integer(column)
    if not first <= label < first + count:
        raise BertologyError(f"{row.source}: the label is {label}, but the choices are {first} to {first + count - 1}.")
    return label - first


def _endings(table: Table) -> tuple[list[int], int]:
    """The columns of the choices, and the number of the first."""
    for stem in _STEMS:
        matches = (re.fullmatch(rf"{stem}([0-9]{{1,3}})", key(name)) for name in table.columns)
        if numbers := [int(match[1]) for match in matches if match]:
            first = int(stem != "ending" and min(numbers) > 0)
            return [table.require(f"{stem}{number}") for number in range(first, max(*numbers, first + 1) + 1)], first
    raise table.missing("'ending0', 'choice1' or 'gold-ending'")


def _codah(table: Table) -> list[MultipleChoice]:
    return [
        MultipleChoice(row.text(1), tuple(map(row.text, range(2, 6))), _label(row, 6, 4), source=row.source)
        for row in table.rows
    ]


def _swag(table: Table) -> list[MultipleChoice]:
    context, opening = table.require(*_CONTEXT_NAMES), table.find("sent2")
    gold, label, first = table.find("gold-ending"), table.find("label"), 0
    if gold is not None:
        # The fourth distractor is often empty, and the benchmark has four choices.
        endings = [gold, *(table.require(f"distractor-{number}") for number in range(3))]
    else:
        endings, first = _endings(table)
        if label is not None and not any(row.optional(label) not in ("", "-1") for row in table.rows):
            label = None
    identifier = table.find(*ID_NAMES)
    examples = []
    for row in table.rows:
        choices = tuple(f"{row.optional(opening)} {row.text(ending)}".lstrip() for ending in endings)
        answer = 0 if gold is not None else None if label is None else _label(row, label, len(choices), first)
        examples.append(MultipleChoice(row.text(context), choices, answer, row.optional(identifier), row.source))
    return examples


def read_choices(sources: Sources, *, split: str | None = None) -> list[MultipleChoice]:
    """As in BERT's set-up, the context is SWAG's `sent1`, and each choice is `sent2` followed by an ending.

    Labels count as the columns do: from 0 with `ending0`, from 1 where the first is `choice1`.
    """
    examples = []
    for path in gather(sources, split, TABLE_SUFFIXES):
        table = read_table(path, _NAMES)
        examples += _codah(table) if not table.has_header and len(table.columns) == 7 else _swag(table)
    return examples
