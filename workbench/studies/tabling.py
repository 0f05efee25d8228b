"""A study pivoted into a table for a paper."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from bertology.model.errors import BertologyError, check_choice, check_count, unknown
from bertology.workbench.core.means import MARK, names_of
from bertology.workbench.core.measures import best_of, metric_title, suits_percent
from bertology.workbench.figures.typeset import BOLD_NOTE, Entry, PaperTable
from bertology.workbench.studies.contrasts import LEVEL, Side, contrasts, corrected, side_of
from bertology.workbench.studies.estimates import column_of, scores_of
from bertology.workbench.studies.results import MEANS, PLACE, TESTS, StudyResults
from bertology.workbench.studies.scores import SCORE, Scores, Where

Names = str | Sequence[str] | None

_MEASURE, _NONE, _CELL = "measure", "(none)", "(cell)"
_ALL: Any = object()  # in the row for all the items
_OTHER_NAME = {"layer": "depth", "depth": "layer", "other_layer": "other_depth"}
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
        [name if name == _MEASURE and measures[1:] else column_of(study, name, measures[0]) for name in names_of(given)]
        for given in (rows, columns)
    )
    if both := {*left} & {*top}:
        raise BertologyError(f"{both.pop()} cannot be both in the rows and in the columns.")
    if rows is None:
        left = [name for name in study.by if name not in top]
    by = [name for name in (*left, *top) if name != _MEASURE]
    base = None if against is None else side_of(study, against, measures[0])
    if base and (len(base) > 1 or not {*base} <= {"group", "condition", *by}):
        raise BertologyError(f"against must be one group, one condition or one value of a column, not {against!r}.")
    parts, has_steps = [], False
    for one in measures:
        for split in [by, [name for name in by if name in (*PLACE, *top, *(base or ()))]][: 1 + overall]:
            scores = scores_of(study, split, one, where, across=list(base or ()), by_step="step" in by)
            scores = scores if {*(base or ())} & {*scores.depths} else scores.by_depth()
            pooled = {name: _ALL for name in left if name not in (*split, _MEASURE, *scores.keys, "layer", "depth")}
            has_steps |= scores.spans_steps
            if split is by or pooled:
                parts.append(_cells(scores, base, "model" in by, paired).assign(**pooled, **{_MEASURE: scores.measure}))
    if overall and len(parts) == len(measures):
        raise BertologyError("overall adds a row for all the items, so the rows must be a column of the data.")
    cells = pd.concat(parts, ignore_index=True)
    if base:
        if "p_uncorrected" not in cells or not cells["p_uncorrected"].count():
            raise BertologyError(f"No cell of the table can be tested against {against!r}.")
        cells = corrected(cells)
    others = (*MEANS, *TESTS, SCORE, *["step"] * (not has_steps))
    left, top = _arranged(cells, left, top, [name for name in cells.columns if name not in others])
    spread = ("sd" if cells["n"].max() > 1 else "interval") if spread == "auto" else spread
    scaled = [name for name in cells[_MEASURE].unique() if percent and (len(measures) == 1 or suits_percent(name))]
    cells.loc[cells[_MEASURE].isin(scaled), ["mean", "sd", "low", "high"]] *= 100
    cells["bold"] = _is_best(cells, [*left, *top], best, digits)
    everything = "(all)" if (cells[left].astype(object) == "All").any(axis=None) else "All"
    records = [
        {name: everything if one is _ALL else one for name, one in cell.items()} for cell in cells.to_dict("records")
    ]
    entries = {(_labels(cell, left), _labels(cell, top)): _entry(cell, spread, digits) for cell in records}
    if len(entries) < len(records):
        raise BertologyError("Two cells of the table have the same labels. Give the data's values names that differ.")
    heads, tops = (_nested([key[side] for key in entries], names) for side, names in enumerate((left, top)))
    titles = tuple(name.removesuffix(MARK).replace("_", " ").capitalize() for name in left)
    table = PaperTable(
        row_titles=titles,
        rows=heads,
        columns=tops if top else ((metric_title(cells[_MEASURE][0]),),),
        entries=tuple(tuple(entries.get((row, column)) for column in tops) for row in heads),
        note=_note(cells, entries.values(), scaled, base),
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
    numbered = cells.reset_index(names=_CELL)
    for value in others.table[name].dropna().unique():
        ours = others.where({name: value})
        if len(found := contrasts(ours, theirs, base, base, paired=paired)):
            # A cell that meets several of the other side, such as all its steps, gets no mark.
            keys = [name, *(key for key in ours.rows if key in found and (key != "step" or ours.has_steps))]
            found = found.assign(**{name: value})[[*keys, "p_uncorrected", "resampled"]]
            tests.append(numbered[[_CELL, *keys]].merge(found.drop_duplicates(keys, keep=False), on=keys))
    return cells.join(pd.concat(tests).set_index(_CELL)[["p_uncorrected", "resampled"]]) if tests else cells


def _arranged(cells: pd.DataFrame, left: list[str], top: list[str], known: list[str]) -> tuple[list[str], list[str]]:
    """What varies and was not placed gets a place, since a mean over layers or groups is not what anyone asked for."""
    left, top = ([name if name in cells else _OTHER_NAME.get(name, name) for name in side] for side in (left, top))
    if missing := [name for name in (*left, *top) if name not in cells]:
        raise BertologyError(f"The study has no {missing[0]} to show: it is a mean over them.")
    for name in sorted(known, key=lambda name: name == _MEASURE):
        if name not in (*left, *top, *["group"] * ("model" in (*left, *top))) and cells[name].nunique(dropna=False) > 1:
            (top if name in ("group", "condition", _MEASURE) else left).append(name)
    if not left:  # the models go down the page
        left = [top.pop(0)] if top and top[0] in _SIDES else ["group"] * ("group" not in top)
    return left, top


def _is_best(cells: pd.DataFrame, placed: list[str], best: str | None, digits: int) -> "pd.Series[bool]":
    """As printed, so that cells which read the same are both bold, unless all do."""
    ways = cells[_MEASURE].map(lambda measure: best_of(measure) if best == "auto" else best)
    values = cells["mean"].map(lambda value: round(value, digits)) * ways.map({"highest": 1, "lowest": -1})
    rivals = values.groupby(
        [cells[name] for name in (_MEASURE, *placed) if name not in _SIDES], sort=False, dropna=False
    )
    return (values == rivals.transform("max")) & (values > rivals.transform("min"))


def _labels(cell: Mapping[Any, Any], names: Sequence[str]) -> tuple[str, ...]:
    def label(name: str, value: Any) -> str:
        if name == _MEASURE:
            return metric_title(value)
        if pd.isna(value):
            return _NONE
        return f"{value:.3g}" if name.endswith("depth") and isinstance(value, float) else str(value)

    return tuple(label(name, cell[name]) for name in names)


def _nested(labels: list[tuple[str, ...]], names: Sequence[str]) -> tuple[tuple[str, ...], ...]:
    """Steps and layers go up, and other labels as they came. All that share an outer label stand together."""
    order: dict[tuple[str, ...], float] = {}
    for one in labels:
        for at, name in enumerate(names):
            is_number = name in ("step", "layer", "depth")
            order.setdefault(one[: at + 1], float(one[at].replace(_NONE, "inf")) if is_number else len(order))
    return tuple(sorted(set(labels), key=lambda one: [order[one[: at + 1]] for at in range(len(one))]))


def _entry(cell: Mapping[Any, Any], spread: str | None, digits: int) -> Entry:
    beside = [cell[name] for name in {"sd": ["sd"], "interval": ["low", "high"]}.get(spread or "", [])]
    return Entry(
        f"{cell['mean']:z.{digits}f}",
        tuple(f"{value:z.{digits}f}" for value in beside) if all(map(math.isfinite, beside)) else (),
        bool(cell["bold"]),
        "*" * sum(cell.get("p", 1) < level for level in _LEVELS),
    )


def _note(cells: pd.DataFrame, entries: Iterable[Entry], scaled: Sequence[str], base: Mapping[str, Any] | None) -> str:
    spreads, counts = {len(entry.spread) for entry in entries}, sorted(set(cells["n"][cells["n"] > 1]))
    what = ", ".join(metric_title(name) + " (%)" * (name in scaled) for name in cells[_MEASURE].unique())
    what += f", as the mean of {' or '.join(map(str, counts))} models" if counts else ""
    what += " ± their standard deviation" * (1 in spreads) + ", with 95% intervals" * (2 in spreads)
    if counts and len(alone := cells["group"][cells["n"] == 1].unique()):
        what += f" (one model in {', '.join(alone)})"
    parts = [f"{what}.", BOLD_NOTE * bool(cells["bold"].any())]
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
