"""From numbers to colours, line strengths and axis ticks, in the same way for screen and paper."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bertology.model.errors import BertologyError
from bertology.workbench.figures.colours import LIGHT, Palette, blend, colour_name, ink_on
from bertology.workbench.figures.descriptions import (
    Arcs,
    Array,
    Bars,
    ColouredText,
    Curves,
    Heatmap,
    LayeredGraph,
    Lines,
    Series,
)
from bertology.workbench.figures.text import number

Extent = tuple[float, float]


def span(arrays: Iterable[Array | None]) -> Extent:
    """The least and greatest finite values, or (0, 0) if there are none."""
    ends: list[float] = []
    for array in arrays:
        if array is not None and (values := np.asarray(array)).size:
            if not (np.isfinite(low := values.min()) and np.isfinite(high := values.max())):
                if not (values := values[np.isfinite(values)]).size:
                    continue
                low, high = values.min(), values.max()
            ends += [float(low), float(high)]
    return min(ends, default=0.0), max(ends, default=0.0)


@dataclass(frozen=True)
class ColourScale:
    """A colour scale. `below` and `above` say that some values lie beyond its ends."""

    low: float
    high: float
    signed: bool
    title: str
    below: bool = False
    above: bool = False
    colours: tuple[str, ...] = ()  # the user's own

    @property
    def caption(self) -> str:
        """The title of a colour bar that has no arrows."""
        return self.title + " (values beyond the ends are clipped)" * (self.below or self.above)

    def finite(self, values: Array) -> Array:
        """With infinities at the ends of the scale, since the renderers would leave them blank."""
        return np.asarray(np.nan_to_num(values, nan=np.nan, posinf=self.high, neginf=self.low))

    def ramp(self, palette: Palette) -> tuple[str, ...]:
        return self.colours or palette.ramp(self.signed)

    def colour(self, value: float, palette: Palette) -> str:
        if math.isnan(value):
            return palette.blank
        return blend(self.ramp(palette), (value - self.low) / (self.high - self.low))


def colour_scale(panels: Sequence[Heatmap | ColouredText]) -> ColourScale:
    """One scale for panels that measure one thing. A signed one is centred on zero, whatever limits were asked for."""
    wanted = [panel.limits or span([panel.values]) for panel in panels]
    low, high = min(ends[0] for ends in wanted), max(ends[1] for ends in wanted)
    if signed := any(panel.signed for panel in panels):
        high = max(abs(low), abs(high)) or 1.0
        low = -high
    elif low == high:
        low, high = (min(low, 0.0), max(high, 0.0)) if low else (0.0, 1.0)
    elif not all(panel.limits for panel in panels):  # a share that nearly spans 0 to 1 gets those ends
        low, high = 0.0 if 0 < low < high / 2 else low, 1.0 if low < 0.5 and 0.9 < high < 1 else high
    slack = (high - low) * 1e-4  # float32 rounding is not worth an arrow on the colour bar
    below = any(np.less(panel.values, low - slack).any() for panel in panels)
    above = any(np.greater(panel.values, high + slack).any() for panel in panels)
    return ColourScale(low, high, signed, panels[0].value_title, below, above, panels[0].colours)


def weights_of(figure: Lines | Arcs | LayeredGraph) -> Array:
    """Those that its `peak` scales."""
    if isinstance(figure, Lines):
        return np.asarray(figure.weights)
    return np.array([link.weight for link in (figure.above if isinstance(figure, Arcs) else figure.links)])


def peak_of(figure: Lines | Arcs | LayeredGraph) -> float:
    return figure.peak or full_strength(weights_of(figure))


def has_negative(weights: Array) -> bool:
    return bool(np.less(weights, 0).any())


def full_strength(weights: Array) -> float:
    """The weight drawn at full strength: 1 for ordinary attention, else the largest, so that weak maps still show."""
    largest = max(map(abs, span([weights])))
    return 1.0 if largest == 0 or 0.5 <= largest <= 1.0001 else largest


def strength_note(weights: Array, peak: float, colours: Sequence[str]) -> str:
    """What stands in for a colour bar where lines are as strong as their weight."""
    notes = [f"Full strength is {peak:.2g}."] if peak != 1 else []
    if has_negative(weights):
        palette = LIGHT.with_links(colours)
        positive, negative = colour_name(palette.accent), colour_name(palette.link)
        if positive == negative:
            raise BertologyError(f"Negative and positive lines would both be {positive}. Give two different colours.")
        notes.append(f"{positive.capitalize()} is positive, {negative} negative.")
    return " ".join(notes)


def value_span(figure: Curves | Bars) -> Extent:
    """The range that the value axis has to show. Bars start from zero."""
    if figure.limits:
        return figure.limits
    if isinstance(figure, Bars):
        return span([figure.values, figure.low, figure.high, figure.dots, np.zeros(1)])
    arrays = [np.asarray(a) for series in figure.series for a in (series.y, series.low, series.high) if a is not None]
    return span(array[array > 0] for array in arrays) if figure.y_scale == "log" else span(arrays)


def value_ends(figure: Curves | Bars, share: float) -> Extent:
    """The ends of the value axis: the user's own, or the span with a margin."""
    log = isinstance(figure, Curves) and figure.y_scale == "log"
    return value_span(figure) if figure.fixed else padded(value_span(figure), share, log=log)


