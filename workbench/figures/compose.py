"""Several figures as one."""

import dataclasses
from collections.abc import Sequence
from typing import Protocol, cast

from bertology.model.errors import BertologyError
from bertology.workbench.figures.descriptions import Description, Grid
from bertology.workbench.figures.sizes import Size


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
    widths: Sequence[Size] | None = None,
    heights: Sequence[Size] | None = None,
) -> Grid:
    """Results, or figures from `result.describe(kind)`, as panels (a), (b), ... in one figure.

    Panels share a scale or an axis if its title is the same. A series has one colour in all the panels.
    `widths` has an entry for each column and `heights` for each row: a share of the room, or a length such as "4cm".
    """
    parts = [figure.describe() if hasattr(figure, "describe") else figure for figure in figures]
    grid = Grid(panels=tuple(parts), columns=columns, shared_scale=shared_scale, lettered=lettered)
    grid = cast(Grid, grid.edited(widths=widths, heights=heights))
    if titles is None:
        return grid
    if isinstance(titles, str) or len(titles) != len(parts):
        raise BertologyError(f"{len(parts)} panels need a list of {len(parts)} titles, not {titles!r}.")
    retitled = (dataclasses.replace(part, title=title) for part, title in zip(parts, titles, strict=True))
    return dataclasses.replace(grid, panels=tuple(retitled))
