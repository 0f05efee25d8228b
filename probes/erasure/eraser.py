"""Affine maps that take a few directions out of a vector."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from bertology.model.errors import BertologyError

Array = NDArray[Any]

_CHUNK = 8192  # rows held in float64 at a time


@dataclass(frozen=True, eq=False)
class Eraser:
    """`x - (x - mean) @ read.T @ write.T`, in float32."""

    read: Tensor  # (rank, width)
    write: Tensor  # (width, rank)
    mean: Tensor  # (width,)

    @property
    def rank(self) -> int:
        return len(self.read)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(
            b"".join(part.numpy().tobytes() for part in (self.read, self.write, self.mean))
        ).hexdigest()

    def __call__(self, vectors: Tensor) -> Tensor:
        read, write, mean = (part.to(vectors.device) for part in (self.read, self.write, self.mean))
        return vectors.float() - (vectors.float() - mean) @ read.T @ write.T

    def apply(self, vectors: Array) -> Array:
        return self(torch.as_tensor(vectors)).numpy()


def fit_leace(vectors: Array, labels: Array) -> Eraser:
    """LEACE (Belrose et al. 2023): the least change after which no linear probe beats a constant on these data.

    Labels are classes, which cost one direction fewer than there are of them, or floats, which cost one.
    """
    from concept_erasure import LeaceFitter

    if len(vectors) != len(labels):
        raise BertologyError(f"There are {len(vectors)} vectors for {len(labels)} labels.")
    names, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    is_number, width = labels.dtype.kind == "f", vectors.shape[1]
    if len(names) < 2:
        raise BertologyError("Every word has the same label, so there is nothing to erase.")
    if not is_number and len(names) > width:
        raise BertologyError(f"Erasing {len(names):,} classes from {width} dimensions would leave nothing.")
    if not np.isfinite(vectors.sum(dtype=np.float64)):
        raise BertologyError("The vectors hold NaN or infinity.")

    # The library's defaults give up the guarantee: they drop weak directions, which is what rare classes are, and
    # may blend in another projection to limit the variance. So the concept is standardised and nothing is blended.
    fitter = LeaceFitter(
        width, 1 if is_number else len(names), dtype=torch.float64, svd_tol=1e-6, constrain_cov_trace=False
    )
    for start in range(0, len(vectors), _CHUNK):
        rows = slice(start, start + _CHUNK)
        if is_number:
            concept = torch.as_tensor(labels[rows] / labels.std())
        else:
            concept = F.one_hot(torch.as_tensor(codes[rows]), len(names)) / torch.as_tensor(counts / len(labels)).sqrt()
        fitter.update(torch.as_tensor(vectors[rows]), concept)
    fitted = fitter.eraser
    if not (fitted.P @ fitter.sigma_xz).norm() <= 1e-4 * fitter.sigma_xx.trace().sqrt():
        raise BertologyError(f"LEACE could not be fitted on these {len(vectors)} words. Give it more.")
    used = fitted.proj_right.any(1)
    return Eraser(fitted.proj_right[used].float(), fitted.proj_left[:, used].float(), fitted.bias.float())


def random_eraser(like: Eraser, seed: int = 0) -> Eraser:
    """The control of Elazar et al. (2021): as many directions, drawn at random, projected out around the same mean."""
    drawn = np.random.default_rng(seed).standard_normal(like.write.shape)
    basis = torch.as_tensor(np.linalg.qr(drawn).Q, dtype=torch.float32)
    return Eraser(basis.T.contiguous(), basis, like.mean)
