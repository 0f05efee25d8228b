"""Colour bars and legends."""

from collections.abc import Sequence
from typing import Any, Literal

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, LinearSegmentedColormap, Normalize
from matplotlib.legend import Legend

from bertology.workbench.figures.colours import LIGHT
from bertology.workbench.figures.paper.sheet import LEADING, Drawn, Sheet, set_formulas
from bertology.workbench.figures.scales import ColourScale, tick_labels, ticks

_THICKNESS = 5.0
_GAP = 6.0


def colour_map(scale: ColourScale, steps: int = 255) -> tuple[Colormap, Normalize]:
    """An odd number of steps gives zero the neutral colour."""
    colours = LinearSegmentedColormap.from_list("bertology", scale.ramp(LIGHT), steps)
    return colours.with_extremes(bad=LIGHT.blank), Normalize(scale.low, scale.high)


def side_bar_width(sheet: Sheet, scale: ColourScale) -> float:
    labels = tick_labels(ticks((scale.low, scale.high), 6))
    return _GAP + _THICKNESS + 4.5 + sheet.widest(labels, sheet.small) + (3 + LEADING * sheet.size) * bool(scale.title)


def fits_beside(sheet: Sheet, scale: ColourScale, height: float) -> bool:
    return max(sheet.measure(scale.title, sheet.size), 7 * sheet.small) <= height


def side_bar(sheet: Sheet, scale: ColourScale, left: float, top: float, height: float) -> None:
    length = min(height, 150.0)
    _bar(sheet, sheet.axes(left + _GAP, top + (height - length) / 2, _THICKNESS, length), scale, "vertical", 6)
    title_left = left + side_bar_width(sheet, scale) - LEADING * sheet.size
    sheet.upright([scale.title], title_left, top, top + height, sheet.size)


def bottom_bar(sheet: Sheet, scale: ColourScale, over: Drawn, within: Drawn) -> float:
    """A bar under `over`, with its title beside it if there is room. Returns the new bottom."""
    room, top = within.right - within.left, over.bottom + 5
    length = min(110.0, room - 4 * sheet.small)
    label_width = sheet.widest(tick_labels(ticks((scale.low, scale.high), 5)), sheet.small)
    title_width = sheet.measure(scale.title, sheet.size) + label_width / 2 + 4 if scale.title else 0.0
    beside = title_width + length + label_width / 2 <= room
    lead = title_width if beside else 0.0
    left = (over.left + over.right - length + lead) / 2
    left = min(max(left, within.left + max(lead, label_width / 2)), within.right - length - label_width / 2)
    most = max(2, min(5, int(length / (label_width + 5))))
    _bar(sheet, sheet.axes(left, top, length, _THICKNESS), scale, "horizontal", most)
    bottom = top + _THICKNESS + 4 + sheet.small * 1.1
    if beside:
        sheet.text(left - label_width / 2 - 4, top + _THICKNESS / 2, scale.title, sheet.size, "right")
        return bottom
    title = sheet.wrap(scale.title, room, sheet.size)
    return sheet.lines(title, Drawn(left, left + length, bottom), bottom, within, sheet.size)


def bar_beside(sheet: Sheet, scale: ColourScale, host: Axes) -> None:
    """A bar that takes its room from the user's axes."""
    axes = _bar(sheet, host, scale, "vertical", 6)
    sheet.label(axes, "", scale.title)
    set_formulas(axes)


def _bar(sheet: Sheet, axes: Axes, scale: ColourScale, direction: Literal["vertical", "horizontal"], most: int) -> Axes:
    colours, norm = colour_map(scale, 63)
    extend = ("neither", "min", "max", "both")[scale.below + 2 * scale.above]
    place: dict[str, Any] = {"ax" if axes is sheet.host else "cax": axes}
    bar = axes.figure.colorbar(ScalarMappable(norm, colours), orientation=direction, extend=extend, **place)
    axes = bar.ax
    values = ticks((scale.low, scale.high), most)
    bar.set_ticks(values, labels=tick_labels(values), size=sheet.small)
    axes.set_label("colour bar")
    axes.spines["outline"].set_linewidth(0.4)
    if bar.solids is not None:
        bar.solids.set(rasterized=False, edgecolor="face", linewidth=0.6)
    return axes


def legend(sheet: Sheet, entries: Sequence[tuple[Artist, str]], over: Drawn, within: Drawn) -> float:
    """A legend under `over`, in as few rows as fit. Returns the new bottom."""
    if not entries:
        return over.bottom
    room, size = within.right - within.left, sheet.small
    handles = [handle for handle, _ in entries]
    labels = ["\n".join(sheet.wrap(label, room - 3.5 * size, size)) for _, label in entries]
    if sheet.host:
        theirs = [handle for handle, _ in sheet.entries], [label for _, label in sheet.entries]
        box = sheet.host.legend([*theirs[0], *handles], [*theirs[1], *labels], fontsize=size)
        for text in box.get_texts()[: len(sheet.entries)]:
            text.set_parse_math(True)
        return over.bottom
    for columns in sorted({-(-len(entries) // rows) for rows in range(1, len(entries) + 1)}, reverse=True):
        box = Legend(
            sheet.figure, handles, labels, ncols=columns, loc="upper center", fontsize=size, borderpad=0,
            borderaxespad=0, handlelength=2.4, handletextpad=0.5, columnspacing=1.3, labelspacing=0.25,
        )  # fmt: skip
        set_formulas(box)
        width, height = (pixels * 72 / sheet.figure.dpi for pixels in box.get_window_extent().size)
        if width <= room:
            break
    centre = min(max((over.left + over.right) / 2, within.left + width / 2), within.right - width / 2)
    box.set_bbox_to_anchor((centre, over.bottom + 3), sheet.page)
    sheet.figure.legends.append(box)
    return float(over.bottom + 4 + height)
