"""A page of fixed width that grows downwards. Lengths are in points, from the top left corner.

Figures are laid out by measuring their text, not by matplotlib's layout engines, which can neither keep a width exact
and cells square at once nor tell when labels do not fit.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, BboxTransformTo, ScaledTranslation

from bertology.workbench.figures.colours import LIGHT
from bertology.workbench.figures.paper.settings import PaperFigure
from bertology.workbench.figures.series import Pens
from bertology.workbench.figures.text import clusters, visible

MARGIN = 1.5
LEADING = 1.22
TALLEST_PLOT = 540.0  # leaves room for labels and a caption on a page 9 inches tall


class TooNarrow(Exception):
    """Raised while trying a width that may still be given up for a wider one."""


@dataclass(frozen=True)
class Drawn:
    """Where a plot came to lie: its sides without its labels, and the bottom of everything."""

    left: float
    right: float
    bottom: float


class Sheet:
    def __init__(self, width: float, size: float, pens: Pens, *, stretch: float = 1.0, can_widen: bool = False) -> None:
        self.width, self.size, self.small = width, size, size - 1
        self.pens = pens
        self.stretch = stretch  # scales the height of plots, to meet a height that was asked for
        self.figure = PaperFigure(figsize=(width / 72, 1), dpi=144)
        FigureCanvasAgg(self.figure)
        self.page = (
            Affine2D().scale(1 / 72, -1 / 72)
            + self.figure.dpi_scale_trans
            + ScaledTranslation(0, 1, BboxTransformTo(self.figure.bbox))
        )
        self.notes: list[str] = []  # printed under the figure
        self.notices: list[str] = []  # for the author
        self._can_widen = can_widen
        self._boxes: list[tuple[Axes, float, float, float, float]] = []
        self._widths: dict[str, float] = {}

    def measure(self, text: str, size: float) -> float:
        if text not in self._widths:
            font = FontProperties(size=10)
            self._widths[text] = text_to_path.get_text_width_height_descent(visible(text), font, False)[0] / 10
        return self._widths[text] * size

    def widest(self, texts: Sequence[str], size: float) -> float:
        return max((self.measure(text, size) for text in texts), default=0.0)

    def text(self, x: float, y: float, text: str, size: float, align: str = "center", **look: Any) -> None:
        """One line, whose middle passes through (x, y). It may have `rotation=90`."""
        if text:
            drop = 0.27 * size  # from the middle of a line to its baseline
            x, y = (x + drop, y) if look.get("rotation") else (x, y + drop)
            look |= {"size": size, "ha": align, "va": "baseline", "rotation_mode": "anchor", "transform": self.page}
            self.figure.text(x, y, visible(text), **look)

    def wrap(self, text: str, width: float, size: float) -> list[str]:
        """Break at spaces, and inside a word only if it is wider than a line."""
        lines: list[str] = []
        for word in visible(text).split(" ") if text else ():
            if lines and self.measure(f"{lines[-1]} {word}", size) <= width:
                lines[-1] += f" {word}"
                continue
            while (fitting := self._fitting(word, width, size)) < len(word):
                lines.append(word[:fitting])
                word = word[fitting:]
            lines.append(word)
        return lines

    def _fitting(self, text: str, width: float, size: float) -> int:
        if self.measure(text, size) <= width:
            return len(text)
        ends = list(itertools.accumulate(map(len, clusters(text))))
        return next(
            end
            for end, longer in itertools.pairwise([*ends, 0])
            if not longer or self.measure(text[:longer], size) > width
        )

    def lines(self, lines: Sequence[str], over: Drawn, top: float, within: Drawn, size: float, **look: Any) -> float:
        """Centre lines on a plot, as nearly as the sides of `within` allow. Returns their bottom."""
        half = self.widest(lines, size) / 2
        centre = min(max((over.left + over.right) / 2, within.left + half), within.right - half)
        for index, line in enumerate(lines):
            self.text(centre, top + (index + 0.5) * LEADING * size, line, size, **look)
        return top + len(lines) * LEADING * size

    def upright(self, lines: Sequence[str], left: float, top: float, bottom: float, size: float) -> None:
        """An axis title that reads upwards."""
        middle = max((top + bottom) / 2, MARGIN + self.widest(lines, size) / 2)
        for index, line in enumerate(lines):
            self.text(left + (index + 0.5) * LEADING * size, middle, line, size, rotation=90)

    def shorten(self, labels: Sequence[str], width: float, size: float) -> list[str]:
        """The labels, with an ellipsis and a notice for any that is wider than `width`."""
        shown = [visible(label) for label in labels]
        for index, label in enumerate(shown):
            if self.measure(label, size) > width:
                shown[index] = label[: self._fitting(label, width - size, size)] + "…"
                self.crowded(f"The label {label!r} is too long for this width and was shortened. Use a wider page.")
        return shown

    def thin(self, count: int, pitch: float, what: str = "labels", *, advice: str = "a wider page (--width)") -> int:
        """Every how many labels one can be printed, one line high and `pitch` apart. More than 1 is announced."""
        every = math.ceil(self.small / pitch - 1e-6) if count > 1 else 1
        if every > 1:
            fitting = math.floor(count * pitch / self.small)
            self.crowded(
                f"{count} {what} do not fit in {self.small:g} pt type at this size, which holds about {fitting}, so "
                f"one in {every} is printed. Choose a token range (--tokens 0:{fitting}) or {advice}."
            )
            self.notes.append(f"One label in {every} is printed.")
        return every

    def prefer_wider(self) -> None:
        if self._can_widen:
            raise TooNarrow

    def crowded(self, notice: str) -> None:
        self.prefer_wider()
        self.notices.append(notice)

    def add(self, artist: Artist) -> None:
        artist.set_transform(self.page)
        self.figure.add_artist(artist)

    def axes(self, left: float, top: float, width: float, height: float) -> Axes:
        axes = self.figure.add_axes((0, 0, 1, 1))
        axes.tick_params(labelsize=self.small)
        self._boxes.append((axes, left, top, width, height))
        return axes

    def finish(self, height: float) -> PaperFigure:
        self.figure.set_size_inches(self.width / 72, height / 72)
        self.figure.set_facecolor(LIGHT.paper)
        for axes, left, top, across, down in self._boxes:
            axes.set_position((left / self.width, 1 - (top + down) / height, across / self.width, down / height))
        return self.figure
