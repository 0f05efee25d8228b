"""A number for each head, (layers, heads), as table columns, a ranking or a heatmap."""

import numpy as np
import pandas as pd

from bertology.model.sites import Head
from bertology.workbench.figures.descriptions import Array, Heatmap


def all_heads(layers: int, heads: int) -> list[Head]:
    return [Head.at(*indices) for indices in np.ndindex(layers, heads)]


def head_columns(layers: int, heads: int) -> dict[str, Array]:
    """The layer and head of each entry of a raveled (layers, heads) array."""
    layer, head = np.array(all_heads(layers, heads)).T
    return {"layer": layer, "head": head}


def ranked_heads(values: Array, *, lowest: bool = False) -> pd.DataFrame:
    """Highest first: columns layer, head, name and value."""
    names = [str(head) for head in all_heads(*values.shape)]
    frame = pd.DataFrame({**head_columns(*values.shape), "name": names, "value": values.ravel()})
    return frame.sort_values("value", ascending=lowest, kind="stable", ignore_index=True)


def ranked_names(values: Array) -> tuple[str, ...]:
    return tuple(ranked_heads(values)["name"])


def head_heatmap(values: Array, title: str, value_title: str, *, note: str = "", signed: bool = False) -> Heatmap:
    rows, columns = (tuple(str(number) for number in range(1, count + 1)) for count in values.shape)
    return Heatmap(
        title=title,
        note=note,
        values=values,
        rows=rows,
        columns=columns,
        row_title="Layer",
        column_title="Head",
        value_title=value_title,
        signed=signed,
    )
