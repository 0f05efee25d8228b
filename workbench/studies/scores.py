"""Each model's score in each row of a study, on resamples of the items that are the same for all models."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_list_like

from bertology.model.errors import BertologyError, notify, unknown
from bertology.probes.controls.bootstrap import Bootstrap, Estimate
from bertology.probes.controls.intervals import SHARE, UNBOUNDED
from bertology.probes.controls.seeds import interval_over_seeds
from bertology.workbench.core.means import MARK, columns_named, mean_of
from bertology.workbench.core.measures import Measurement, is_share
from bertology.workbench.studies.results import MEANS, PLACE, StudyResults

Where = Mapping[str, Any] | None  # by column: a value, or a list of them

SCORE = "(score)"
_RESAMPLES = 2000
_PARTS = ("head", "neuron", "dimension")  # their numbers mean nothing across models that were trained apart


class Score(NamedTuple):
    """Of one model in one row."""

    estimate: Estimate
    low: float
    high: float
    items: int
    seed: int
    layers: int
    final: bool


@dataclass(frozen=True, eq=False)
class Scores:
    """`table` has the columns of `PLACE`, then `keys`, and a `Score` in the column `SCORE`."""

    measure: str
    table: pd.DataFrame
    keys: list[str]
    depths: list[str]  # those of `keys` that count layers
    parts: list[str]  # those that number heads or the like, which must not be averaged over models

    def of(self, field: str) -> "pd.Series[Any]":
        return pd.Series([getattr(score, field) for score in self.table[SCORE]], self.table.index)

    def varies(self, column: str) -> bool:
        return self.table[column].nunique(dropna=False) > 1

    @property
    def has_seeds(self) -> bool:
        return bool(self.table.groupby("group")["model"].nunique().max() > 1)

    def keeping(self, rows: Any) -> Self:
        return replace(self, table=self.table[rows])

    def where(self, wanted: Mapping[str, Any]) -> Self:
        return self.keeping(chosen(self.table, wanted))

    def final(self) -> Self:
        """Each model as it was last. Seeds that stopped at different steps are still one group, with no step."""
        table = self.table[self.of("final")]
        is_one = table.groupby("group")["step"].transform(lambda steps: steps.nunique(dropna=False) == 1)
        return replace(self, table=table.assign(step=table["step"].where(is_one.astype(bool))))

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
            kept &= own.isna() | (np.floor(table[name] * layers + 0.5 + 1e-9) == own)
        keys = [names.get(key, key) for key in self.keys]
        return replace(self, table=table[kept].rename(columns=names), keys=keys, depths=[])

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


def column_of(study: StudyResults, name: str, measure: str | None = None) -> str:
    """A name of `PLACE` means the data's column of that name, if there is one and the study's own does not vary."""
    found = study.measurement(0, measure)
    if name in PLACE:
        varies = study.has_snapshots if name == "step" else study.places[name].nunique() > 1
        return name + MARK if name + MARK in found.rows and not varies else name
    name = name + MARK if name + MARK in found.rows else name
    if name in ("depth", "other_depth") and (layer := name.replace("depth", "layer")) in found.keys:
        return layer
    if name not in found.rows and not found.has_items:
        raise BertologyError(
            f"{found.name} is not kept item by item, so it cannot be split by {name!r}. "
            f"Choose from: {', '.join([*PLACE, *found.keys])}."
        )
    return name if name in found.keys else columns_named(found.rows, name)[0]


def scores_of(
    study: StudyResults,
    by: Sequence[str] = (),
    measure: str | None = None,
    where: Where = None,
    *,
    across: Sequence[str] = (),
    by_step: bool = True,
) -> Scores:
    """`by` and `across` are columns as `column_of` gives them. Rows that differ only in `across` share resamples."""
    if not isinstance(where, Mapping | None):
        raise BertologyError(f'where maps columns to values, as in {{"layer": 8}}, not {where!r:.60}.')
    first = study.measurement(0, measure)
    wanted = {column_of(study, name, measure): value for name, value in (where or {}).items()}
    own = [name for name in dict.fromkeys([*by, *across]) if name not in (*PLACE, *first.keys)]
    keys, by_step = [*own, *first.keys], study.has_snapshots and (by_step or "step" in wanted)
    places = study.places[chosen(study.places, {name: wanted.pop(name) for name in PLACE if name in wanted})]
    of_keys = {name: wanted.pop(name) for name in first.keys if name in wanted}
    cells = list(places.index if by_step else places.index[places["final"]])
    pools = [keys.index(name) for name in own if name not in across]
    found = (
        _resampled(study, cells, keys, pools, measure, wanted)
        if first.has_items
        else _as_given(study, cells, keys, measure)
    )
    rows = [
        (*places.loc[at, PLACE], *key, Score(*score, *places.loc[at, ["seed", "layers", "final"]]))
        for at, key, score in found
    ]
    if not rows:
        raise BertologyError(f"No row of the study has {where}.")
    table = pd.DataFrame(rows, columns=[*PLACE, *keys, SCORE])
    table = table.astype({"step": "Int64"} | {key: "Int64" for key in first.keys if key in ("layer", *_PARTS)})
    parts = [] if study.match_heads == "same" else [key for key in first.keys if key in _PARTS]
    scores = Scores(first.name, table, keys, [key for key in first.keys if key in first.depths], parts).where(of_keys)
    scores = scores if by_step else scores.final()
    return scores.over_heads() if study.match_heads == "mean" else scores


_Found = tuple[int, tuple[Any, ...], tuple[Estimate, float, float, int]]  # the result's place, the keys, the score


def groups_of(table: pd.DataFrame, keys: Sequence[str]) -> list[np.ndarray]:
    numbers = table.groupby(list(keys), sort=False, dropna=False).ngroup() if keys else pd.Series(0, table.index)
    return list(map(np.asarray, numbers.groupby(numbers).indices.values()))


def _keyed(rows: pd.DataFrame, keys: Sequence[str]) -> Iterator[tuple[tuple[Any, ...], np.ndarray]]:
    groups = groups_of(rows, keys)
    cells = rows[list(keys)].iloc[[at[0] for at in groups]].astype(object)
    return zip(map(tuple, cells.where(cells.notna(), None).to_numpy()), groups, strict=True)


def _as_given(study: StudyResults, cells: list[int], keys: list[str], measure: str | None) -> Iterator[_Found]:
    for at in cells:
        one = study.measurement(at, measure)
        numbers = one.rows.reindex(columns=[one.name, "low", "high"]).to_numpy(float, na_value=np.nan)
        for key, rows in _keyed(one.rows, keys):
            value, low, high = numbers[rows[0]]
            estimate = Estimate(np.array([value]), bounds=SHARE if is_share(one.name) else UNBOUNDED)
            yield at, key, (estimate, low, high, 0)


def _resampled(
    study: StudyResults, cells: list[int], keys: list[str], pools: list[int], measure: str | None, wanted: Where
) -> list[_Found]:
    """The items of each value of the user's columns are resampled among themselves."""
    units, waiting, order = study.units(measure), defaultdict(list), 0
    for at in cells:
        one = study.measurement(at, measure)
        rows = one.rows[(units[at][one.rows["item"]] >= 0) & chosen(one.rows, wanted or {})]
        rows = rows if one.statistic else rows.dropna(subset=one.name)
        kind = bool if not one.statistic and is_bool_dtype(rows[one.name].infer_objects()) else float
        columns = [rows[name].to_numpy() for name in one.reads] or [rows[one.name].to_numpy(kind)]
        items, light = rows["item"].to_numpy(), replace(one, rows=pd.DataFrame())
        for key, part in _keyed(rows, keys):
            sample = light, items[part], units[at][items[part]], [column[part] for column in columns]
            waiting[tuple(key[place] for place in pools)].append((order := order + 1, at, key, sample))
    found = {}
    for samples in waiting.values():
        pool = np.unique(np.concatenate([np.unique(sample[2]) for *_, sample in samples]))
        bootstrap = Bootstrap(pool, resamples=_RESAMPLES)
        for order, at, key, sample in samples:
            found[order] = at, key, _score(bootstrap.of(np.searchsorted(pool, sample[2])), *sample)
    return [found[order] for order in sorted(found)]


def _score(
    bootstrap: Bootstrap, one: Measurement, items: np.ndarray, units: np.ndarray, columns: list[np.ndarray]
) -> tuple[Estimate, float, float, int]:
    if one.statistic:
        estimate = one.statistic(bootstrap, *columns)
        return estimate, *estimate.interval, len(np.unique(items))
    count, _, low, high = mean_of(columns[0], items, units, one.name)  # the interval that the model's own result has
    return bootstrap.mean(columns[0], bounds=SHARE if is_share(one.name) else UNBOUNDED), low, high, count


def _mean(scores: list[Score]) -> Score:
    first = scores[0]
    estimate = replace(first.estimate, samples=np.mean([one.estimate.samples for one in scores], axis=0))
    return first._replace(estimate=estimate, low=estimate.interval[0], high=estimate.interval[1])


def _over_seeds(seeds: list[Score]) -> tuple[float, float, int, float, float]:
    values = pd.Series([one.estimate.value for one in seeds])
    low, high = interval_over_seeds([one.estimate for one in seeds]) if seeds[1:] else (seeds[0].low, seeds[0].high)
    return values.mean(), values.std(), len(seeds), low, high
