"""Jensen-Shannon distances between heads, and the clusters and the map that follow from them."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from bertology.model.errors import check_choice
from bertology.workbench.attention.per_head import all_heads, head_columns
from bertology.workbench.attention.statistics import sum_entropy
from bertology.workbench.figures.descriptions import Heatmap, Scatter
from bertology.workbench.results import Result

_CACHED_NUMBERS = 2**17  # so that a block of all heads stays in the processor's cache
_MOST_LAYER_GROUPS = 6


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class HeadClusters(Result):
    """Heads are listed layer by layer: 1-1, 1-2, and so on. Distances run from 0 to 1."""

    kinds = ("scatter", "heatmap")

    model: str
    distances: NDArray[np.float64]  # (all heads, all heads)
    clusters: NDArray[np.int64]  # (layers, heads), from 1
    points: NDArray[np.float64]  # (all heads, 2)

    @property
    def heads(self) -> tuple[str, ...]:
        return tuple(map(str, all_heads(*self.clusters.shape)))

    @property
    def frame(self) -> pd.DataFrame:
        places = head_columns(*self.clusters.shape)
        nearest = (self.distances + 2 * np.eye(len(self.distances))).argmin(1)
        return pd.DataFrame(
            {
                "model": self.model,
                **places,
                "cluster": self.clusters.ravel(),
                "x": self.points[:, 0],
                "y": self.points[:, 1],
                **{f"nearest_{name}": numbers[nearest] for name, numbers in places.items()},
                "nearest_distance": self.distances[np.arange(len(nearest)), nearest],
            }
        )

    def _draw_scatter(self, *, colour: str = "cluster") -> Scatter:
        check_choice("colouring", colour, ("cluster", "layer"))
        if colour == "cluster":
            groups = [f"Cluster {number}" for number in self.clusters.ravel()]
        else:
            layers, per_layer = self.clusters.shape
            bands = np.array_split(np.arange(1, layers + 1), min(layers, _MOST_LAYER_GROUPS))
            names = [f"Layer {band[0]}" if len(band) == 1 else f"Layers {band[0]}-{band[-1]}" for band in bands]
            groups = [name for name, band in zip(names, bands, strict=True) for _ in range(len(band) * per_layer)]
        return Scatter(
            points=self.points,
            groups=tuple(groups),
            texts=self.heads,
            x_title="Coordinate 1",
            y_title="Coordinate 2",
            note="Classical scaling of Jensen-Shannon distances.",
        )

    def _draw_heatmap(self) -> Heatmap:
        order = np.argsort(self.clusters.ravel(), kind="stable")
        every = self.heads
        names = tuple(every[at] for at in order)
        return Heatmap(
            values=self.distances[np.ix_(order, order)],
            rows=names,
            columns=names,
            row_title="Head",
            column_title="Head",
            value_title="Jensen-Shannon distance",
            dividers=tuple((np.flatnonzero(np.diff(self.clusters.ravel()[order])) + 1).tolist()),
        )


def sum_divergences(cells: Tensor) -> Tensor:
    """The divergence of every two heads in bits, summed over queries: (heads, query-key cells) -> (heads, heads).

    It is H((p + q) / 2) - (H(p) + H(q)) / 2, and entropy is a sum over cells, so the rows need not be told apart.
    """
    count = len(cells)
    mixed = torch.zeros(count, count, dtype=torch.float64)
    for block in cells.split(max(1, _CACHED_NUMBERS // count) if cells.is_cpu else 2**18, dim=1):
        halves, found = block / 2, cells.new_zeros(count, count)
        for head in range(count):
            found[head, head:] = sum_entropy(halves[head] + halves[head:], (1,))
        mixed += found.cpu()
    own = mixed.diagonal()
    return (mixed + mixed.triu(1).T - (own[:, None] + own) / 2) / math.log(2)


def cluster(distances: NDArray[np.float64], count: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Ward's clusters, numbered by their first head, and the plane of classical multidimensional scaling.

    Both need distances that some Euclidean space can hold, and roots of Jensen-Shannon divergences are such.
    """
    from scipy.cluster.hierarchy import cut_tree, linkage
    from scipy.spatial.distance import squareform

    if len(distances) == 1:
        return np.ones(1, np.int64), np.zeros((1, 2))
    found = cut_tree(linkage(squareform(distances, checks=False), "ward"), count)[:, 0]
    centring = np.eye(len(distances)) - 1 / len(distances)
    spreads, axes = np.linalg.eigh(-centring @ distances**2 @ centring / 2)
    points = axes[:, :-3:-1] * np.sqrt(spreads[:-3:-1].clip(0))
    signs = np.where(points[0] > 0, -1, 1)  # an eigenvector's sign is arbitrary
    return pd.factorize(found)[0].astype(np.int64) + 1, points * signs
