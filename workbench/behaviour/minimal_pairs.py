"""How often a model prefers the acceptable sentence of a minimal pair."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bertology.model.errors import BertologyError, check_choice, collect_notices, notify
from bertology.model.hooks import Hooks
from bertology.probes.records import MinimalPair
from bertology.workbench.behaviour.likelihood import score
from bertology.workbench.data import Source, read_minimal_pairs
from bertology.workbench.figures.descriptions import Array, Bars, Scatter
from bertology.workbench.results import Result

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench

ALL = "(all)"
_Z = 1.959964  # 95%


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MinimalPairScores(Result):
    """A pair is right if its good sentence scores higher. A tie is not right, and is counted under `ties`."""

    kinds = ("bars", "scatter")

    model: str
    method: str
    pairs: pd.DataFrame  # phenomenon, paradigm, good, bad, good_score, bad_score, correct
    by: str = "phenomenon"  # what `frame` holds

    @property
    def accuracy(self) -> float:
        """Over all pairs, which is the mean of the paradigms when they are of one size."""
        return float(self.pairs["correct"].mean())

    @property
    def frame(self) -> pd.DataFrame:
        return self.table(self.by)

    def table(self, by: str = "phenomenon") -> pd.DataFrame:
        """A row for each `phenomenon` or `paradigm` and one for all, with Wilson's 95% interval; or for each `pair`."""
        check_choice("grouping", by, ("phenomenon", "paradigm", "pair"))
        table = self.pairs
        if by != "pair":
            groups = ["phenomenon", "paradigm"] if by == "paradigm" else ["phenomenon"]
            both = pd.concat([table.sort_values(groups), table.assign(**dict.fromkeys(groups, ALL))])
            both["tie"] = both["good_score"] == both["bad_score"]
            table = both.groupby(groups, sort=False, as_index=False).agg(
                pairs=("correct", "size"), ties=("tie", "sum"), accuracy=("correct", "mean")
            )
            table["low"], table["high"] = _wilson(table["accuracy"].to_numpy(), table["pairs"].to_numpy())
        return table.assign(model=self.model, method=self.method)[["model", "method", *table.columns]]

    def _draw_bars(self, *, by: str | None = None) -> Bars:
        by = by or ("paradigm" if self.by == "paradigm" else "phenomenon")
        check_choice("grouping", by, ("phenomenon", "paradigm"))
        table = self.table(by)
        accuracy, low, high = table[["accuracy", "low", "high"]].to_numpy().T[:, None]
        labels = tuple(name.replace("_", " ") for name in table[by])
        note = "95% intervals. Chance is 0.5."
        return Bars(labels=labels, values=accuracy, low=low, high=high, value_title="Accuracy", note=note)

    def _draw_scatter(self) -> Scatter:
        pairs = self.pairs
        return Scatter(
            points=pairs[["bad_score", "good_score"]].to_numpy(),
            groups=tuple("Right" if correct else "Wrong or tied" for correct in pairs["correct"]),
            texts=tuple(pairs["good"] + " / " + pairs["bad"]),
            x_title="Score of the bad sentence",
            y_title="Score of the good sentence",
        )


def score_pairs(
    wb: "Workbench",
    pairs: Source | Iterable[Source | MinimalPair | tuple[str, str]],
    method: str = "pll",
    *,
    limit: int | None = None,
    by: str = "phenomenon",
    hooks: Hooks = None,
) -> MinimalPairScores:
    """Accuracy on minimal pairs: BLiMP's files (Warstadt et al. 2020), a table, records, or (good, bad) tuples.

    Sentences are compared by their summed `score`. `limit` keeps the first so many pairs of each paradigm.
    """
    check_choice("grouping", by, ("phenomenon", "paradigm", "pair"))
    if limit is not None and limit < 1:
        raise BertologyError(f"The limit must be 1 or more, not {limit}.")
    with collect_notices() as notices:
        chosen = _first_of_each(_records(pairs), limit)
        sentences = [sentence for pair in chosen for sentence in (pair.good, pair.bad)]
        scored = score(wb, sentences, method, hooks=hooks)
        good, bad = scored.scores.reshape(-1, 2).T
        if ties := int((good == bad).sum()):
            notify(f"In {ties} of the pairs both sentences score the same. A tie counts as wrong.")
    named = [(pair.phenomenon or pair.paradigm or "pairs", pair.paradigm or "pairs") for pair in chosen]
    table = pd.DataFrame(named, columns=["phenomenon", "paradigm"]).assign(
        good=sentences[::2], bad=sentences[1::2], good_score=good, bad_score=bad, correct=good > bad
    )
    return MinimalPairScores(
        model=wb.name,
        method=method,
        pairs=table,
        by=by,
        provenance={**scored.provenance, "limit": limit},
        notices=tuple(notices),
    )


def _records(pairs: Source | Iterable[Any]) -> list[MinimalPair]:
    items: list[Any] = [pairs] if isinstance(pairs, str | os.PathLike) else list(pairs)
    if not items:
        raise BertologyError("No pairs were given.")
    if all(isinstance(item, str | os.PathLike) for item in items):
        return read_minimal_pairs(items)
    for item in items:
        if not (isinstance(item, MinimalPair) or (isinstance(item, tuple | list) and len(item) == 2)):
            raise BertologyError(f"A minimal pair is a good and a bad sentence, not {item!r:.60}.")
    return [item if isinstance(item, MinimalPair) else MinimalPair(*item) for item in items]


def _first_of_each(pairs: list[MinimalPair], limit: int | None) -> list[MinimalPair]:
    seen: Counter[tuple[str, str]] = Counter()
    kept = []
    for pair in pairs:
        seen[pair.phenomenon, pair.paradigm] += 1
        if limit is None or seen[pair.phenomenon, pair.paradigm] <= limit:
            kept.append(pair)
    return kept


def _wilson(share: Array, count: Array) -> tuple[Array, Array]:
    centre = share + _Z**2 / (2 * count)
    spread = _Z * np.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2))
    low, high = ((centre + side * spread) / (1 + _Z**2 / count) for side in (-1, 1))
    return low.clip(0, share), high.clip(share, 1)
