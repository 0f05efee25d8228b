"""A number for each head, (layers, heads), as table columns, a ranking or a heatmap."""

import numpy as np
import pandas as pd

from bertology.model.sites import Head
from bertology.workbench.figures.descriptions import Array, Heatmap


def all_heads(layers: int, heads: int) -> list[Head]:
    return [Head.at(*indices) for indices in np.ndindex(layers, heads)]


def head_columns(layers: int, heads: int) -> dict[str, list[int]]:
    every = all_heads(layers, heads)
    return {"layer": [head.layer for head in every], "head": [head.head for head in every]}


def ranked_heads(values: Array, column: str, *, lowest: bool = False) -> pd.DataFrame:
    names = [str(head) for head in all_heads(*values.shape)]
    frame = pd.DataFrame({**head_columns(*values.shape), "name": names, column: values.ravel()})
    return frame.sort_values(column, ascending=lowest, kind="stable", ignore_index=True)


def head_heatmap(values: Array, title: str, value_title: str) -> Heatmap:
    rows, columns = (tuple(str(number) for number in range(1, count + 1)) for count in values.shape)
    return Heatmap(
        title=title,
        values=values,
        rows=rows,
        columns=columns,
        row_title="Layer",
        column_title="Head",
        value_title=value_title,
    )
