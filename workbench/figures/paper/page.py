"""A whole figure on its sheet: titles, panels, notes, and the search for its width and height."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

from bertology.model.errors import BertologyError, notify
from bertology.workbench.figures import arrangement
from bertology.workbench.figures.checks import check
from bertology.workbench.figures.colours import LIGHT
from bertology.workbench.figures.descriptions import (
    Arcs,
    Bars,
    ColouredText,
    Curves,
    Description,
    Grid,
    Heatmap,
    Lines,
    Scatter,
)
from bertology.workbench.figures.paper import charts, heatmaps, keys, words
from bertology.workbench.figures.paper.fonts import choose_fonts, clusters_of
from bertology.workbench.figures.paper.mosaic import draw_mosaic
from bertology.workbench.figures.paper.settings import LOCK, PaperFigure, settings
from bertology.workbench.figures.paper.sheet import LEADING, MARGIN, TALLEST_PLOT, Drawn, Sheet, TooNarrow
from bertology.workbench.figures.series import Pens
from bertology.workbench.figures.style import Style, points
from bertology.workbench.figures.text import name_characters

_PAGE_HEIGHT = 700.0  # of ACL's text block, the tallest of the named pages
_GUTTER = 9.0


def to_matplotlib(description: Description, style: Style | None = None) -> PaperFigure:
    """The paper figure at its printed size. It belongs to no pyplot window, and no global setting is left changed."""
    style = style or Style()
    check(description)
    description = style.applied_to(description)
    with LOCK:
        fonts = choose_fonts(clusters_of(description) | set("−×…"), style.font)
        with settings(fonts, style.font_size):
            try:
                sheet, height = _fit(description, style, style.width or "acl-column", can_widen=style.width is None)
            except TooNarrow:
                sheet, height = _fit(description, style, "acl-text", can_widen=False)
            figure = sheet.finish(height)
    figure.fonts, figure.font_size = fonts, style.font_size
    if fonts.missing:
        notify(
            f"No installed font has outlines for {name_characters(fonts.missing)}, so the figure shows boxes there. "
            "Install a font that has them, such as one of the Noto family, or save an .html file, which is set in the "
            "fonts of whoever opens it."
        )
    if height > _PAGE_HEIGHT and not style.height:
        notify(f"The figure is {height / points('1in') * 2.54:.0f} cm tall, more than a page holds. Show less in it.")
    for notice in dict.fromkeys(sheet.notices):
        notify(notice)
    return figure


def _fit(description: Description, style: Style, width: str, *, can_widen: bool) -> tuple[Sheet, float]:
    def attempt(stretch: float) -> tuple[Sheet, float]:
        sheet = Sheet(points(width), style.font_size, Pens(description, LIGHT), stretch=stretch, can_widen=can_widen)
        page = Drawn(MARGIN, sheet.width - MARGIN, MARGIN)
        plot = _titled(sheet, dataclasses.replace(description, note=""), description.title, page, key=True)
        return sheet, _note(sheet, [description.note, *sheet.notes], plot, page) + MARGIN

    sheet, height = attempt(1.0)
    if style.height is None:
        return sheet, height
    # The height is close to linear in the stretch, so a few secant steps reach it.
    target = points(style.height, "height")
    tried = [(1.0, height)]
    best = (sheet, height) if height <= target else None
    stretch = (target - 0.25) / height
    for _ in range(5):
        sheet, height = attempt(stretch)
        if height <= target and (best is None or height > best[1]):
            best = sheet, height
        before, its_height = tried[-1]
        if 0 <= target - height < 1 or math.isclose(height, its_height):
            break
        tried.append((stretch, height))
        stretch = max(0.1, stretch + (target - 0.25 - height) * (stretch - before) / (height - its_height))
    if best is None:
        raise BertologyError(f"The figure does not fit in a height of {style.height}. Give it more, or leave it out.")
    return best[0], target


def _note(sheet: Sheet, notes: list[str], plot: Drawn, box: Drawn) -> float:
    notes = [note for note in dict.fromkeys(notes) if note]
    text = " ".join(note if note.endswith(".") or len(notes) == 1 else f"{note}." for note in notes)
    lines = sheet.wrap(text, box.right - box.left, sheet.small)
    return sheet.lines(lines, plot, plot.bottom + 2 * bool(lines), box, sheet.small, color=LIGHT.quiet)


def _titled(
    sheet: Sheet, figure: Description, title: str, box: Drawn, *, key: bool, title_lines: int = 0, apart: bool = False
) -> Drawn:
    """Draw under `box.bottom`. `title_lines` reserves room, so that the plots of a row start at one height.

    With `apart`, what the painter notes goes under this plot and not under the whole figure.
    """
    earlier = len(sheet.notes)
    lines = sheet.wrap(title, box.right - box.left, sheet.size)
    reserved = max(title_lines, len(lines))
    top = box.bottom + reserved * LEADING * sheet.size
    plot = _PAINTERS[type(figure)](sheet, figure, Drawn(box.left, box.right, top + bool(reserved)), key)
    sheet.lines(lines, plot, top - len(lines) * LEADING * sheet.size, box, sheet.size)
    notes = [figure.note]
    if apart:
        notes += sheet.notes[earlier:]
        del sheet.notes[earlier:]
    return Drawn(plot.left, plot.right, _note(sheet, notes, plot, box))


def _draw_grid(sheet: Sheet, grid: Grid, box: Drawn, key: bool) -> Drawn:
    grid, note = arrangement.common_note(grid)
    sheet.notes.append(note)
    width, titles = box.right - box.left, arrangement.titles(grid)
    if arrangement.is_mosaic(grid):
        return draw_mosaic(sheet, grid, box)
    if len(grid.panels) > 2 and not all(isinstance(panel, ColouredText) for panel in grid.panels):
        sheet.prefer_wider()
    if grid.shared_scale and (maps := arrangement.like_maps(grid)):
        across = arrangement.column_count(grid, heatmaps.maps_across(sheet, maps[0], width))
        if len(maps) > 2 and math.ceil(len(maps) / across) * len(maps[0].rows) * sheet.small > TALLEST_PLOT:
            sheet.crowded(
                f"{len(maps)} maps of {len(maps[0].rows)} rows do not fit on a page with their labels, which are left "
                "out. Choose fewer maps, a token range (--tokens) or a wider page (--width)."
            )
            return draw_mosaic(sheet, grid, box)
        return heatmaps.draw_heatmaps(sheet, maps, titles, across, box)
    panels, scale = arrangement.share(grid)
    across = arrangement.column_count(grid, int((width + _GUTTER) // (_least_width(sheet, grid) + _GUTTER)))
    panel_width = (width + _GUTTER) / across - _GUTTER
    if panel_width < 95:
        sheet.prefer_wider()
    if panel_width < 45:
        raise BertologyError(f"{across} panels do not fit side by side at this width. Use fewer columns.")
    one_legend = arrangement.one_legend(panels)
    apart = not arrangement.one_scale(grid)  # a line's full strength then differs from panel to panel
    bottom = box.bottom - 0.7 * _GUTTER
    for first in range(0, len(panels), across):
        top, row = bottom + 0.7 * _GUTTER, range(first, min(first + across, len(panels)))
        title_lines = max(len(sheet.wrap(titles[index], panel_width, sheet.size)) for index in row)
        for index in row:
            left = box.left + (index - first) * (panel_width + _GUTTER)
            own_key = not (one_legend or (scale and isinstance(panels[index], Heatmap | ColouredText)))
            cell = Drawn(left, left + panel_width, top)
            plot = _titled(sheet, panels[index], titles[index], cell, key=own_key, title_lines=title_lines, apart=apart)
            bottom = max(bottom, plot.bottom)
    whole = Drawn(box.left, box.right, bottom)
    if scale:
        bottom = keys.bottom_bar(sheet, scale, whole, box)
    elif one_legend:
        bottom = keys.legend(sheet, charts.legend_entries(sheet, panels[0]), whole, box)
    return Drawn(box.left, box.right, bottom)


def _least_width(sheet: Sheet, figure: Description) -> float:
    """How narrow a panel may be made when the number of columns is ours to choose."""
    match figure:
        case Grid():
            return max(math.inf if isinstance(p, Grid) else _least_width(sheet, p) for p in figure.panels)
        case Heatmap():
            return max(len(figure.columns) * sheet.small, 55) + sheet.widest(figure.rows, sheet.small) + 20
        case Lines():
            return sheet.widest(figure.left, sheet.small) + sheet.widest(figure.right, sheet.small) + 50
        case Arcs() | ColouredText():
            return math.inf
    return 16 * sheet.size


_PAINTERS: dict[type, Callable[[Sheet, Any, Drawn, bool], Drawn]] = {
    Heatmap: heatmaps.draw_heatmap,
    Lines: words.draw_lines,
    Arcs: words.draw_arcs,
    ColouredText: words.draw_text,
    Curves: charts.draw_curves,
    Bars: charts.draw_bars,
    Scatter: charts.draw_scatter,
    Grid: _draw_grid,
}
