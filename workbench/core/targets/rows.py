"""Which row of the user's data each input came from.

Models leave out different rows, and a row gives an input for each template. The row's number is what pairs the items of
two models, and what an interval counts.
"""

import random
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from bertology.probes.copies import note_copies
from bertology.probes.records import MinimalPair
from bertology.workbench.core.means import HasExtra, MeanOverItems, carried
from bertology.workbench.core.targets.prompts import Prompt

T = TypeVar("T")

_ROW = "(row of the data)"  # in `extra`, which follows a record through all that is made of it


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MeanOverRows(MeanOverItems):
    """`_measured` and `others` go by input; `items` and `originals` by the number of the row in the data."""

    rows: np.ndarray | None = None  # (inputs,)

    @property
    def items(self) -> pd.DataFrame:
        items = super().items
        return items if self.rows is None else items.assign(item=self.rows[items["item"]])


class _Columns(NamedTuple):
    extra: dict[str, Any]


def sample(records: Sequence[T], limit: int | None, seed: int) -> list[T]:
    """At most `limit` records, drawn at random and left in their order."""
    if limit is None or limit >= len(records):
        return list(records)
    return [records[at] for at in sorted(random.Random(seed).sample(range(len(records)), limit))]


def sample_rows(
    records: Sequence[Prompt | MinimalPair], limit: int | None = None, seed: int = 0
) -> list[Prompt | MinimalPair]:
    """A sample whose records know their row, with a prompt for each template."""
    found: list[Prompt | MinimalPair] = []
    for number in sample(range(len(records)), limit, seed):
        record = replace(records[number], extra={**records[number].extra, _ROW: number})
        if isinstance(record, Prompt) and record.fillings:
            own = {name + " (data)" * (name == "template"): cell for name, cell in record.extra.items()}
            found += [
                replace(
                    record,
                    text=one.text,
                    corrupted=one.corrupted,
                    fillings=(one,),
                    extra={**own, "template": one.template},
                )
                for one in record.fillings
            ]
        else:
            found.append(record)
    return found


def row_of(made: HasExtra) -> int:
    return int(made.extra.get(_ROW, 0))  # type: ignore[call-overload,no-any-return]


def from_rows(
    inputs: Sequence[HasExtra], questions: Iterable[Hashable], by: str | Sequence[str] | None, noun: str, *own: str
) -> dict[str, Any]:
    """The fields of `MeanOverRows`. Two rows are copies if all their `questions`, one an input, are the same."""
    rows, asked = np.array([row_of(one) for one in inputs]), dict[int, list[Hashable]]()
    columns = [_Columns({name: cell for name, cell in one.extra.items() if name != _ROW}) for one in inputs]
    fields = carried(columns, by, *own)
    for row, question in zip(rows.tolist(), questions, strict=True):
        asked.setdefault(row, []).append(question)
    originals, kept = np.arange(rows.max() + 1), np.array(list(asked))
    originals[kept] = kept[note_copies(map(tuple, asked.values()), noun)]
    return {**fields, "originals": originals, "rows": rows}


def units_of(fields: dict[str, Any]) -> Any:
    """For `mean_interval`: the inputs of a row and of its copies are one unit."""
    return fields["originals"][fields["rows"]]
