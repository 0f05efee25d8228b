"""Vectors on a plane."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bertology.model.errors import check_choice

PROJECTIONS = ("pca", "tsne")


def project(vectors: NDArray[Any], *, method: str = "pca", seed: int = 0) -> tuple[NDArray[Any], NDArray[Any]]:
    """(items, 2) points, and the share of the variance along each axis (NaN for t-SNE, whose axes mean nothing)."""
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    check_choice("projection", method, PROJECTIONS)
    vectors = vectors.astype(np.float64)
    if vectors.var(0).sum() <= 1e-10 * np.square(vectors).mean(0).sum():  # or rounding would be drawn as structure
        return np.zeros((len(vectors), 2)), np.full(2, np.nan)
    if method == "tsne":
        tsne = TSNE(perplexity=min(30, max(1, (len(vectors) - 1) / 3)), random_state=seed)
        return tsne.fit_transform(vectors).astype(np.float64), np.full(2, np.nan)
    pca = PCA(2, svd_solver="full")
    return pca.fit_transform(vectors), pca.explained_variance_ratio_
