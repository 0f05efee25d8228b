"""A layered graph, in which pointing at a link or a node tells of it."""

from typing import Any

import numpy as np

from bertology.workbench.figures.colours import Palette
from bertology.workbench.figures.descriptions import Array, GraphLink, LayeredGraph
from bertology.workbench.figures.graphs.layout import GraphLayout, lay_out, sampled, widest_label
from bertology.workbench.figures.graphs.strokes import Stroke, key_groups, link_strokes, node_fill
from bertology.workbench.figures.screen.board import EM, Look, Plot, hidden_axis, literal, targets, text_width
from bertology.workbench.figures.text import clusters, number

_SPARE = 1.15  # a box shrinks with the window, and its label does not
_STEP = 4.0  # pixels between the points of a link, where clicks are taken
_MOST_LISTED = 6  # links to a node, and from it, in its hover text


def plot_graph(figure: LayeredGraph, look: Look) -> Plot:
    room, palette = look.width - 16, look.palette
    labels = [_shortened(node, widest_label(room, EM) / _SPARE) for node in figure.nodes]
    tallest = look.height or max(1.3 * look.tallest, 3.2 * EM * len(set(figure.levels)))  # a window scrolls
    layout = lay_out(figure, [_SPARE * text_width(label) for label in labels], room, tallest, EM)
    plot = Plot(height=layout.height + 2, x=hidden_axis(0, room), y=hidden_axis(layout.height + 1, -1))
    plot.note = "The links are too many to follow by eye. Point at a node to list its strongest." * layout.narrow
    rings, ends = [], []
    for at, stroke in link_strokes(figure, layout.thickest, palette):
        link, path = figure.links[at], sampled(layout.curves[at], 6)
        x, y = (_dense(path) if look.clickable else path).astype(np.float32).T
        ends += [(float(x[0]), float(y[0]), link.start), (float(x[-1]), float(y[-1]), link.end)]
        hover = {"hoverinfo": "text", "hovertext": _told(figure, link)}
        plot.traces.append({**_line(stroke), "x": x, "y": y, "showlegend": False, **hover})
        rings += [(x[-1], y[-1] + stroke.ring, stroke)] * bool(stroke.ring)
    if rings:
        across, down, strokes = zip(*rings, strict=True)
        marks = {"mode": "markers", "x": across, "y": down, "marker": _rings(list(strokes), palette)}
        plot.traces.append({"type": "scatter", "showlegend": False, "hoverinfo": "skip", **marks})
    for label, (left, top, width, height) in zip(labels, layout.boxes.tolist(), strict=True):
        corners = {"x0": left, "x1": left + width, "y0": top, "y1": top + height}
        frame = {"fillcolor": node_fill(palette), "line": {"width": 1, "color": palette.quiet}}
        plot.shapes.append({"type": "rect", "layer": "below", **corners, **frame})
        plot.annotations.append({"x": left + width / 2, "y": top + height / 2, "text": literal(label)})
    plot.traces.append(boxes := _node_targets(figure, layout))
    if look.clickable and ends:  # or just inside a box, the end of a link would be nearest, and take the click
        xs, ys, nodes = map(list, zip(*ends, strict=True))
        told = dict(zip(boxes["customdata"], boxes["text"], strict=True))
        texts = [told[node] for node in nodes]
        plot.traces.append(targets(xs, ys, nodes, _STEP, text=texts, hovertemplate=boxes["hovertemplate"]))
    for group in key_groups(figure, layout.thickest, palette):
        title = "" if group[0][1].width else f"{group.pop(0)[0]} "
        for label, stroke in group:
            ring = {"mode": "lines+markers", "marker": _rings([stroke], palette)} if stroke.ring else {}
            plot.traces.append({**_line(stroke), "x": [None], "y": [None], "name": literal(title + label), **ring})
            plot.legend.append(title + label)
            title = ""
    return plot


def _dense(path: Array) -> Array:
    """Plotly gives a click to the nearest point, which between two far ones of a link may be a node's."""
    along = np.r_[0, np.hypot(*np.diff(path, axis=0).T).cumsum()]
    steps = np.linspace(0, along[-1], int(along[-1] / _STEP) + 2)
    return np.column_stack([np.interp(steps, along, axis) for axis in path.T])


def _shortened(label: str, width: float) -> str:
    """The whole of it shows on hover."""
    if text_width(label) <= width:
        return label
    parts = clusters(label)
    return "".join(parts[: int(np.searchsorted(np.cumsum([text_width(part) for part in parts]), width - EM))]) + "…"


def _line(stroke: Stroke) -> dict[str, Any]:
    dashes = ",".join(f"{length:.1f}px" for length in stroke.dashes) or "solid"
    return {"type": "scatter", "mode": "lines", "line": {"color": stroke.colour, "width": stroke.width, "dash": dashes}}


def _rings(strokes: list[Stroke], palette: Palette) -> dict[str, Any]:
    edge = {"color": strokes[0].colour, "width": 1.2}
    return {"size": [2 * stroke.ring for stroke in strokes], "color": palette.paper, "opacity": 1, "line": edge}


def _told(figure: LayeredGraph, link: GraphLink) -> str:
    start, end = (literal(figure.nodes[node]) for node in (link.start, link.end))
    kind = f" ({literal(link.kind)})" if link.kind else ""
    return f"{start} → {end}{kind}: <b>{number(link.weight, '.3g')}</b>"


def _node_targets(figure: LayeredGraph, layout: GraphLayout) -> dict[str, Any]:
    """Markers are square, so a node has several side by side."""
    strongest = sorted(figure.links, key=lambda link: -abs(link.weight))
    x, y, nodes, texts = [], [], [], []
    for node, (left, top, width, height) in enumerate(layout.boxes.tolist()):
        lines = [f"<b>{literal(figure.nodes[node])}</b>"]
        for links in ([one for one in strongest if one.end == node], [one for one in strongest if one.start == node]):
            lines += [_told(figure, link) for link in links[:_MOST_LISTED]]
            lines += [f"and {len(links) - _MOST_LISTED} more"] * (len(links) > _MOST_LISTED)
        count = int(2 * width / height) + 1
        x += np.linspace(left + height / 2, left + width - height / 2, count).tolist()
        y += [top + height / 2] * count
        nodes += [node] * count
        texts += ["<br>".join(lines)] * count
    return targets(x, y, nodes, float(layout.boxes[0, 3]), text=texts, hovertemplate="%{text}<extra></extra>")