def log_x_ends(figure: Curves, xs: Array) -> tuple[Extent, bool]:
    """The ends of a log axis, and whether step 0 has a place before them."""
    first, last = padded(span([xs[xs > 0]]), 0.04, log=True)
    if figure.x_limits is None:
        return (first, last), bool(np.any(xs == 0))
    low, high = figure.x_limits
    return (low or min(first, high / 10), high), low == 0


def bands(series: Series, x: Array) -> list[tuple[Array, Array, Array]]:
    """x, low and high along each run of points that have an interval. A run of one is drawn as a whisker."""
    if series.low is None or series.high is None:
        return []
    low, high = np.asarray(series.low), np.asarray(series.high)
    known = np.flatnonzero(np.isfinite(low) & np.isfinite(high))
    runs = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1)
    return [(np.asarray(x)[run], low[run], high[run]) for run in runs if len(run)]


def bar_dots(figure: Bars, group: int) -> tuple[Array, Array, Array]:
    """Of each dot in a group: the number of its label, how far off its bar's middle it is in bar widths, its value."""
    dots = np.asarray(figure.dots, dtype=float)[group]
    known = np.isfinite(dots)
    labels, _ = np.nonzero(known)
    counts = known.sum(axis=1)[labels]
    step = np.minimum(0.6 / np.maximum(counts - 1, 1), 0.3)  # side by side in their order, so equal values all show
    return labels, (known.cumsum(axis=1)[known] - (counts + 1) / 2) * step, dots[known]


def cell_marks(figure: Heatmap, shown: Array, scale: ColourScale, palette: Palette) -> tuple[Array, Array, list[str]]:
    """Where marks lie, as shares of the map's width and height, and inks that stand out on the cells `shown`."""
    down, across = np.shape(figure.values)
    rows, columns = np.nonzero(np.asarray(figure.marks))
    under = shown[rows * shown.shape[0] // down, columns * shown.shape[1] // across]
    return (columns + 0.5) / across, (rows + 0.5) / down, [ink_on(scale.colour(float(v), palette)) for v in under]


def padded(ends: Extent, share: float, *, log: bool = False) -> Extent:
    low, high = ends
    if log:
        low, high = padded((math.log10(low or 1), math.log10(high or 1)), share)
        return 10**low, 10**high
    margin = (high - low) * share if high - low > abs(high) * 1e-9 else abs(high) * 0.05 or 0.5
    return low - margin, high + margin


def ticks(ends: Extent, most: int, *, whole: bool = False) -> list[float]:
    """At most `most` round values between the ends."""
    low, high = ends
    power = 10.0 ** math.floor(math.log10((high - low) / max(most, 1)))
    power = max(power, 1.0) if whole else power
    for step in (power * factor for factor in (1, 2, 5, 10, 20, 50)):
        multiples = range(math.ceil(low / step - 1e-6), math.floor(high / step + 1e-6) + 1)
        if len(multiples) <= max(most, 1):
            break
    return [float(f"{multiple * step:.12g}") for multiple in multiples]


def log_ticks(ends: Extent, most: int) -> list[float]:
    low, high = ends
    if high / low < 8:
        return ticks(ends, min(most, 5))
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for factors in ((1, 2, 5), (1, 3), (1,)):
        found = [
            value for power in powers for factor in factors if low <= (value := float(f"{factor}e{power}")) <= high
        ]
        if len(found) <= most:
            return found
    return found[:: math.ceil(len(found) / max(most, 1))]


def tick_labels(values: Sequence[float], *, log: bool = False) -> list[str]:
    """As few digits as tell the values apart; thousands and millions as k and M."""
    if log:
        return [tick_labels([value])[0] for value in values]
    largest = max(map(abs, values), default=0.0)
    if 0 < largest < 1e-3 or largest >= 1e12:
        return [number(value, ".3g") if value else "0" for value in values]
    unit, suffix = next(((u, s) for u, s, start in _UNITS if largest >= start), (1.0, ""))
    scaled = [value / unit for value in values]
    digits = next((d for d in range(9) if all(abs(round(v, d) - v) <= abs(v) * 1e-10 for v in scaled)), 3)
    return [number(value, f".{digits}f") + suffix if value or not suffix else "0" for value in scaled]


_UNITS = ((1e9, "B", 1e9), (1e6, "M", 1e6), (1e3, "k", 1e4))
