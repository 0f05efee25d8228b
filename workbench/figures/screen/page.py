"""A whole Plotly figure: plots placed in rows, with their titles, keys and notes."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import plotly.graph_objects as go

from bertology.model.errors import BertologyError
from bertology.workbench.figures import arrangement, direction
from bertology.workbench.figures.colours import DARK, LIGHT, Palette
from bertology.workbench.figures.descriptions import (
    Arcs,
    Bars,
    ColouredText,
    Curves,
    Description,
    Grid,
    Heatmap,
    LayeredGraph,
    Lines,
    Scatter,
)
from bertology.workbench.figures.preparation import prepared
from bertology.workbench.figures.scales import ColourScale
from bertology.workbench.figures.screen import charts, graphs, heatmaps, words
from bertology.workbench.figures.screen.board import (
    BAR_HEIGHT,
    EM,
    FONT,
    LINE,
    WIDTH,
    Look,
    Plot,
    literal,
    targets,
    text_width,
    wrapped,
)
from bertology.workbench.figures.series import Pens
from bertology.workbench.figures.sizes import Size, divide, length

_PAGE = 450.0  # lengths are drawn as their share of a page this many points wide
_ROW = 150.0  # points of height that rows with shares have on average

_PAINTERS: dict[type, Callable[[Any, Look], Plot]] = {
    Heatmap: heatmaps.plot_heatmap,
    Lines: words.plot_lines,
    Arcs: words.plot_arcs,
    LayeredGraph: graphs.plot_graph,
    ColouredText: words.plot_text,
    Curves: charts.plot_curves,
    Bars: charts.plot_bars,
    Scatter: charts.plot_scatter,
    Grid: heatmaps.plot_mosaic,
}


def to_plotly(
    description: Description,
    *,
    dark: bool = False,
    clickable: bool = False,
    width: int = WIDTH,
) -> go.Figure:
    """An interactive Plotly figure, which sets its own height and takes the width that it is given.

    description: the figure, such as `result.describe()` gives.
    dark: use the colours for a dark background.
    clickable: lay unseen markers over heatmaps, since Streamlit reports clicks on markers only. Their `customdata` is
        [row, column] on a Heatmap, and the panel's index in a Grid. A cell, and a tile of a Grid with `row_labels`, is
        centred on x = column, y = row. The nodes of a LayeredGraph always have such markers, with their index in
        `nodes`. On Bars, a bar and its dots have [group, label].
    width: how many pixels to plan for, 200 or more. It decides where text wraps and when labels turn.

    >>> to_plotly(load_result("runs/results/demo-upos.json").describe(), dark=True)
    """
    description = prepared(description)
    if width < 200:
        raise BertologyError(f"A figure needs a width of 200 pixels or more, not {width}.")
    page = _Page(DARK if dark else LIGHT, width)
    look = Look(page.palette, Pens(description, page.palette), width, clickable=clickable)
    return page.finish(page.draw(description, description.title, 0.0, 6.0, look, key=True) + 6)


@dataclasses.dataclass(frozen=True)
class _Place:
    left: float
    right: float
    top: float
    align: str = "center"  # of a text


class _Page:
    """Collects everything in pixels; `finish` turns them into Plotly's shares."""

    def __init__(self, palette: Palette, width: float) -> None:
        self.palette, self._width = palette, width
        self._plots: list[tuple[Plot, _Place]] = []
        self._texts: list[tuple[list[str], _Place, dict[str, Any]]] = []
        self._bars: dict[int, tuple[ColourScale, _Place]] = {}  # by the number of the plot that carries it
        self._legends: dict[int, _Place] = {}
        self._listed_with: dict[int, int] = {}

    def draw(self, figure: Description, title: str, left: float, top: float, look: Look, *, key: bool) -> float:
        """Returns the bottom."""
        box, heading = _Place(left, left + look.width, top), wrapped(title, 0.9 * look.width)
        top += len(heading) * (LINE + 2) + 4 * bool(heading)
        note = ""
        if isinstance(figure, Grid):
            figure, note = arrangement.common_note(figure)
        if isinstance(figure, Grid) and not _is_overview(figure):
            bottom = self._draw_grid(figure, left, top, look)
        else:
            plot = _PAINTERS[type(figure)](figure, look)
            if look.height and not isinstance(figure, Arcs | ColouredText | LayeredGraph):  # as high as their words
                plot.height = max(look.height - (top - box.top) - plot.above - plot.below, 40.0)
            box = _Place(left + plot.left, left + look.width - plot.right, box.top)
            self._plots.append((plot, _Place(box.left, box.right, top + plot.above)))
            bottom, note = top + plot.above + plot.height + plot.below, f"{note} {plot.note}"
            if key:
                bottom = self._key(len(self._plots) - 1, plot.scale, dataclasses.replace(box, top=bottom))
        self._texts.append((heading, box, {"size": EM + 2, "color": self.palette.ink}))
        notes = wrapped(f"{figure.note} {note}".strip(), 0.9 * look.width)
        self._texts.append((notes, dataclasses.replace(box, top=bottom), {"size": EM - 1, "color": self.palette.quiet}))
        return bottom + len(notes) * LINE

    def _draw_entry(self, text: ColouredText, title: str, left: float, top: float, look: Look, *, key: bool) -> float:
        """One of a list of texts. Its title is small, and starts where its words do."""
        heading = wrapped(title, 0.9 * look.width)
        side = "right" if direction.reading(text.words).from_right else "left"
        bottom = self.draw(text, "", left, top + len(heading) * LINE - 4, look, key=key)
        place = dataclasses.replace(self._plots[-1][1], top=top, align=side)
        self._texts.append((heading, place, {"size": EM - 1, "color": self.palette.quiet}))
        return bottom - 4

    def _key(self, index: int, scale: ColourScale | None, place: _Place) -> float:
        if scale:
            self._bars[index] = scale, place
            return place.top + BAR_HEIGHT
        if not (names := self._plots[index][0].legend):
            return place.top
        self._legends[index] = place
        room = place.right - place.left
        in_one_row = sum(text_width(name) + 50 for name in names) <= room
        rows = 1 if in_one_row else math.ceil(len(names) / max(1, room // (text_width(*names) + 50)))
        return place.top + 21 * rows + 10

    def _draw_grid(self, grid: Grid, left: float, top: float, look: Look) -> float:
        panels, scale = arrangement.share(grid)
        titles, one_legend, first_plot = arrangement.titles(grid), arrangement.one_legend(panels), len(self._plots)
        wide = any(isinstance(p, Arcs | ColouredText | Grid) or len(getattr(p, "columns", ())) > 28 for p in panels)
        across = arrangement.column_count(grid, 1 if wide else 3 if len(panels) != 4 else 2)
        tallest = look.tallest * (0.75 if len(panels) > across else 1)
        widths = divide(grid.widths, max(_PAGE, _room(grid.widths, 60))) if grid.widths else [1.0] * across
        widths = [look.width * width / sum(widths) for width in widths]
        heights = [height * WIDTH / _PAGE for height in divide(grid.heights, _room(grid.heights, _ROW))]
        listed = all(isinstance(panel, ColouredText) for panel in panels)
        draw: Callable[..., float] = self._draw_entry if listed else self.draw
        gutter = 3 if listed else 12
        bottom, carrier = top - gutter, first_plot
        for index, panel in enumerate(panels):
            top = top if index % across else bottom + gutter
            shared = one_legend or (scale is not None and isinstance(panel, Heatmap | ColouredText))
            row, column = divmod(index, across)
            inner = Look(look.palette, look.pens, widths[column], tallest, height=heights[row] if heights else None)
            x = left + (sum(widths[:column]) if grid.widths else column * inner.width)
            bottom = max(bottom, draw(panel, titles[index], x, top, inner, key=not shared))
            carrier = len(self._plots) - 1 if shared else carrier
            if look.clickable and isinstance(panel, Heatmap):
                self._plots[-1][0].traces.append(_panel_targets(self._plots[-1][0], index, titles[index]))
        bottom += 6 * listed
        if one_legend:
            self._listed_with |= dict.fromkeys(range(first_plot, carrier), carrier)
        return self._key(carrier, scale, _Place(left, left + look.width, bottom)) if scale or one_legend else bottom

    def finish(self, height: float) -> go.Figure:
        # Labels at the page's edges go in margins, which keep their pixels in any window.
        left = min(place.left for _, place in self._plots)
        right = max(place.right for _, place in self._plots)

        def across(x: float) -> float:
            return min(max((x - left) / max(right - left, 1), 0.0), 1.0)

        def at(place: _Place) -> dict[str, Any]:
            sides = {"left": across(place.left), "right": across(place.right)}
            x = sides.get(place.align, sum(sides.values()) / 2)
            return {"x": x, "y": 1 - place.top / height, "xanchor": place.align, "yanchor": "top"}

        layout = _layout(self.palette, height, left, max(self._width - right, 0))
        traces = []
        for index, (plot, place) in enumerate(self._plots):
            n = str(index + 1) if index else ""
            x, y = f"x{n}", f"y{n}"
            down = [max(0.0, 1 - (place.top + plot.height) / height), 1 - place.top / height]
            common = _axis(self.palette) | ({"constrain": "domain"} if plot.square else {})
            layout[f"xaxis{n}"] = {**common, "anchor": y, "domain": [across(place.left), across(place.right)], **plot.x}
            layout[f"yaxis{n}"] = {**common, "anchor": x, "domain": down, **plot.y}
            if plot.square:
                layout[f"yaxis{n}"] |= {"scaleanchor": x, "constraintoward": "top"}
            layout["shapes"] += [{"xref": x, "yref": y, **shape} for shape in plot.shapes]
            layout["annotations"] += [{"xref": x, "yref": y, "showarrow": False, **a} for a in plot.annotations]
            if plot.scale:
                first = plot.traces[0] if plot.traces[0]["type"] == "heatmap" else plot.traces[0]["marker"]
                first["showscale"] = index in self._bars
                if index in self._bars:
                    scale, bar_place = self._bars[index]
                    first["colorbar"] = _colour_bar(scale, bar_place, self.palette) | at(bar_place)
            owner = self._listed_with.get(index, index)
            listing: dict[str, Any] = {} if index in self._legends else {"showlegend": False}
            if owner in self._legends:
                rank = list(self._legends).index(owner)
                listing["legend"] = name = f"legend{rank + 1 if rank else ''}"
                layout[name] = {"orientation": "h", "tracegroupgap": 0, "bgcolor": "rgba(0,0,0,0)"}
                layout[name] |= {"font": {"color": self.palette.ink}, **at(self._legends[owner])}
            traces += [{**trace, "xaxis": x, "yaxis": y, **listing} for trace in plot.traces]
        on_page = {"xref": "paper", "yref": "paper", "showarrow": False}
        for lines, place, font in self._texts:
            text = {"text": "<br>".join(lines), "font": font} | (
                {} if place.align == "center" else {"align": place.align}
            )
            layout["annotations"] += [{**on_page, **at(place), **text}] * bool(lines)
        return go.Figure(traces, layout)


def _room(sizes: Sequence[Size], share: float) -> float:
    return sum(length(size) or share for size in sizes)


def _is_overview(grid: Grid) -> bool:
    """On screen even a small table of maps is one mosaic, so that its tiles can be picked and marked alike."""
    if grid.widths or grid.heights:
        return False
    return arrangement.is_mosaic(grid) or bool(grid.row_labels and arrangement.like_maps(grid))


def _panel_targets(plot: Plot, index: int, title: str) -> dict[str, Any]:
    cells = plot.traces[0]
    cells |= {"hovertemplate": None, "hoverinfo": "skip"}
    columns, rows = (cells[axis][:: math.ceil(len(cells[axis]) / 12)] for axis in "xy")
    x, y = columns * len(rows), [row for row in rows for _ in columns]
    return targets(x, y, [index] * len(x), plot.height / len(rows), hovertemplate=f"{literal(title)}<extra></extra>")


def _layout(palette: Palette, height: float, left: float, right: float) -> dict[str, Any]:
    return {
        "template": "none", "height": max(round(height), 10), "paper_bgcolor": palette.paper, "showlegend": True,
        "plot_bgcolor": palette.paper, "font": {"family": FONT, "size": EM, "color": palette.ink},
        "margin": {"l": left, "r": right, "t": 0, "b": 0, "autoexpand": False}, "hovermode": "closest",
        "hoverlabel": {"bgcolor": palette.paper, "bordercolor": palette.quiet, "font": {"color": palette.ink}},
        "modebar": {"bgcolor": "rgba(0,0,0,0)", "color": palette.quiet, "activecolor": palette.ink},
        "shapes": [], "annotations": [],
    }  # fmt: skip


def _axis(palette: Palette) -> dict[str, Any]:
    colours = {"gridcolor": palette.rule, "linecolor": palette.rule, "tickcolor": palette.rule, "color": palette.ink}
    return {**colours, "zeroline": False, "automargin": True, "ticklabelstandoff": 3}


def _colour_bar(scale: ColourScale, place: _Place, palette: Palette) -> dict[str, Any]:
    # Plotly sets a title below the tick labels only if it would touch one, so a short title is widened with blanks.
    # The joiners, which have no width, keep it from trimming them.
    widened = scale.caption.center(24, "\N{FIGURE SPACE}")
    title = f"\N{WORD JOINER}{literal(widened)}\N{WORD JOINER}" if scale.caption else ""
    return {
        "orientation": "h", "lenmode": "pixels", "len": min(300, 0.9 * (place.right - place.left)), "thickness": 9,
        "outlinewidth": 0.5, "outlinecolor": palette.rule, "ypad": 4, "nticks": 5, "tickangle": 0,
        "tickfont": {"size": EM - 2}, "title": {"text": title, "side": "bottom", "font": {"size": EM}},
    }  # fmt: skip
