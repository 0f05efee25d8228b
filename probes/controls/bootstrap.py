"""Scores with 95% intervals. Whole sentences are resampled, since their words are not independent."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bertology.probes.controls.intervals import SHARE, SIGNED, UNBOUNDED, Bounds, effective_units, resampled_interval

RESAMPLES = 1000
_MOST_BLOCKS = 4096
Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Estimate:
    """`samples[0]` is the score on the test data; any others are the same score on its resamples."""

    samples: Floats
    units: float = math.inf  # the independent items behind it
    bounds: Bounds = UNBOUNDED  # of what the score can be

    @classmethod
    def exact(cls, value: float) -> "Estimate":
        return cls(np.array([value], float))

    @property
    def value(self) -> float:
        return float(self.samples[0])

    @property
    def interval(self) -> tuple[float, float]:
        others = self.samples[1:][np.isfinite(self.samples[1:])]
        if not len(others) or math.isnan(self.value):
            return math.nan, math.nan
        return resampled_interval(self.value, others, self.units, self.bounds)

    def __sub__(self, other: "Estimate") -> "Estimate":
        """Paired, for two scores from one `Bootstrap`."""
        bounds = self.bounds[0] - other.bounds[1], self.bounds[1] - other.bounds[0]
        return Estimate(self.samples - other.samples, min(self.units, other.units), bounds)


class Bootstrap:
    """Resamples of the test data, given the sentence of each item. Every score uses the same resamples.

    Beyond 4,096 sentences, they are dealt at random into that many blocks, and the blocks are resampled. Blocks are as
    independent as sentences, so the spread is the same, and the table of resamples does not grow with the data.
    """

    def __init__(self, groups: NDArray[Any], *, seed: int = 0, resamples: int = RESAMPLES) -> None:
        names, self._groups = np.unique(groups, return_inverse=True)
        count, generator = min(len(names), _MOST_BLOCKS), np.random.default_rng(seed)
        self._blocks = self._groups if count == len(names) else generator.permutation(len(names))[self._groups] % count
        # One sentence would give an interval of no width, which is no interval.
        self._counts = np.ones((count, 1 + resamples * (count > 1)))
        for column in self._counts.T[1:]:
            column[:] = np.bincount(generator.integers(count, size=count), minlength=count)

    def of(self, items: NDArray[Any]) -> "Bootstrap":
        """The same resamples, for scores of these items only. One may be named several times."""
        part = copy.copy(self)
        part._groups, part._blocks = self._groups[items], self._blocks[items]
        return part

    def total(self, values: NDArray[Any]) -> Floats:
        return np.asarray(np.bincount(self._blocks, values, len(self._counts)) @ self._counts)

    def mean(self, values: NDArray[Any], weights: NDArray[Any] | None = None, bounds: Bounds = UNBOUNDED) -> Estimate:
        """The mean of right and wrong is known to be a share."""
        weights = np.ones(len(values)) if weights is None else weights
        return self.ratio(np.where(weights, values, 0) * weights, weights, SHARE if values.dtype == bool else bounds)

    def ratio(self, above: NDArray[Any], below: NDArray[Any], bounds: Bounds = UNBOUNDED) -> Estimate:
        return self._estimate(lambda: self.total(above) / self.total(below), bounds, below)

    def macro_f1(self, predicted: NDArray[Any], gold: NDArray[Any]) -> Estimate:
        """The mean F1 of the classes that are in `gold` or are predicted, as in scikit-learn."""
        right, said, there = self._by_class(predicted, gold)
        return self._estimate(lambda: np.nanmean(2 * right / (said + there), axis=0), SHARE)

    def matthews(self, predicted: NDArray[Any], gold: NDArray[Any]) -> Estimate:
        """For any number of classes, and 0 for a constant prediction, as in scikit-learn."""
        right, said, there = self._by_class(predicted, gold)
        count = there.sum(0)
        of_said, of_gold = (count**2 - (side**2).sum(0) for side in (said, there))
        agreement = count * right.sum(0) - (said * there).sum(0)
        return self._estimate(lambda: agreement / np.sqrt(np.maximum(of_said, 1) * of_gold), SIGNED)

    def _by_class(self, predicted: NDArray[Any], gold: NDArray[Any]) -> list[Floats]:
        """How many are right, predicted and in `gold`: each (classes, samples)."""
        from scipy import sparse

        classes, codes = np.unique(np.concatenate([predicted, gold]), return_inverse=True)
        (said, there), ones = codes.reshape(2, -1), np.ones(len(gold))
        return [
            sparse.csr_array((values, (rows, self._blocks)), (len(classes), len(self._counts))) @ self._counts
            for values, rows in (((said == there) * ones, there), (ones, said), (ones, there))
        ]

    def r2(self, predicted: Floats, gold: Floats) -> Estimate:
        errors = self.mean((predicted - gold) ** 2).samples
        return self._estimate(lambda: 1 - errors / self._covariance(gold, gold), (-math.inf, 1.0))

    def rmse(self, predicted: Floats, gold: Floats) -> Estimate:
        squared = self.mean((predicted - gold) ** 2, bounds=(0.0, math.inf))
        return replace(squared, samples=np.sqrt(squared.samples))

    def pearson(self, a: Floats, b: Floats) -> Estimate:
        found = self._estimate(
            lambda: self._covariance(a, b) / np.sqrt(self._covariance(a, a) * self._covariance(b, b)), SIGNED
        )
        return replace(found, units=max(found.units - 2, 1))  # any two points lie on a line

    def spearman(self, a: Floats, b: Floats) -> Estimate:
        """The ranks are those in the whole test data; a resample is not ranked again."""
        from scipy.stats import rankdata

        return self.pearson(rankdata(a), rankdata(b))

    def _covariance(self, a: Floats, b: Floats) -> Floats:
        a, b = a - np.median(a), b - np.median(b)  # a constant becomes exactly zero
        return self.mean(a * b).samples - self.mean(a).samples * self.mean(b).samples

    def _estimate(self, compute: Callable[[], Floats], bounds: Bounds, weights: NDArray[Any] | None = None) -> Estimate:
        """A score that is not defined, on the data or on a resample, is NaN."""
        with np.errstate(divide="ignore", invalid="ignore"):
            samples = compute()
        units = effective_units(np.bincount(self._groups, weights))
        return Estimate(np.where(np.isfinite(samples), samples, np.nan), units, bounds)
