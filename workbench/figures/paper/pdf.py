"""Shaped text in a PDF.

matplotlib shapes a label rightly, but its PDF writer loses the glyphs' offsets, so that marks drift and letters collide
in scripts such as Tamil and Persian. Such a label is drawn as outlines, under unseen text that can be selected.
"""

import unicodedata
from typing import Any

from matplotlib.backend_bases import GraphicsContextBase
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D


def outlines(text: str, font: FontProperties) -> Path:
    return TextPath((0, 0), text.replace("$", r"\$"), prop=font)  # TextPath always looks for mathematics


def _is_shaped(text: str) -> bool:
    return any(
        unicodedata.category(character) in ("Mn", "Mc", "Me", "Cf")
        or unicodedata.bidirectional(character) in ("R", "AL")
        for character in text
    )


class ShapingRenderer:
    """Stands in for matplotlib's PDF renderer."""

    def __init__(self, renderer: Any) -> None:
        self._renderer = renderer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._renderer, name)

    def draw_text(
        self, gc: GraphicsContextBase, x: float, y: float, s: str, prop: FontProperties, angle: float, **rest: Any
    ) -> None:
        if rest.get("ismath") or not _is_shaped(s):
            self._renderer.draw_text(gc, x, y, s, prop, angle, **rest)
            return
        gc.set_linewidth(0)
        self._renderer.draw_path(gc, outlines(s, prop), Affine2D().rotate_deg(angle).translate(x, y), gc.get_rgb())
        self._renderer.file.write(b"3 Tr\n")  # the text mode that paints nothing
        self._renderer.draw_text(gc, x, y, s, prop, angle, **rest)
        self._renderer.file.write(b"0 Tr\n")
