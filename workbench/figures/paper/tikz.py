"""TikZ source for a paper figure: the same layout, with its text set by LaTeX."""

import math
from typing import Any

import numpy as np
from matplotlib.backend_bases import GraphicsContextBase, RendererBase
from matplotlib.colors import to_hex
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D, Bbox, Transform

from bertology.model.errors import BertologyError, notify
from bertology.workbench.figures import latex
from bertology.workbench.figures.maths import split_dollars
from bertology.workbench.figures.paper.pdf import outlines
from bertology.workbench.figures.paper.settings import PaperFigure
from bertology.workbench.figures.text import name_characters

_MOST_SHAPES = 9000  # pdflatex keeps a whole picture in its fixed main memory
_REACH = 8000.0  # TeX has no length over 16,383 points
_FAMILIES = {"serif": r"\rmfamily", "sans": r"\sffamily"}
# Size, room, text. The layout was measured in Times or DejaVu Sans, so a wider font is narrowed to keep labels apart.
_LABEL = (
    r"\def\fitted#1#2#3{\sbox0{\normalfont FAMILY\fontsize{#1}{#1}\selectfont#3}"
    r"\ifdim\wd0>#2bp\resizebox{#2bp}{\height}{\usebox0}\else\usebox0\fi}"
)
_ANCHORS = {"left": ("base west", 0.0), "center": ("base", 0.5), "right": ("base east", 1.0)}
_TOO_LARGE = "This figure has more cells or lines than LaTeX can hold as TikZ. Choose a token range, or save a PDF."


def to_tikz(figure: PaperFigure, face: str) -> str:
    if any(axes.images for axes in figure.axes):
        raise BertologyError(_TOO_LARGE)
    figure.set_dpi(72)
    figure.patch.set_visible(False)
    width, height = figure.bbox.size
    renderer = _Renderer(width, height)
    figure.draw(renderer)
    if len(renderer.commands) > _MOST_SHAPES:
        raise BertologyError(_TOO_LARGE)
    if renderer.outlined:
        notify(
            f"pdflatex cannot set {name_characters(renderer.outlined)}, so the TikZ file draws the labels that hold "
            "them as outlines. A PDF keeps them as text."
        )
    return "\n".join(
        [
            rf"% Needs \usepackage{{tikz{',amsmath,amssymb' * renderer.has_maths}}}. Include with \input.",
            r"\begin{tikzpicture}[x=1bp, y=1bp, line join=round, every node/.style={inner sep=0, outer sep=0}]",
            rf"\useasboundingbox (0,0) rectangle ({width:.3f},{height:.3f});",
            _LABEL.replace("FAMILY", _FAMILIES[face]),
            *(rf"\definecolor{{c{code}}}{{HTML}}{{{code}}}" for code in sorted(renderer.colours)),
            *renderer.commands,
            "\\end{tikzpicture}%\n",
        ]
    )


