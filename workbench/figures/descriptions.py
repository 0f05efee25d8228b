"""What a figure shows, apart from how it is drawn. Every text in a description is literal."""

from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True, kw_only=True, eq=False)
class Description:
    title: str = ""
    note: str = ""  # what the reader must know to read it rightly, such as "rows renormalised"


@dataclass(frozen=True, kw_only=True, eq=False)
class Heatmap(Description):
    values: Array  # (rows, columns); NaN leaves a cell blank
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    row_title: str = ""
    column_title: str = ""
    value_title: str = ""
    signed: bool = False  # a diverging scale centred on zero
    limits: tuple[float, float] | None = None
    annotate: bool = False  # print each value in its cell


@dataclass(frozen=True, kw_only=True, eq=False)
class Lines(Description):
    """Two columns of words, joined by lines as strong as their weight."""

    weights: Array  # (left, right)
    left: tuple[str, ...]
    right: tuple[str, ...]
    left_title: str = ""
    right_title: str = ""
    highlight: tuple[int, ...] = ()  # positions on the left


@dataclass(frozen=True)
class Arc:
    start: int
    end: int  # the arrow points here
    weight: float = 1.0
    label: str = ""


@dataclass(frozen=True, kw_only=True, eq=False)
class Arcs(Description):
    """Arcs over a sentence, and for comparison under it."""

    words: tuple[str, ...]
    above: tuple[Arc, ...]
    below: tuple[Arc, ...] = ()
    above_title: str = ""
    below_title: str = ""
    directed: bool = True


@dataclass(frozen=True, kw_only=True, eq=False)
class Series:
    name: str
    x: Array
    y: Array
    low: Array | None = None
    high: Array | None = None
    baseline: bool = False  # drawn quietly, as a reference


@dataclass(frozen=True, kw_only=True, eq=False)
class Curves(Description):
    series: tuple[Series, ...]
    x_title: str = ""
    y_title: str = ""
    x_scale: Literal["linear", "log"] = "linear"  # "log" also shows step 0


@dataclass(frozen=True, kw_only=True, eq=False)
class Bars(Description):
    labels: tuple[str, ...]
    values: Array  # (groups, labels)
    groups: tuple[str, ...] = ("",)
    low: Array | None = None
    high: Array | None = None
    value_title: str = ""


@dataclass(frozen=True, kw_only=True, eq=False)
class ColouredText(Description):
    words: tuple[str, ...]
    values: Array  # (words,)
    value_title: str = ""
    signed: bool = True
    limits: tuple[float, float] | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Scatter(Description):
    points: Array  # (points, 2)
    groups: tuple[str, ...] = ()  # one a point, or none
    texts: tuple[str, ...] = ()  # one a point, shown on hover
    x_title: str = ""
    y_title: str = ""


@dataclass(frozen=True, kw_only=True, eq=False)
class Grid(Description):
    """Several figures as one."""

    panels: tuple[Description, ...]
    columns: int | None = None
    shared_scale: bool = True
    lettered: bool = False  # (a), (b), ...
