"""Figures with numeric axes: curves, bars and scatter plots."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bertology.model.errors import BertologyError
from bertology.workbench.figures.arrangement import LYING, quantity, series_names, stand
from bertology.workbench.figures.colours import LIGHT
from bertology.workbench.figures.descriptions import Bars, Curves, Description, Scatter
from bertology.workbench.figures.paper import keys
from bertology.workbench.figures.paper.sheet import LEADING, TALLEST_PLOT, Drawn, Sheet
from bertology.workbench.figures.scales import (
    Extent,
    bands,
    bar_dots,
    log_ticks,
    log_x_ends,
    padded,
    span,
    tick_labels,
    ticks,
    value_ends,
    value_span,
)
from bertology.workbench.figures.series import BASELINE_DASHES
from bertology.workbench.figures.text import visible

# Markers, dashes and hatches tell series apart in greyscale.
_MARKERS = "os^DvPX*<>ph"
_DASHES = (
    "-",
    (0, (4, 1.3)),
    (0, (1, 1)),
    (0, (5, 1.2, 1, 1.2)),
    (0, (8, 1.5)),
    (0, (2.2, 1)),
    (0, (4, 1, 1, 1, 1, 1)),
)
_HATCHES = ("", "/////", "", "\\\\\\\\\\", "", "xxxx", "....")
_MOST_MARKERS = 25
# White with a dark rim shows on any bar and on the page.
_DOT: dict[str, Any] = {
    "linestyle": "", "marker": "o", "markersize": 2.3, "markerfacecolor": LIGHT.paper, "markeredgecolor": LIGHT.ink,
    "markeredgewidth": 0.45, "zorder": 3, "label": "_dots",
}  # fmt: skip


@dataclass(frozen=True)
class _Axis:
    title: str
    ends: Extent
    values: Sequence[float]
    labels: Sequence[str]


def _numeric(
    sheet: Sheet, title: str, ends: Extent, length: float, across: bool, *, log: bool = False, whole: bool = False
) -> _Axis:
    """The densest round ticks whose labels keep apart along `length` points."""
    earlier = [end for end in sheet.in_view.get("x" if across else "y", ()) if end > 0 or not log]
    ends = min([ends[0], *earlier]), max([ends[1], *earlier])
    for most in range(17 if whole and ends[1] - ends[0] < 18 else 7, 1, -1):
        values = log_ticks(ends, most) if log else ticks(ends, most, whole=whole)
        labels = tick_labels(values, log=log)
        places = np.log(values) / math.log(ends[1] / ends[0]) if log else np.array(values) / (ends[1] - ends[0])
        needed = sheet.widest(labels, sheet.small) + 4 if across else 1.8 * sheet.small
        if np.all(np.diff(places) * length >= needed):
            break
    return _Axis(title, ends, values, labels)


def _frame(sheet: Sheet, box: Drawn, height: float, x: _Axis, y: _Axis, *, upright: bool = False) -> tuple[Axes, Drawn]:
    """Axes that fill the box, with their titles. The caller sets the scales, then calls `_mark`."""
    if sheet.host:
        sheet.label(sheet.host, x.title, y.title)
        return sheet.host, box
    y_title = sheet.wrap(y.title, height + 2 * sheet.size, sheet.size)
    lead = len(y_title) * LEADING * sheet.size + 2 * bool(y_title) + sheet.widest(y.labels, sheet.small) + 5
    left, right, top = box.left + lead, box.right - 0.5, box.bottom + 0.6 * sheet.small
    if x.values and not upright:
        spare = (x.ends[1] - x.values[-1]) / (x.ends[1] - x.ends[0]) * (right - left) if x.ends[0] <= 0 else 0.0
        right -= max(0.0, sheet.measure(x.labels[-1], sheet.small) / 2 - spare)
    if right - left < 15:
        raise BertologyError("The page is too narrow for this figure. Use a wider page or fewer columns.")
    axes = sheet.axes(left, top, right - left, height)
    axes.spines[["top", "right"]].set_visible(False)
    sheet.upright(y_title, box.left, top, top + height, sheet.size)
    plot = Drawn(left, right, top + height + 5 + (sheet.widest(x.labels, sheet.small) if upright else sheet.small))
    x_title = sheet.wrap(x.title, box.right - box.left, sheet.size)
    return axes, Drawn(left, right, sheet.lines(x_title, plot, plot.bottom, box, sheet.size))


def _mark(sheet: Sheet, axes: Axes, x: _Axis, y: _Axis, **x_look: Any) -> None:
    axes.minorticks_off()
    axes.set_xticks(x.values, x.labels, **x_look, **sheet.ticks())
    axes.set_yticks(y.values, y.labels, **sheet.ticks())
    axes.set(xlim=x.ends, ylim=y.ends)
    if sheet.host:
        axes.set_axisbelow(True)
    for line in axes.lines:  # a marker right at a limit is shown whole, unless its line runs on beyond
        xs, ys = np.transpose(line.get_xydata())
        if line.get_marker() not in ("", "None") and (np.isin(xs, x.ends).any() or np.isin(ys, y.ends).any()):
            beyond = (xs < min(x.ends)) | (xs > max(x.ends)) | (ys < min(y.ends)) | (ys > max(y.ends))
            line.set_clip_on(bool(beyond.any()))


def _plot_height(sheet: Sheet, box: Drawn, ratio: float) -> float:
    if sheet.host:
        return sheet.height
    return min(max(ratio * (box.right - box.left), 75.0), 300 * ratio) * sheet.stretch


def _with_legend(sheet: Sheet, figure: Description, plot: Drawn, box: Drawn, key: bool) -> Drawn:
    return Drawn(plot.left, plot.right, keys.legend(sheet, legend_entries(sheet, figure), plot, box)) if key else plot


def legend_entries(sheet: Sheet, figure: Description) -> list[tuple[Artist, str]]:
    entries: list[tuple[Artist, str]] = []
    if isinstance(figure, Curves):
        entries += [
            (Line2D([], [], **look), s.name) for s, look in zip(figure.series, _looks(sheet, figure), strict=True)
        ]
        if len(entries) == 1 and figure.series[0].name.lower() in (figure.y_title.lower(), quantity(figure).lower()):
            return []
    elif isinstance(figure, Bars):
        entries += [(Patch(**look), name) for name, look in zip(figure.groups, _bar_looks(sheet, figure), strict=True)]
    elif isinstance(figure, Scatter):
        entries += [
            (Line2D([], [], **{**look, "markersize": 4}), name) for name, look in _dot_looks(sheet, figure).items()
        ]
    return [(handle, str(name)) for handle, name in entries if name != ""]


def _looks(sheet: Sheet, figure: Curves) -> list[dict[str, Any]]:
    looks = []
    for series, pen in zip(figure.series, sheet.pens.of(figure), strict=True):
        if series.baseline:
            dashes, marker = (0, pen.pick(BASELINE_DASHES)), pen.pick("x+1234")
            look = {"color": pen.colour, "linestyle": dashes, "linewidth": 0.7, "markeredgewidth": 0.7, "zorder": 1.8}
            looks.append({**look, "marker": marker if len(series.x) == 1 else "", "markersize": 3.5})
        else:
            marker, line = pen.pick(_MARKERS), pen.pick(_DASHES)
            look = {"color": pen.colour, "linestyle": line, "linewidth": 1.0, "markeredgewidth": 0}
            looks.append({**look, "marker": marker if len(series.x) <= _MOST_MARKERS else "", "markersize": 3.2})
    return looks


def draw_curves(sheet: Sheet, figure: Curves, box: Drawn, key: bool) -> Drawn:
    height, length = _plot_height(sheet, box, 0.52), box.right - box.left - 5 * sheet.size
    xs = np.concatenate([np.asarray(series.x, dtype=float) for series in figure.series])
    log_y, log_x = figure.y_scale == "log", figure.x_scale == "log" and bool(np.any(xs > 0))
    y = _numeric(sheet, figure.y_title, value_ends(figure, 0.05), height, False, log=log_y)
    upright = from_zero = False
    if log_x:
        ends, from_zero = log_x_ends(figure, xs)
        x = _numeric(sheet, figure.x_title, ends, 0.8 * length, True, log=True)
    elif figure.x_labels:
        count = len(figure.x_labels)
        labels = sheet.shorten(figure.x_labels, 12 * sheet.small, sheet.small)
        upright = sheet.widest(labels, sheet.small) + 2 > length / count
        every = sheet.thin(count, length / count) if upright else 1
        ends = figure.x_limits or (-0.5, count - 0.5)
        shown = [place for place in range(0, count, every) if ends[0] <= place <= ends[1]]
        x = _Axis(figure.x_title, ends, shown, [labels[place] for place in shown])
    else:
        ends = figure.x_limits or padded(span([xs]), 0.035)
        whole = bool(np.all(xs == np.round(xs))) and math.ceil(ends[0]) <= ends[1]
        x = _numeric(sheet, figure.x_title, ends, length, True, whole=whole)
    axes, plot = _frame(sheet, box, height, x, y, upright=upright)
    if from_zero:  # linear from 0 to the first step, and logarithmic from there
        linear = 0.14 * max(math.log10(x.ends[1] / x.ends[0]), 1.0)
        axes.set_xscale("symlog", linthresh=x.ends[0], linscale=linear)
        x = _Axis(x.title, (-0.2 * x.ends[0], x.ends[1]), [0, *x.values], ["0", *x.labels])
    elif log_x:
        axes.set_xscale("log")
    axes.set_yscale(figure.y_scale)
    for series, look in zip(figure.series, _looks(sheet, figure), strict=True):
        for along, low, high in bands(series, series.x):
            if len(along) == 1:
                axes.vlines(along, low, high, color=look["color"], linewidth=0.7)
            else:
                axes.fill_between(along, low, high, color=look["color"], alpha=0.18, linewidth=0)
        axes.plot(series.x, series.y, label=visible(series.name), **look)
    turned = {"rotation": 90, "rotation_mode": "anchor", "ha": "right", "va": "center"} if upright else {}
    _mark(sheet, axes, x, y, **turned)
    axes.grid(axis="y")
    return _with_legend(sheet, figure, plot, box, key)


def _bar_looks(sheet: Sheet, figure: Bars) -> list[dict[str, Any]]:
    return [
        {"facecolor": pen.colour, "edgecolor": LIGHT.paper, "linewidth": 0, "hatch": pen.pick(_HATCHES)}
        for pen in sheet.pens.of(figure)
    ]


def draw_bars(sheet: Sheet, figure: Bars, box: Drawn, key: bool) -> Drawn:
    """Upright bars if their labels fit side by side; else lying ones, which leave room for long labels."""
    width, count, groups = box.right - box.left, len(figure.labels), len(figure.groups)
    labels = sheet.shorten(figure.labels, 0.5 * width, sheet.small)
    low, high = value_span(figure)
    loose = value_ends(figure, 0.04)
    ends = (loose[0] if low or not high else 0.0, loose[1] if high or not low else 0.0)
    if figure.dots is not None and np.any(np.abs(figure.dots) < 0.02 * (high - low)):
        ends = loose  # or the axis would cut a dot at zero in half
    room = width if sheet.host else width - 5 * sheet.size
    standing = stand(figure, (sheet.widest(labels, sheet.small) + 2) * count <= room)
    if not standing and figure.titled_upright:
        sheet.crowded(LYING)
    if standing:
        height = _plot_height(sheet, box, 0.48)
        x = _Axis(figure.label_title, (-0.6, count - 0.4), range(count), labels)
        y = _numeric(sheet, figure.value_title, ends, height, False)
    else:
        thickness = 4.5 if figure.dots is None else 8
        pitch = min(max(1.45 * sheet.small, thickness * groups + 4), TALLEST_PLOT / count) * sheet.stretch
        pitch = sheet.height / (count + 0.2) if sheet.host else pitch
        height, every = pitch * (count + 0.2), sheet.thin(count, pitch, advice="a greater height (--height)")
        y = _Axis(figure.label_title, (count - 0.4, -0.6), range(0, count, every), labels[::every])
        x = _numeric(sheet, figure.value_title, ends, width - sheet.widest(labels, sheet.small) - 25, True)
    axes, plot = _frame(sheet, box, height, x, y)
    bars, whiskers = (axes.bar, axes.vlines) if standing else (axes.barh, axes.hlines)
    for group, look in enumerate(_bar_looks(sheet, figure)):
        places = np.arange(count) + (group - (groups - 1) / 2) * 0.76 / groups
        if figure.label_colours:
            look["facecolor"] = [colour or look["facecolor"] for colour in figure.label_colours]
        bars(places, np.where(np.isfinite(figure.values[group]), figure.values[group], np.nan), 0.76 / groups, **look)
        if figure.low is not None and figure.high is not None:
            whiskers(places, figure.low[group], figure.high[group], color=LIGHT.ink, linewidth=0.7)
        if figure.dots is not None:
            at, aside, values = bar_dots(figure, group)
            along = places[at] + aside * 0.76 / groups
            axes.plot(*((along, values) if standing else (values, along)), **_DOT)
    if low < 0 < high:
        (axes.axhline if standing else axes.axvline)(0, color=LIGHT.ink, linewidth=0.5)
    _mark(sheet, axes, x, y)
    axes.tick_params(axis="x" if standing else "y", length=0, pad=3.5)
    axes.grid(axis="y" if standing else "x")
    return _with_legend(sheet, figure, plot, box, key)


def _dot_looks(sheet: Sheet, figure: Scatter) -> dict[str, dict[str, Any]]:
    common = {
        "linestyle": "",
        "markeredgewidth": 0,
        "alpha": 0.85,
        "markersize": 3.6 if len(figure.points) < 400 else 2,
    }
    return {
        name: {**common, "color": pen.colour, "marker": pen.pick(_MARKERS)}
        for name, pen in zip(series_names(figure), sheet.pens.of(figure), strict=True)
    }


def draw_scatter(sheet: Sheet, figure: Scatter, box: Drawn, key: bool) -> Drawn:
    height, points = _plot_height(sheet, box, 0.7), np.asarray(figure.points, dtype=float)
    spare = max(0.0, box.right - box.left - 320) / 2
    inner = Drawn(box.left + spare, box.right - spare, box.bottom)
    across = figure.x_limits or padded(span([points[:, 0]]), 0.05)
    x = _numeric(sheet, figure.x_title, across, inner.right - inner.left - 40, True)
    y = _numeric(sheet, figure.y_title, figure.limits or padded(span([points[:, 1]]), 0.05), height, False)
    axes, plot = _frame(sheet, inner, height, x, y)
    groups = np.array(figure.groups or [""] * len(points), dtype=object)
    for name, look in _dot_looks(sheet, figure).items():
        axes.plot(*points[groups == name].T, label=visible(name), **look)
    _mark(sheet, axes, x, y)
    return _with_legend(sheet, figure, plot, box, key)