class _Renderer(RendererBase):
    def __init__(self, width: float, height: float) -> None:
        super().__init__()
        self._size = width, height
        self.commands: list[str] = []
        self.colours: set[str] = set()
        self.outlined: set[str] = set()
        self.has_maths = False

    def flipy(self) -> bool:
        return False

    def get_canvas_width_height(self) -> tuple[float, float]:
        return self._size

    def _colour(self, colour: Any) -> str:
        self.colours.add(code := to_hex(colour)[1:].upper())
        return f"c{code}"

    def draw_path(self, gc: GraphicsContextBase, path: Path, transform: Transform, rgbFace: Any = None) -> None:
        options = []
        if rgbFace is not None:
            opacity = gc.get_alpha() if gc.get_forced_alpha() or len(rgbFace) < 4 else rgbFace[3]
            if opacity > 0:
                options += [f"fill={self._colour(rgbFace)}", *[f"fill opacity={opacity:.3f}"] * int(opacity < 1)]
        if gc.get_linewidth() > 0 and (opacity := gc.get_rgb()[3]) > 0:
            options += [f"draw={self._colour(gc.get_rgb())}", f"line width={gc.get_linewidth():.3g}bp"]
            options += [f"draw opacity={opacity:.3f}"] * int(opacity < 1)
            if (dashes := gc.get_dashes()[1]) is not None:
                pattern = (
                    f"{'off' if index % 2 else 'on'} {length:.2f}bp" for index, length in enumerate(np.ravel(dashes))
                )
                options.append(f"dash pattern={' '.join(pattern)}")
        path, transform = _within_reach(path, transform, filled=rgbFace is not None)
        if not options or not (outline := _outline(path, transform)):
            return
        command = rf"\path[{', '.join(options)}] {outline};"
        if (clip := gc.get_clip_rectangle()) is not None:
            points = transform.transform(path.vertices)
            if np.any(points < np.add(clip.min, -0.01)) or np.any(points > np.add(clip.max, 0.01)):
                window = rf"\clip {_point(clip.min)} rectangle {_point(clip.max)};"
                command = rf"\begin{{scope}}{window} {command}\end{{scope}}"
        self.commands.append(command)

    def draw_text(
        self,
        gc: GraphicsContextBase,
        x: float,
        y: float,
        s: str,
        prop: FontProperties,
        angle: float,
        ismath: Any = False,
        mtext: Text | None = None,
    ) -> None:
        colour, size = self._colour(gc.get_rgb()), prop.get_size_in_points()
        if beyond := latex.unsupported(s):
            self.outlined |= beyond
            shape = TextPath((0, 0), s, prop=prop) if ismath else outlines(s, prop)
            outline = _outline(shape, Affine2D().rotate_deg(angle).translate(x, y))
            self.commands.append(rf"\path[fill={colour}] {outline}; % {s.replace('^^', '^ ^')}")
            return
        anchor, share = _ANCHORS[mtext.get_horizontalalignment() if mtext else "left"]
        width = self.get_text_width_height_descent(s, prop, ismath)[0]
        at = _point(
            (x + share * width * math.cos(math.radians(angle)), y + share * width * math.sin(math.radians(angle)))
        )
        options = f"anchor={anchor}, text={colour}" + f", rotate={angle:g}" * bool(angle)
        self.has_maths |= bool(ismath)
        parts = enumerate(split_dollars(s) if ismath else [s])
        source = "".join(latex.formula(part) if index % 2 else latex.escape(part) for index, part in parts)
        label = rf"\fitted{{{size:g}}}{{{1.04 * width + 1.5:.1f}}}{{{source}}}"
        self.commands.append(rf"\node[{options}] at {at} {{{label}}};")


def _within_reach(path: Path, transform: Transform, *, filled: bool) -> tuple[Path, Transform]:
    """Narrow limits put the rest of a curve far off the page. Cut it there."""
    if not np.any(np.abs(transform.transform(path.vertices)) > _REACH):
        return path, transform
    placed, edges = transform.transform_path(path), (-_REACH, -_REACH, _REACH, _REACH)
    if filled:
        return placed.clip_to_bbox(Bbox.from_extents(*edges)), Affine2D()
    return placed.cleaned(remove_nans=True, clip=edges), Affine2D()


def _point(point: Any) -> str:
    return f"({point[0]:z.2f},{point[1]:z.2f})"


def _outline(path: Path, transform: Transform) -> str:
    parts, here = [], np.zeros(2)
    for flat, code in path.iter_segments(transform, simplify=False):
        points = flat.reshape(-1, 2)
        if code == Path.CURVE3:  # TikZ has only cubic curves
            points = np.array([(here + 2 * points[0]) / 3, (points[1] + 2 * points[0]) / 3, points[1]])
        if code == Path.CLOSEPOLY:
            parts.append("-- cycle")
        elif len(points) == 3:
            parts.append(f".. controls {_point(points[0])} and {_point(points[1])} .. {_point(points[2])}")
        else:
            parts.append(("-- " if code == Path.LINETO else "") + _point(points[0]))
        here = points[-1]
    return "\n  ".join(" ".join(parts[start : start + 50]) for start in range(0, len(parts), 50))
