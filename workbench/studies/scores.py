"""Each model's score in each row of a study, and how rows are lined up and averaged over seeds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from bertology.model.errors import BertologyError, notify, unknown
from bertology.probes.controls.bootstrap import Estimate
from bertology.probes.controls.seeds import interval_over_seeds
from bertology.workbench.studies.results import MEANS, PLACE

Where = Mapping[str, Any] | None  # by column: a value, or a list of them

SCORE = "(score)"


class Score(NamedTuple):
    """Of one model in one row."""

    estimate: Estimate
    low: float
    high: float
    items: int
    seed: int
    layers: int
    final: bool
    origin: str
    stepped: bool  # its group's snapshots are in view too


@dataclass(frozen=True, eq=False)
class Scores:
    """`table` has the columns of `PLACE`, then `keys`, and a `Score` in the column `SCORE`."""

    measure: str
    table: pd.DataFrame
    keys: list[str]
    depths: list[str]  # those of `keys` that count layers
    parts: list[str]  # those that number heads or the like, which must not be averaged over models
    of_data: list[str]  # those that are the data's columns

    def of(self, field: str) -> "pd.Series[Any]":
        return pd.Series([getattr(score, field) for score in self.table[SCORE]], self.table.index)

    def varies(self, column: str) -> bool:
        return self.table[column].nunique(dropna=False) > 1

    @property
    def has_seeds(self) -> bool:
        return bool(self.table.groupby("group")["model"].nunique().max() > 1)

    @property
    def has_steps(self) -> bool:
        return bool(self.of("stepped").any())

    @property
    def spans_steps(self) -> bool:
        return self.table["step"][self.of("stepped")].nunique() > 1

    def keeping(self, rows: Any) -> Self:
        return replace(self, table=self.table[rows])

    def where(self, wanted: Mapping[str, Any]) -> Self:
        return self.keeping(chosen(self.table, wanted))

    def levelled(self) -> Self:
        """Outside vectors with one layer, such as GloVe's, stand beside every layer of the deepest model."""
        layers = self.of("layers")
        if "layer" not in self.keys or layers.min() > 0 or layers.max() == 0:
            return self
        flat, deepest = self.table[layers == 0], int(layers.max())
        scores = pd.Series([one._replace(layers=deepest) for one in flat[SCORE]], flat.index, object)
        beside = self.table["layer"][layers == deepest].dropna().unique()
        copies = [flat.assign(layer=layer, **{SCORE: scores}) for layer in beside]
        table = pd.concat([self.table[layers > 0], *copies]).sort_index(kind="stable").reset_index(drop=True)
        return replace(self, table=table.astype({"layer": "Int64"}))

    def final(self) -> Self:
        """Each model as it was last."""
        table = self.table[self.of("final")]
        scores = pd.Series([one._replace(stepped=False) for one in table[SCORE]], table.index, object)
        return replace(self, table=table.assign(**{SCORE: scores})).as_groups()

    def as_groups(self) -> Self:
        """Seeds without snapshots are one group, with no step if they stopped at different ones."""
        table = self.table
        is_one = table.groupby("group")["step"].transform(lambda steps: steps.nunique(dropna=False) == 1)
        return replace(self, table=table.assign(step=table["step"].where(is_one.astype(bool) | self.of("stepped"))))

    def by_depth(self, *, each_group: bool = False) -> Self:
        """Where depths differ: the shallowest model's layers as shares of it, and in others the nearest layer."""
        layers, table = self.of("layers"), self.table.copy()
        if layers.nunique() < 2 or not self.depths or self.parts:
            return self
        fewest = layers.groupby(table["group"]).transform("min") if each_group else layers.min()
        kept, names = pd.Series(True, table.index), {name: name.replace("layer", "depth") for name in self.depths}
        for name in self.depths:
            own = table[name].astype(float)
            table[name] = (own * fewest / layers).round() / fewest
            kept &= own.isna() | (_nearest(table[name], layers) == own)
        if lost := {*table["model"]} - {*table["model"][kept]}:
            notify(f"No layer of {min(lost)} lines up with the others' by depth, so layers are matched by number.")
            return self
        keys = [names.get(key, key) for key in self.keys]
        return replace(self, table=table[kept].rename(columns=names), keys=keys, depths=[])

    def at_depths(self, name: str, wanted: Any) -> Self:
        """Each model's nearest layer to each of these shares of it. `name` is one of `depths`."""
        values, depth = list(wanted) if is_list_like(wanted) else [wanted], name.replace("layer", "depth")
        if not all(isinstance(value, Real) and 0 <= float(value) <= 1 for value in values):
            raise BertologyError(f"A depth is a share of the model, from 0 to 1, not {wanted!r}.")
        own, layers = self.table[name].astype(float), self.of("layers")
        parts = [self.table[own == _nearest(value, layers)].assign(**{name: float(value)}) for value in values]
        table = pd.concat(parts, ignore_index=True).rename(columns={name: depth})
        if table.empty:
            raise BertologyError(f"The study has no layer at the depth {wanted}.")
        keys, depths = [depth if key == name else key for key in self.keys], [key for key in self.depths if key != name]
        return replace(self, table=table, keys=keys, depths=depths)

    def over_heads(self) -> Self:
        """Each layer's mean over its heads, which does mean the same in every model."""
        if not self.parts:
            return self
        keys = [key for key in self.keys if key not in self.parts]
        table = gathered(self.table, [*PLACE, *keys])
        table[SCORE] = pd.Series(list(map(_mean, table[SCORE])), dtype=object)
        return replace(self, table=table, keys=keys, parts=[])

    def complete(self) -> Self:
        """Without the rows that only some of a group's models have: a mean of those would be of a chosen few."""
        table, place = self.table, ["group", "step", "condition"]
        table = table[self.of("estimate").map(lambda one: not math.isnan(one.value)).astype(bool)]
        if not self.parts:
            models = self.table.groupby(place, dropna=False)["model"].transform("nunique")[table.index]
            table = table[table.groupby([*place, *self.keys], dropna=False)["model"].transform("size") == models]
        if table.empty:
            raise BertologyError(f"No row has a value of {self.measure} in all the models of a group. See `frame`.")
        if len(table) < len(self.table):
            notify(f"Rows in which some model of a group has no {self.measure} are left out. `frame` has them.")
        return replace(self, table=table)

    @property
    def rows(self) -> list[str]:
        """The columns that tell apart the means over seeds."""
        return ["group", *["model"] * (bool(self.parts) and self.has_seeds), "step", "condition", *self.keys]

    def means(self) -> pd.DataFrame:
        table = gathered(self.complete().table, self.rows)
        found = pd.DataFrame(map(_over_seeds, table[SCORE]), columns=list(MEANS))
        return pd.concat([table, found], axis=1)


