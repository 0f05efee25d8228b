"""Figures with numeric axes: curves, bars and scatter plots."""

import math
from typing import Any

import numpy as np

from bertology.model.errors import notify
from bertology.workbench.figures.arrangement import LYING, series_names, stand
from bertology.workbench.figures.descriptions import Bars, Curves, Scatter
from bertology.workbench.figures.scales import (
    bands,
    bar_dots,
    log_ticks,
    log_x_ends,
    padded,
    span,
    tick_labels,
    ticks,
    value_ends,
)
from bertology.workbench.figures.screen.board import (
    Look,
    Plot,
    axis_title,
    distinct,
    hover_text,
    literal,
    rgba,
    text_width,
)
from bertology.workbench.figures.series import BASELINE_DASHES

_SYMBOLS = ("circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "x", "star", "pentagon")
_MOST_MARKERS = 40


def _frame(look: Look, x_title: str, y_title: str, ratio: float) -> Plot:
    return Plot(
        height=min(max(ratio * look.width, 210), 0.75 * look.tallest),
        left=46 + 26 * bool(y_title),
        right=16,
        below=28 + 24 * bool(x_title),
        x={"showgrid": False, "showline": True, "ticks": "outside", **axis_title(x_title)},
        y=axis_title(y_title),
    )


def plot_curves(figure: Curves, look: Look) -> Plot:
    plot = _frame(look, figure.x_title, figure.y_title, 0.38)
    xs = np.concatenate([np.asarray(series.x, dtype=float) for series in figure.series])
    zero = _x_axis(figure, xs, plot.x, look)
    ends = value_ends(figure, 0.06)
    plot.y |= {"type": "log", "range": np.log10(ends).tolist()} if figure.y_scale == "log" else {"range": list(ends)}
    across = hover_text(figure.x_title or "x", look)
    for series, pen in zip(figure.series, look.pens.of(figure), strict=True):
        colour, symbol = pen.colour, "x" if series.baseline else pen.pick(_SYMBOLS)
        dashes = ",".join(f"{1.5 * length:g}px" for length in pen.pick(BASELINE_DASHES))
        stroke = {"width": 1.5, "dash": dashes} if series.baseline else {"width": 2.2}
        true_x = np.asarray(series.x, dtype=float)
        x, name = np.where(true_x == 0, zero, true_x), literal(series.name)
        marked = len(x) == 1 or (len(x) <= _MOST_MARKERS and not series.baseline)
        where = [f"{value:.10g}" for value in true_x]
        if figure.x_labels:
            names = dict(enumerate(figure.x_labels))
            where = [literal(names.get(value, text)) for value, text in zip(true_x.tolist(), where, strict=True)]
        told = f"{hover_text(series.name, look)}<br>{across} %{{text}}"
        trace: dict[str, Any] = {
            "type": "scatter", "mode": "lines+markers" if marked else "lines", "x": x, "y": np.asarray(series.y),
            "name": name, "legendgroup": name, "showlegend": bool(name), "text": where,
            "line": {"color": colour, **stroke},
            "marker": {"symbol": symbol, "size": 7},
            "hovertemplate": f"{told}: <b>%{{y:.4~g}}</b><extra></extra>",
        }  # fmt: skip
        for along, low, high in bands(series, x):
            band = {"x": np.r_[along, along[::-1]], "y": np.r_[low, high[::-1]], "fill": "toself"}
            band |= {"fillcolor": rgba(colour, 0.18), "line": {"color": colour, "width": 1.5 * (len(low) == 1)}}
            unlisted = {"hoverinfo": "skip", "showlegend": False, "legendgroup": name}
            plot.traces.append({"type": "scatter", "mode": "lines", **band, **unlisted})
        plot.traces.append(trace)
    plot.legend = [series.name for series in figure.series if series.name]
    return plot


def _x_axis(figure: Curves, xs: Any, axis: dict[str, Any], look: Look) -> float:
    """Set the axis up. Returns where x = 0 is drawn: Plotly's log axis has no 0, so it goes left of the first step."""
    most = int(look.width / 45)
    if figure.x_scale == "log" and np.any(xs > 0):
        ends, extra = log_x_ends(figure, xs)
        values = log_ticks(ends, min(most, 10))
        zero = ends[0] / 10 ** (0.14 * max(math.log10(ends[1] / ends[0]), 1.0))
        if figure.x_limits:
            axis["range"] = np.log10([zero / 1.1 if extra else ends[0], ends[1]]).tolist()
        labels = ["0"] * extra + tick_labels(values, log=True)
        axis |= {"type": "log", "tickvals": [zero] * extra + values, "ticktext": labels}
        return float(zero)
    if figure.x_limits:
        axis["range"] = list(figure.x_limits)
    if figure.x_labels:
        axis |= {"tickvals": list(range(len(figure.x_labels))), "ticktext": [literal(x) for x in figure.x_labels]}
    elif np.all(xs == np.round(xs)) and np.ptp(figure.x_limits or xs) <= 50:
        axis["tickvals"] = ticks(figure.x_limits or padded(span([xs]), 0.01), int(look.width / 36), whole=True)
    return 0.0


def plot_bars(figure: Bars, look: Look) -> Plot:
    labels, groups = distinct(figure.labels), len(figure.groups)
    standing = stand(figure, (text_width(*figure.labels) + 6) * len(labels) <= look.width - 80)
    if not standing and figure.titled_upright:
        notify(LYING)
    titles = (figure.label_title, figure.value_title)
    plot = _frame(look, *(titles if standing else titles[::-1]), 0.36)
    along, value = ("x", "y") if standing else ("y", "x")
    getattr(plot, along).update(type="category", showgrid=False, ticks="", dtick=1)
    getattr(plot, value).update(showgrid=True, zeroline=True, zerolinecolor=look.palette.quiet, zerolinewidth=1)
    if figure.limits:
        getattr(plot, value)["range"] = list(value_ends(figure, 0.02))
    if not standing:
        plot.height = len(labels) * max(24, (11 if figure.dots is None else 18) * groups + 8) + 10
        plot.left = min(text_width(*figure.labels), look.width / 2) + 12 + 26 * bool(figure.label_title)
        plot.y["autorange"] = "reversed"
    told = [hover_text(label, look) for label in figure.labels]
    for index, (name, pen) in enumerate(zip(figure.groups, look.pens.of(figure), strict=True)):
        values = np.asarray(figure.values[index], dtype=float)
        trace: dict[str, Any] = {
            "type": "bar", "orientation": "v" if standing else "h", along: labels, value: values, "name": literal(name),
            "legendgroup": literal(name), "showlegend": bool(name), "marker": {"color": pen.colour, "line_width": 0},
            "hovertemplate": f"%{{hovertext}}: <b>%{{{value}:.4~g}}</b><br>{hover_text(name, look)}<extra></extra>",
            "hovertext": told,
        }  # fmt: skip
        if look.clickable:
            trace["customdata"] = [[index, label] for label in range(len(labels))]
        if figure.label_colours:
            trace["marker"]["color"] = [colour or pen.colour for colour in figure.label_colours]
        if figure.low is not None and figure.high is not None:
            reach = {"array": figure.high[index] - values, "arrayminus": values - figure.low[index]}
            trace[f"error_{value}"] = {**reach, "color": look.palette.ink, "thickness": 1.2, "width": 0}
        plot.traces.append(trace)
    if figure.dots is not None:
        _add_dots(figure, plot, along, value, look)
    plot.legend = [name for name in figure.groups if name]
    return plot


def _add_dots(figure: Bars, plot: Plot, along: str, value: str, look: Look) -> None:
    """Nothing can be put between the categories of an axis, so the labels get numbered places."""
    labels, places, width = distinct(figure.labels), np.arange(len(figure.labels)), 0.8 / len(figure.groups)
    getattr(plot, along).update(type="linear", tickvals=places, ticktext=labels)
    marker = {"size": 6, "color": look.palette.paper, "line": {"color": look.palette.ink, "width": 1}}
    for group, bars in enumerate(list(plot.traces)):
        middles = places + (group - (len(figure.groups) - 1) / 2) * width
        bars |= {along: middles, "width": width, "offset": -width / 2}
        at, aside, values = bar_dots(figure, group)
        plot.traces.append(
            {
                "type": "scatter", "mode": "markers", along: middles[at] + aside * width, value: values,
                "marker": marker, "legendgroup": bars["legendgroup"], "showlegend": False,
                "hovertext": [bars["hovertext"][index] for index in at], "hovertemplate": bars["hovertemplate"],
                "customdata": [[group, label] for label in at.tolist()] if look.clickable else None,
            }
        )  # fmt: skip


def plot_scatter(figure: Scatter, look: Look) -> Plot:
    plot, points = _frame(look, figure.x_title, figure.y_title, 0.55), np.asarray(figure.points, dtype=float)
    plot.x["showgrid"] = True
    for axis, limits in ((plot.x, figure.x_limits), (plot.y, figure.limits)):
        axis |= {"range": list(limits)} if limits else {}
    names = series_names(figure)
    groups = np.array(figure.groups or [""] * len(points), dtype=object)
    for name, pen in zip(names, look.pens.of(figure), strict=True):
        members = np.flatnonzero(groups == name).tolist()
        texts = [hover_text(figure.texts[index] if figure.texts else name, look) for index in members]
        size = 9 if len(points) < 400 else 5
        marker = {"color": pen.colour, "symbol": pen.pick(_SYMBOLS), "size": size, "opacity": 0.85}
        plot.traces.append(
            {
                "type": "scatter", "mode": "markers", "x": points[members, 0], "y": points[members, 1],
                "name": literal(name), "legendgroup": literal(name), "showlegend": name != "", "customdata": members,
                "marker": marker, "text": texts, "hovertemplate": "%{text}<extra></extra>",
            }
        )  # fmt: skip
    plot.legend = [name for name in names if name != ""]
    return plot
