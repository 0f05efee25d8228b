"""The colours of every renderer: ColorBrewer's Blues and RdBu for scales, Okabe and Ito's set for categories."""

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True, kw_only=True)
class Palette:
    paper: str
    ink: str
    quiet: str  # notes
    rule: str  # grid lines and frames
    blank: str  # a cell with no value
    sequential: tuple[str, ...]
    diverging: tuple[str, ...]
    categories: tuple[str, ...]
    baselines: tuple[str, ...]  # greyer than the categories, and likewise dark and light by turns
    ordered: tuple[str, ...]  # for more series than there are categories
    link: str
    accent: str

    def ramp(self, signed: bool) -> tuple[str, ...]:
        return self.diverging if signed else self.sequential

    def with_links(self, colours: Sequence[str]) -> "Palette":
        """With a figure's own colours for its lines and its accents, if it has any."""
        link, accent = (*colours, *(self.link, self.accent)[len(colours) :])
        return replace(self, link=link, accent=accent)

    def distinct(self, count: int) -> list[str]:
        if count <= len(self.categories):
            return list(self.categories[:count])
        return [blend(self.ordered, index / (count - 1)) for index in range(count)]


LIGHT = Palette(
    paper="#ffffff", ink="#1a1a1a", quiet="#595959", rule="#dedede", blank="#cfcfcf", link="#08519c", accent="#d55e00",
    sequential=("#f7fbff", "#deebf7", "#c6dbef", "#9ecae1", "#6baed6", "#4292c6", "#2171b5", "#08519c", "#08306b"),
    diverging=("#2166ac", "#4393c3", "#92c5de", "#d1e5f0", "#f7f7f7", "#fddbc7", "#f4a582", "#d6604d", "#b2182b"),
    # Dark and light alternate, so that neighbours differ in greyscale too.
    categories=("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#1a1a1a", "#56b4e9", "#d55e00"),
    baselines=("#595959", "#b08d66", "#6b5b95", "#74a39c", "#8c4f55", "#9a9a62", "#46607a"),
    ordered=("#440154", "#414487", "#2a788e", "#22a884", "#7ad151", "#dfd320"),
)  # fmt: skip

DARK = Palette(
    paper="#0e1117", ink="#e8eaed", quiet="#a3a8b4", rule="#2e3440", blank="#41454d", link="#6cb8ff", accent="#ff9a4d",
    sequential=("#151b26", "#173760", "#1c5a9b", "#3585cd", "#74b5ea", "#d6ecff"),
    diverging=("#9fd0ff", "#4393d3", "#24507f", "#1b1e25", "#7d3a2c", "#d6604d", "#ffb59a"),
    categories=("#56b4e9", "#e69f00", "#1fbf92", "#cc79a7", "#e8eaed", "#f0e442", "#f0762b"),
    baselines=("#a3a8b4", "#a5825a", "#b9a6de", "#5d948c", "#d9a3a8", "#8f8f55", "#9db8d1"),
    ordered=("#8a5fc7", "#5b7fd0", "#2f9db0", "#22b88c", "#7ad151", "#fde725"),
)  # fmt: skip


_HUES = (
    ("red", 15), ("orange", 45), ("yellow", 70), ("green", 170), ("teal", 190), ("blue", 255), ("purple", 310),
    ("pink", 340), ("red", 360),
)  # fmt: skip


def channels(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:]))


def blend(ramp: Sequence[str], share: float) -> str:
    """The colour at `share` of the way along a ramp."""
    stops = np.array([channels(colour) for colour in ramp])
    places = np.linspace(0, 1, len(ramp))
    return "#" + "".join(f"{round(float(np.interp(share, places, channel))):02x}" for channel in stops.T)


def colour_name(colour: str) -> str:
    """What a reader would call it."""
    hue, saturation, value = colorsys.rgb_to_hsv(*(channel / 255 for channel in channels(colour)))
    if saturation < 0.15 or value < 0.15:
        return "black" if value < 0.25 else "grey"
    return next(name for name, end in _HUES if 360 * hue <= end)


def ink_on(colour: str) -> str:
    """Black or white, whichever reads better on `colour`."""
    red, green, blue = ((channel / 255) ** 2.2 for channel in channels(colour))
    return "#000000" if 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.2 else "#ffffff"
