"""Several figures as one."""

import dataclasses
from collections.abc import Sequence
from typing import Protocol

from bertology.model.errors import BertologyError
from bertology.workbench.figures.checks import check
from bertology.workbench.figures.descriptions import Description, Grid


class Describable(Protocol):
    """A result, as far as a figure needs to know one."""

    def describe(self) -> Description: ...


def panels(
    figures: Sequence[Describable | Description],
    *,
    titles: Sequence[str] | None = None,
    columns: int | None = None,
    shared_scale: bool = True,
    lettered: bool = True,
) -> Grid:
    """Results, or figures from `result.describe(kind)`, as panels (a), (b), ... in one figure.

    Panels share a scale or an axis if its title is the same. A series has one colour in all the panels.
    """
    parts = [figure.describe() if hasattr(figure, "describe") else figure for figure in figures]
    grid = Grid(panels=tuple(parts), columns=columns, shared_scale=shared_scale, lettered=lettered)
    check(grid)
    if titles is None:
        return grid
    if isinstance(titles, str) or len(titles) != len(parts):
        raise BertologyError(f"{len(parts)} panels need a list of {len(parts)} titles, not {titles!r}.")
    retitled = (dataclasses.replace(part, title=title) for part, title in zip(parts, titles, strict=True))
    return dataclasses.replace(grid, panels=tuple(retitled))
