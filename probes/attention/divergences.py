"""Jensen-Shannon divergences between heads, and the clusters and the map that follow from them."""

import math

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from bertology.probes.attention.statistics import sum_entropy

_CACHED_NUMBERS = 2**17  # so that a block of all heads stays in the processor's cache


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
