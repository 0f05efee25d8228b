"""The Multi-Bootstrap (Sellam et al. 2022): how far a score moves with both the seeds and the test items.

A side is one `Estimate` for each seed, all from one `Bootstrap`, so that every model meets the same resamples of the
items. The paper reads its interval off the percentiles. With the few seeds that most studies have, that is too narrow
where seeds differ, and too wide where they do not, since it counts thrice the noise of a single seed on a single item
(Owen 2007). So by default this departs from it: see `_spread`.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bertology.probes.controls.bootstrap import RESAMPLES, Estimate, Floats
from bertology.probes.controls.intervals import SHARE, unanimous, wilson

_NEGLIGIBLE = 1e-9  # of the scores' size: the rounding of a sum


class Difference(NamedTuple):
    difference: float
    low: float
    high: float
    p: float  # two-sided
    resampled: str  # "seeds and items", "seeds", "items" or "nothing"


def multi_bootstrap(
    first: Sequence[Estimate],
    second: Sequence[Estimate],
    *,
    paired: bool = False,
    percentiles: bool = False,
    seed: int = 0,
) -> Difference:
    """The mean of `first` less that of `second`. With `paired`, both are of the same seeds in the same order."""
    from scipy.special import stdtr, stdtrit

    whole = first[0] - second[0]
    units = min(one.units for one in (*first, *second))
    ours, theirs = (_samples(side, units) for side in (first, second))
    sides, size = _usable([ours - theirs] if paired else [ours, -theirs]), abs(ours[:, 0]).max()
    difference = float(sum(side[:, 0].mean() for side in sides))
    has = {"seeds": max(map(len, sides)) > 1, "items": sides[0].shape[1] > 1}
    resampled = " and ".join(name for name in has if has[name]) or "nothing"
    if resampled == "nothing":
        return Difference(difference, math.nan, math.nan, math.nan, resampled)
    error, freedom = _spread(sides, units)
    if error <= _NEGLIGIBLE * size:  # all agree, and the most that this can show is what a sign test does
        count = units if has["items"] else max(map(len, sides))
        p = 1.0 if abs(difference) <= _NEGLIGIBLE * size else min(1.0, 2.0 ** (1 - count))
        is_bounded = math.isfinite(whole.bounds[1] - whole.bounds[0])
        low, high = unanimous(difference, count, whole.bounds) if is_bounded else (math.nan, math.nan)
    elif percentiles:
        draws = _draws(sides, seed)
        low, high = np.quantile(draws, [0.025, 0.975]).tolist()
        p = min(1.0, 2 * (1 + min((draws <= 0).sum(), (draws >= 0).sum())) / (1 + len(draws)))
    else:
        reach, p = error * stdtrit(freedom, 0.975), 2 * stdtr(freedom, -abs(difference) / error)
        low, high = max(difference - reach, whole.bounds[0]), min(difference + reach, whole.bounds[1])
    return Difference(difference, float(low), float(high), float(p), resampled)


def interval_over_seeds(seeds: Sequence[Estimate]) -> tuple[float, float]:
    """The 95% interval of the mean of several. A share gets Wilson's, on as many items as the variance implies."""
    from scipy.special import stdtrit

    units, (least, most) = min(one.units for one in seeds), seeds[0].bounds
    (side,) = _usable([_samples(seeds, units)])
    mean, (error, freedom) = float(side[:, 0].mean()), _spread([side], units)
    is_share = (least, most) == SHARE and side.shape[1] > 1
    if error <= _NEGLIGIBLE * abs(mean):
        return unanimous(mean, units) if is_share else (mean, mean)
    reach = error * float(stdtrit(freedom, 0.975))
    if is_share:
        return wilson(mean, mean * (1 - mean) * (NormalDist().inv_cdf(0.975) / reach) ** 2)
    return max(mean - reach, least), min(mean + reach, most)


def holm(p: Floats) -> Floats:
    """Adjusted so that the chance of any false finding among them is at most the level (Holm 1979). NaN is no test."""
    order = np.argsort(p)[: (~np.isnan(p)).sum()]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


def _samples(seeds: Sequence[Estimate], units: float) -> Floats:
    """(seeds, 1 + resamples). One item alone cannot be resampled."""
    return np.stack([one.samples[: None if units > 1 else 1] for one in seeds])


def _usable(sides: list[Floats]) -> list[Floats]:
    """Without the resamples on which a score is not defined."""
    defined = np.isfinite(np.concatenate(sides)).all(0)
    return [side[:, defined] for side in sides]


def _draws(sides: list[Floats], seed: int) -> Floats:
    """For each resample of the items, the difference under a resample of each side's seeds."""
    generator = np.random.default_rng(seed)
    columns = np.arange(1, sides[0].shape[1]) if sides[0].shape[1] > 1 else np.zeros(2 * RESAMPLES, int)
    picks = (side[generator.integers(len(side), size=(len(side), len(columns))), columns] for side in sides)
    return np.asarray(sum(picked.mean(0) for picked in picks))


def _spread(sides: list[Floats], units: float) -> tuple[float, float]:
    """The standard error of the sum of the sides' means, and its degrees of freedom (Satterthwaite 1946).

    The variance is that over the resamples of the items, and for each side that of resampling its seeds, which is
    known without drawing them. Both hold the noise of a single seed on a single item, which is taken out once
    (Cameron et al. 2011). All three have Bessel's correction.
    """
    has_items, units = sides[0].shape[1] > 1, max(units, 2)

    def over_items(samples: Floats) -> float:
        return float(samples[..., 1:].var(-1).sum()) * units / (units - 1) if has_items else 0.0

    of_items = over_items(np.sum([side.mean(0) for side in sides], axis=0))
    several = [side for side in sides if len(side) > 1]
    of_seeds = [side[:, 0].var(ddof=1) / len(side) for side in several]
    twice = sum(over_items(side - side.mean(0)) / (len(side) * (len(side) - 1)) for side in several)
    variance = max(of_items + sum(of_seeds) - twice, of_items, sum(of_seeds))
    doubt = of_items**2 / (units - 1) + sum(
        part**2 / (len(side) - 1) for part, side in zip(of_seeds, several, strict=True)
    )
    return math.sqrt(variance), variance**2 / doubt if doubt else math.inf
