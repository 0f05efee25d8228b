"""Scores with 95% percentile intervals. Whole sentences are resampled, since their words are not independent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.stats import rankdata

RESAMPLES = 1000
Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Estimate:
    """`samples[0]` is the score on the test data; any others are the same score on its resamples."""

    samples: Floats

    @classmethod
    def exact(cls, value: float) -> "Estimate":
        return cls(np.array([value], float))

    @property
    def value(self) -> float:
        return float(self.samples[0])

    @property
    def interval(self) -> tuple[float, float]:
        others = self.samples[1:][np.isfinite(self.samples[1:])]
        low, high = np.quantile(others, [0.025, 0.975]) if len(others) else (np.nan, np.nan)
        return float(low), float(high)

    def __sub__(self, other: "Estimate") -> "Estimate":
        """Paired, for two scores from one `Bootstrap`."""
        return Estimate(self.samples - other.samples)


class Bootstrap:
    """Resamples of the test data, given the sentence of each item. Every score uses the same resamples."""

    def __init__(self, groups: NDArray[Any], *, seed: int = 0) -> None:
        names, self._groups = np.unique(groups, return_inverse=True)
        count, generator = len(names), np.random.default_rng(seed)
        # One sentence would give an interval of no width, which is no interval.
        self._counts = np.ones((count, 1 + RESAMPLES * (count > 1)))
        for column in self._counts.T[1:]:
            column[:] = np.bincount(generator.integers(count, size=count), minlength=count)

    def total(self, values: NDArray[Any]) -> Floats:
        return np.asarray(np.bincount(self._groups, values) @ self._counts)

    def mean(self, values: NDArray[Any], weights: NDArray[Any] | None = None) -> Estimate:
        weights = np.ones(len(values)) if weights is None else weights
        return self.ratio(np.where(weights, values, 0) * weights, weights)

    def ratio(self, above: NDArray[Any], below: NDArray[Any]) -> Estimate:
        return _quietly(lambda: self.total(above) / self.total(below))

    def macro_f1(self, predicted: NDArray[Any], gold: NDArray[Any]) -> Estimate:
        """The mean F1 of the classes that are in `gold` or are predicted, as in scikit-learn."""
        classes, codes = np.unique(np.concatenate([predicted, gold]), return_inverse=True)
        groups, right = np.tile(self._groups, 2), np.tile(predicted == gold, 2)

        def by_class(values: NDArray[Any]) -> Floats:
            return np.asarray(
                sparse.csr_array((values, (codes, groups)), (len(classes), len(self._counts))) @ self._counts
            )

        return _quietly(lambda: np.nanmean(by_class(right.astype(float)) / by_class(np.ones(len(codes))), axis=0))

    def r2(self, predicted: Floats, gold: Floats) -> Estimate:
        return _quietly(lambda: 1 - self.mean((predicted - gold) ** 2).samples / self._covariance(gold, gold))

    def pearson(self, a: Floats, b: Floats) -> Estimate:
        return _quietly(lambda: self._covariance(a, b) / np.sqrt(self._covariance(a, a) * self._covariance(b, b)))

    def spearman(self, a: Floats, b: Floats) -> Estimate:
        """The ranks are those in the whole test data; a resample is not ranked again."""
        return self.pearson(rankdata(a), rankdata(b))

    def _covariance(self, a: Floats, b: Floats) -> Floats:
        a, b = a - np.median(a), b - np.median(b)  # a constant becomes exactly zero
        return self.mean(a * b).samples - self.mean(a).samples * self.mean(b).samples


def _quietly(compute: Callable[[], Floats]) -> Estimate:
    """A score that is not defined, on the data or on a resample, is NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        samples = compute()
    return Estimate(np.where(np.isfinite(samples), samples, np.nan))
