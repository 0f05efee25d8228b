"""A study pivoted into a table for a paper."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from bertology.model.errors import BertologyError, check_choice, check_count, unknown
from bertology.workbench.core.means import MARK, names_of
from bertology.workbench.core.measures import best_of, metric_title
from bertology.workbench.figures.typeset import Entry, PaperTable
from bertology.workbench.studies.contrasts import LEVEL, Side, contrasts, corrected, side_of
from bertology.workbench.studies.results import MEANS, PLACE, TESTS, StudyResults
from bertology.workbench.studies.scores import SCORE, Scores, Where, column_of, scores_of

Names = str | Sequence[str] | None

_MEASURE, _ALL = "(measure)", "All"
_LEVELS = (LEVEL, 0.01, 0.001)
_SIDES = ("group", "model", "condition")  # the best is that of the cells which differ only in these


def paper_table(
    study: StudyResults,
    rows: Names,
    columns: Names,
    *,
    measure: Names,
    where: Where,
    spread: str | None,
    digits: int,
    percent: bool,
    best: str | None,
    against: Side | None,
    paired: bool | None,
    overall: bool,
    names: Mapping[str, str] | None,
) -> PaperTable:
    check_count("digits", digits, 0)
    check_choice("spread", spread or "auto", ("auto", "sd", "interval"))
    check_choice("best", best or "auto", ("auto", "highest", "lowest"))
    measures: Sequence[str | None] = names_of(measure) or [None]
    left, top = (
        [_MEASURE if name == "measure" else column_of(study, name, measures[0]) for name in names_of(given)]
        for given in (rows, columns)
    )
    if both := {*left} & {*top}:
        raise BertologyError(f"{both.pop()} cannot be both in the rows and in the columns.")
    if rows is None:
        left = [name for given in study.by if (name := column_of(study, given, measures[0])) not in top]
    by = [name for name in (*left, *top) if name != _MEASURE]
    base = None if against is None else side_of(study, against, measures[0])
    if base and (len(base) > 1 or not {*base} <= {"group", "condition", *by}):
        raise BertologyError(f"against must be one group, one condition or one value of a column, not {against!r}.")
    parts = []
    for one in measures:
        for split in [by, [name for name in by if name in (*PLACE, *top, *(base or ()))]][: 1 + overall]:
            scores = scores_of(study, split, one, where, across=list(base or ()), by_step="step" in by).by_depth()
            pooled = {name: _ALL for name in left if name not in (*split, _MEASURE, *study.measurement(0, one).keys)}
            if split is by or pooled:
                parts.append(_cells(scores, base, "model" in by, paired).assign(**pooled, **{_MEASURE: scores.measure}))
    if overall and len(parts) == len(measures):
        raise BertologyError("overall adds a row for all the items, so the rows must be a column of the data.")
    cells = pd.concat(parts, ignore_index=True)
    if base:
        cells = corrected(cells)
    left, top = _arranged(
        cells, left, top, [name for name in cells.columns if name not in (*MEANS, *TESTS, SCORE, "step")]
    )
    spread = ("sd" if cells["n"].max() > 1 else "interval") if spread == "auto" else spread
    cells[["mean", "sd", "low", "high"]] *= 100 if percent else 1
    cells["bold"] = _is_best(cells, [*left, *top], best, digits)
    entries = {
        (_labels(cell, left), _labels(cell, top)): _entry(cell, spread, digits) for cell in cells.to_dict("records")
    }
    heads, tops = (_nested([key[side] for key in entries]) for side in (0, 1))
    titles = tuple(name.removesuffix(MARK).strip("()").replace("_", " ").capitalize() for name in left)
    table = PaperTable(
        row_titles=titles,
        rows=heads,
        columns=tops if top else ((metric_title(cells[_MEASURE][0]),),),
        entries=tuple(tuple(entries.get((row, column)) for column in tops) for row in heads),
        note=_note(cells, entries.values(), percent, base),
    )
    return _renamed(table, names or {})


def _cells(scores: Scores, base: Mapping[str, Any] | None, by_model: bool, paired: bool | None) -> pd.DataFrame:
    if by_model and scores.has_seeds and not scores.parts:
        if base:
            raise BertologyError("A table of single models has no test. Leave out `against`, or `model`.")
        models = scores.table["model"].unique()
        return pd.concat([scores.where({"model": one}).means().assign(model=one) for one in models])
    cells = scores.means()
    if by_model and "model" not in cells:
        cells = cells.merge(scores.table[["group", "model"]].drop_duplicates())
    if not base:
        return cells
    (name,), theirs, tests = base, scores.where(base), []
    others = scores.keeping(~scores.table.index.isin(theirs.table.index))
    if others.table.empty:
        raise BertologyError(f"There is no other {name} to test against {base[name]!r}.")
    for value in others.table[name].dropna().unique():
        ours = others.where({name: value})
        found = contrasts(ours, theirs, [name], paired=paired)
        # A cell that meets several of the other side, such as all its steps, gets no mark.
        keys = [key for key in ours.rows if key in found and (key in ours.keys or ours.varies(key))]
        found = found.assign(**{name: value})[[name, *keys, "p_uncorrected", "resampled"]]
        tests.append(cells.merge(found.drop_duplicates([name, *keys], keep=False), on=[name, *keys]))
    return cells.merge(pd.concat(tests).drop(columns=SCORE), how="left")


def _arranged(cells: pd.DataFrame, left: list[str], top: list[str], known: list[str]) -> tuple[list[str], list[str]]:
    """What varies and was not placed gets a place, since a mean over layers or groups is not what anyone asked for."""
    left, top = ([name if name in cells else name.replace("layer", "depth") for name in side] for side in (left, top))
    if missing := [name for name in (*left, *top) if name not in cells]:
        raise BertologyError(f"The study has no {missing[0]} to show: it is a mean over them.")
    for name in sorted(known, key=lambda name: name == _MEASURE):
        placed = [*left, *top]
        groups = cells.groupby(placed, dropna=False)[name] if placed else cells.groupby([0] * len(cells))[name]
        if name not in placed and groups.nunique(dropna=False).max() > 1:
            (top if name in ("group", "condition", _MEASURE) else left).append(name)
    if not left:  # the models go down the page
        left = [top.pop(0)] if top and top[0] in _SIDES else ["group"] * ("group" not in top)
    return left, top


def _is_best(cells: pd.DataFrame, placed: list[str], best: str | None, digits: int) -> "pd.Series[bool]":
    """As printed, so that cells which read the same are both bold, unless all do."""
    ways = cells[_MEASURE].map(lambda measure: best_of(measure) if best == "auto" else best)
    values = cells["mean"].map(lambda value: round(value, digits)) * ways.map({"highest": 1, "lowest": -1})
    rivals = values.groupby([cells[name] for name in (_MEASURE, *placed) if name not in _SIDES], dropna=False)
    return (values == rivals.transform("max")) & (values > rivals.transform("min"))


def _labels(cell: Mapping[Any, Any], names: Sequence[str]) -> tuple[str, ...]:
    def label(name: str, value: Any) -> str:
        if name == _MEASURE:
            return metric_title(value)
        if pd.isna(value):
            return "(none)"
        return f"{value:.3g}" if name.endswith("depth") and isinstance(value, float) else str(value)

    return tuple(label(name, cell[name]) for name in names)


def _nested(labels: list[tuple[str, ...]]) -> tuple[tuple[str, ...], ...]:
    """In the order of first appearance, with all that share an outer label together."""
    first: dict[tuple[str, ...], int] = {}
    for one in labels:
        for end in range(len(one)):
            first.setdefault(one[: end + 1], len(first))
    return tuple(sorted(set(labels), key=lambda one: [first[one[: end + 1]] for end in range(len(one))]))


def _entry(cell: Mapping[Any, Any], spread: str | None, digits: int) -> Entry:
    beside = [cell[name] for name in {"sd": ["sd"], "interval": ["low", "high"]}.get(spread or "", [])]
    return Entry(
        f"{cell['mean']:z.{digits}f}",
        tuple(f"{value:z.{digits}f}" for value in beside) if all(map(math.isfinite, beside)) else (),
        bool(cell["bold"]),
        "*" * sum(cell.get("p", 1) < level for level in _LEVELS),
    )


def _note(cells: pd.DataFrame, entries: Any, percent: bool, base: Mapping[str, Any] | None) -> str:
    spreads, counts = {len(entry.spread) for entry in entries}, sorted(set(cells["n"][cells["n"] > 1]))
    what = ", ".join(map(metric_title, cells[_MEASURE].unique())) + " (%)" * percent
    what += f", as the mean of {' or '.join(map(str, counts))} models" if counts else ""
    what += " ± their standard deviation" * (1 in spreads) + ", with 95% intervals" * (2 in spreads)
    if counts and len(alone := cells["group"][cells["n"] == 1].unique()):
        what += f" (one model in {', '.join(alone)})"
    parts = [f"{what}.", "The best is in bold." * bool(cells["bold"].any())]
    if base:
        over = ", or ".join(cells["resampled"].dropna().unique())
        parts.append(
            f"Against {next(iter(base.values()))}: * p < 0.05, ** p < 0.01, *** p < 0.001, by a Multi-Bootstrap over "
            f"{over}, with Holm's correction for {cells['p'].count()} test{'s' * int(cells['p'].count() != 1)}."
        )
    return " ".join(filter(None, parts))


def _renamed(table: PaperTable, names: Mapping[str, str]) -> PaperTable:
    known = dict.fromkeys(label for labels in (table.row_titles, *table.columns, *table.rows) for label in labels)
    spelled = {label.lower().replace(" ", "_"): label for label in known} | {label: label for label in known}
    if wrong := [name for name in names if str(name) not in spelled]:
        raise unknown("label of the table", wrong[0], known)
    new = {spelled[str(name)]: str(value) for name, value in names.items()}

    def rename(labels: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(new.get(label, label) for label in labels)

    rows, columns = (tuple(map(rename, side)) for side in (table.rows, table.columns))
    return replace(table, row_titles=rename(table.row_titles), rows=rows, columns=columns)