def _nearest(depth: Any, layers: "pd.Series[int]") -> Any:
    return np.floor(depth * layers + 0.5 + 1e-9)


def gathered(table: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """A row for each value of `keys`, in the order of the table, with the list of its scores."""
    groups, scores = groups_of(table, keys), table[SCORE].to_list()
    found = table[list(keys)].iloc[[at[0] for at in groups]].reset_index(drop=True)
    return found.assign(**{SCORE: pd.Series([[scores[row] for row in at] for at in groups], dtype=object)})


def chosen(table: pd.DataFrame, wanted: Mapping[str, Any]) -> "pd.Series[bool]":
    """Values are matched as text too, since a CSV file's columns are text."""
    kept = pd.Series(True, table.index)
    for name, given in wanted.items():
        values, known = list(given) if is_list_like(given) else [given], table[name].dropna().unique()
        for value in values:
            if not any(value == one or str(value) == str(one) for one in known):
                raise unknown(name, value, map(str, known))
        kept &= table[name].isin([one for one in known if one in values or str(one) in map(str, values)])
    return kept


def groups_of(table: pd.DataFrame, keys: Sequence[str]) -> list[np.ndarray]:
    numbers = table.groupby(list(keys), sort=False, dropna=False).ngroup() if keys else pd.Series(0, table.index)
    return list(map(np.asarray, numbers.groupby(numbers).indices.values()))


def _mean(scores: list[Score]) -> Score:
    first = scores[0]
    estimate = replace(first.estimate, samples=np.mean([one.estimate.samples for one in scores], axis=0))
    return first._replace(estimate=estimate, low=estimate.interval[0], high=estimate.interval[1])


def _over_seeds(seeds: list[Score]) -> tuple[float, float, int, float, float]:
    values = pd.Series([one.estimate.value for one in seeds])
    low, high = interval_over_seeds([one.estimate for one in seeds]) if seeds[1:] else (seeds[0].low, seeds[0].high)
    return values.mean(), values.std(), len(seeds), low, high
