"""What the user's axes, and those that share an axis with them, hold before a figure is drawn into them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex
from matplotlib.ticker import FuncFormatter

from bertology.workbench.figures.scales import Extent, span, tick_labels


@dataclass(frozen=True)
class Occupied:
    """One axis that has data on it."""

    name: str
    axis: Axis
    view: Extent
    data: Extent  # as far as it is in view
    labels: dict[float, str]

    def harm(self) -> list[str]:
        """Notices, once the new figure is drawn."""
        low, high = sorted(map(float, self.axis.get_view_interval()))
        slack, labels = (high - low) * 1e-6, _labels(self.axis)
        cut = self.data[0] < low - slack or self.data[1] > high + slack
        cut |= self.axis.get_scale() == "log" and self.data[0] <= 0
        relabelled = any(not labels or labels.get(place, old) != old for place, old in self.labels.items())
        faults = ["cuts off some of it"] * cut + ["has other labels, which are wrong for it"] * relabelled
        return [f"Something else was drawn on this {self.name} axis, which now {fault}." for fault in faults]


def occupied(axes: Axes) -> list[Occupied]:
    found = []
    for name, axis, shared in ("x", axes.xaxis, axes.get_shared_x_axes()), ("y", axes.yaxis, axes.get_shared_y_axes()):
        ranges = (getattr(one.dataLim, f"interval{name}") for one in shared.get_siblings(axes) if one.has_data())
        if used := [ends for ends in ranges if np.isfinite(ends).all()]:
            view = span([np.array(axis.get_view_interval())])
            data = span(np.clip(ends, *view) for ends in used)
            found.append(Occupied(name, axis, view, data, _labels(axis)))
    return found


def _labels(axis: Axis) -> dict[float, str]:
    """The names along an axis, by their place. An axis of numbers has none."""
    if not isinstance(formatter := axis.get_major_formatter(), FuncFormatter):
        return {}
    places = np.asarray(axis.get_majorticklocs()).tolist()
    texts = formatter.format_ticks(places)
    is_numeric = texts in (tick_labels(places), tick_labels(places, log=True))
    return {} if is_numeric else dict(zip(places, texts, strict=True))


def legend_of(axes: Axes) -> list[tuple[Artist, str]]:
    """The entries that a new legend must keep, with their labels as matplotlib would parse them."""
    if (legend := axes.get_legend()) is None:
        return list(zip(*axes.get_legend_handles_labels(), strict=True))
    labels = (one.get_text() if one.get_parse_math() else one.get_text().replace("$", r"\$") for one in legend.texts)
    return [(handle, label) for handle, label in zip(legend.legend_handles, labels, strict=False) if handle]


def colours_in(several: Iterable[Axes]) -> list[str]:
    return [to_hex(line.get_color()) for axes in several for line in axes.lines]
