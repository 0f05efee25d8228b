"""matplotlib's settings are global, so they are ours only inside `settings`, under a lock."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import matplotlib
import matplotlib.style
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_pdf import FigureCanvasPdf
from matplotlib.figure import Figure

from bertology.model.storage import expand_home
from bertology.workbench.figures.colours import LIGHT
from bertology.workbench.figures.lock import LOCK
from bertology.workbench.figures.paper.fonts import Fonts
from bertology.workbench.figures.paper.pdf import ShapingRenderer

MATHS_FONTS = {"serif": "stix", "sans": "dejavusans"}

_OURS: dict[str, Any] = {
    "pdf.fonttype": 42, "ps.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "bertology",
    "text.parse_math": False, "text.hinting": "no_hinting", "image.composite_image": False,
    "axes.linewidth": 0.5, "axes.axisbelow": True, "grid.color": LIGHT.rule, "grid.linewidth": 0.4,
    "hatch.linewidth": 0.4, "path.snap": False, "legend.frameon": False,
    **dict.fromkeys(("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), LIGHT.ink),
    **{f"{axis}tick.major.{name}": value for axis in "xy" for name, value in (("size", 2), ("width", 0.5), ("pad", 2))},
}  # fmt: skip


@contextmanager
def settings(fonts: Fonts, size: float) -> Iterator[None]:
    ours = {**_OURS, "font.family": list(fonts.files), "font.size": size, "mathtext.fontset": MATHS_FONTS[fonts.face]}
    with LOCK, matplotlib.style.context(["default", ours]):
        if not fonts.missing:
            yield
            return
        with warnings.catch_warnings():  # one notice has named them all
            warnings.filterwarnings("ignore", message="Glyph .* missing from")
            yield


class PaperFigure(Figure):
    """A figure whose `savefig` keeps the page size and embeds TrueType fonts, whatever the user's settings are."""

    fonts: Fonts
    font_size: float

    def savefig(self, fname: Any, **options: Any) -> None:
        with settings(self.fonts, self.font_size):
            super().savefig(expand_home(fname) if isinstance(fname, str | os.PathLike) else fname, **options)

    def draw(self, renderer: RendererBase) -> None:
        if isinstance(self.canvas, FigureCanvasPdf):
            renderer = cast(RendererBase, ShapingRenderer(renderer))
        with settings(self.fonts, self.font_size):
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png", dpi=150)
        return buffer.getvalue()
