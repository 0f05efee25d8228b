"""The user's own limits of axes and scales, and notices of the values that an axis does not show."""

import math
import numbers
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bertology.model.errors import BertologyError, notify
from bertology.workbench.figures.arrangement import family, leaves
from bertology.workbench.figures.descriptions import (
    Arcs,
    Array,
    Bars,
    Curves,
    Description,
    LayeredGraph,
    Lines,
    Scatter,
)
from bertology.workbench.figures.scales import Extent, has_negative, padded, span, weights_of

Limits = tuple[float | None, float | None]


def as_limits(option: str, limits: Any) -> Limits:
    ends = list(limits) if isinstance(limits, Iterable) else []
    given = [end for end in ends if end is not None]
    finite = all(isinstance(end, numbers.Real) and math.isfinite(end) for end in given)
    if len(ends) != 2 or not given or not finite or (len(given) == 2 and given[0] >= given[1]):
        raise BertologyError(f"{option} must be two finite numbers, the lower first, not {limits!r}. One may be open.")
    low, high = (None if end is None else float(end) for end in ends)
    return low, high


def limited(panel: Any, field: str, option: str, limits: Limits, everyone: Sequence[Description]) -> dict[str, Any]:
    """The fields that give a panel these limits. An open end suits every panel that measures the same thing."""
    along = "x" if field == "x_limits" else "y"
    log = isinstance(panel, Curves) and getattr(panel, f"{along}_scale") == "log"
    centred = getattr(panel, "signed", False)
    low, high = limits
    if centred:
        low, high = -(high or 0.0) if low is None else low, -(low or 0.0) if high is None else high
    if low is None or high is None:
        alike = (other for other in everyone if family(other) == family(panel))
        values = [array[array > 0] if log else array for other in alike for array in _values(other, along)]
        ends = span([*values, *[np.zeros(1)] * isinstance(panel, Bars | Lines | Arcs | LayeredGraph)])
        if isinstance(panel, Curves | Scatter | Bars):
            loose = padded(ends, 0.05, log=log)
            ends = (loose[0] * bool(ends[0]), loose[1] * bool(ends[1])) if isinstance(panel, Bars) else loose
        low, high = ends[0] if low is None else low, ends[1] if high is None else high
    if centred and not -low == high > 0:
        reach = max(abs(low), abs(high)) or 1
        raise BertologyError(f"A signed scale is centred on zero, so give {option} such as ({-reach:g}, {reach:g}).")
    if low >= high:
        raise BertologyError(f"With {option} of {limits}, no value is left in view.")
    if log and low <= 0 and not (along == "x" and low == 0 and any(0 in x for x in _values(panel, along))):
        raise BertologyError(f"The {along} axis is logarithmic, so {option} cannot start at {low:g}.")
    if field == "peak":
        if low not in (0, -high):
            raise BertologyError(f"The strength of a line starts from 0, so give {option} such as (0, {abs(high):g}).")
        if isinstance(panel, Arcs) and all(arc.weight == 1 for arc in panel.above):
            raise BertologyError(f"These arcs have no weights for {option} to scale.")
        return {"peak": high, "fixed": True}
    return {field: (low, high)} | ({"fixed": True} if along == "y" else {})


def _values(panel: Any, along: str) -> list[Array]:
    """What an axis or a scale shows. That includes intervals and single runs."""
    arrays: list[Any]
    match panel:
        case Curves():
            parts = ("x",) if along == "x" else ("y", "low", "high")
            arrays = [getattr(series, part) for part in parts for series in panel.series]
        case Bars():
            arrays = [panel.values, panel.low, panel.high, panel.dots]
        case Scatter():
            arrays = [np.asarray(panel.points)[:, "xy".index(along)]]
        case Lines() | Arcs() | LayeredGraph():
            arrays = [weights_of(panel)]
        case _:
            arrays = [panel.values]
    return [np.asarray(array, dtype=float) for array in arrays if array is not None]


def announce_hidden(figure: Description) -> None:
    """A colour bar has an arrow for values beyond it. Axes and lines have nothing, so they get a notice."""
    beyond: dict[tuple[str, Extent], list[Array]] = {}
    for panel in leaves(figure):
        views: list[tuple[str, str, Extent | None]] = [("x", "x axis", getattr(panel, "x_limits", None))]
        if isinstance(panel, Curves | Bars | Scatter):
            views.append(("y", "value axis" if isinstance(panel, Bars) else "y axis", panel.limits))
        elif isinstance(panel, Lines | Arcs | LayeredGraph) and panel.peak:
            views.append(
                ("y", "lines' strength", (-panel.peak if has_negative(weights_of(panel)) else 0.0, panel.peak))
            )
        for along, what, ends in views:
            if ends:
                slack = (ends[1] - ends[0]) * 1e-6
                found = (
                    v[np.isfinite(v) & ((v < ends[0] - slack) | (v > ends[1] + slack))] for v in _values(panel, along)
                )
                beyond.setdefault((what, ends), []).extend(found)
    for (what, ends), arrays in beyond.items():
        if count := sum(array.size for array in arrays):
            low, high = span(arrays)
            reach = f"1 value, {low:.4g}" if count == 1 else f"{count} values, from {low:.4g} to {high:.4g}"
            notify(f"The limits of the {what}, {ends[0]:g} to {ends[1]:g}, cut off {reach}.")


def announce_infinite(figure: Description) -> None:
    """A colour scale shows them at its ends. Axes and arcs have no place for them, so they would pass for missing."""
    arrays: list[Array] = []
    for panel in leaves(figure):
        if isinstance(panel, Curves | Scatter):
            arrays += _values(panel, "x") + _values(panel, "y")
        elif isinstance(panel, Bars):
            arrays += _values(panel, "y")
        elif isinstance(panel, Arcs):
            arrays.append(np.array([arc.weight for arc in (*panel.above, *panel.below)]))
    if count := sum(int(np.isinf(array).sum()) for array in arrays):
        notify(f"{count} infinite {'value is' if count == 1 else 'values are'} left out of the figure.")
