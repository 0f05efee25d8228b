from .compose import panels
from .descriptions import (
    Arc,
    Arcs,
    Bars,
    ColouredText,
    Curves,
    Description,
    GraphLink,
    Grid,
    Heatmap,
    LayeredGraph,
    Lines,
    Scatter,
    Series,
)
from .edits import Edits
from .files import FORMATS, export, redraw, render
from .maths import Maths
from .paper.into import draw_into
from .paper.page import to_matplotlib
from .screen.html import html_height, prefers_html, to_html
from .screen.page import to_plotly
from .style import PAGE_WIDTHS, Style
from .tables import to_booktabs, to_csv

__all__ = [
    "FORMATS",
    "PAGE_WIDTHS",
    "Arc",
    "Arcs",
    "Bars",
    "ColouredText",
    "Curves",
    "Description",
    "Edits",
    "GraphLink",
    "Grid",
    "Heatmap",
    "LayeredGraph",
    "Lines",
    "Maths",
    "Scatter",
    "Series",
    "Style",
    "draw_into",
    "export",
    "html_height",
    "panels",
    "prefers_html",
    "redraw",
    "render",
    "to_booktabs",
    "to_csv",
    "to_html",
    "to_matplotlib",
    "to_plotly",
]
