"""What changes in the course of a run. `progress` goes from 0 to 1."""

from bisect import bisect_left
from itertools import accumulate

import numpy as np

from bertology.model.training.recipe import SHORTEST_ROW, Recipe

_FEWEST_STEPS = 20  # of a run by the clock, so that it passes through its schedule however slow a step is


def progress_after(recipe: Recipe, step: int, progress: float, seconds: float) -> float:
    """Where the next step takes a run that has taken `step` steps in `seconds`, and has come to `progress`."""
    if recipe.minutes is None:
        return (step + 1) / (recipe.total_steps or 1)
    expected = (seconds + seconds / max(1, step)) / (60 * recipe.minutes)
    return min(1.0, max(progress, expected), progress + 1 / _FEWEST_STEPS)


def rate_factor(progress: float, *, warmup: float, decay: float) -> float:
    """The share of the peak learning rate: up over the first `warmup` of the run, down over the last `decay`."""
    return min(1.0, progress / warmup if warmup else 1.0, (1 - progress) / decay if decay else 1.0)


def row_length(recipe: Recipe, step: int, progress: float, random: np.random.Generator) -> int:
    """For the step that takes the run from `step` to `step + 1`, and to `progress`. The last is at full length."""
    ends = list(accumulate(recipe.length_shares))
    length = recipe.lengths[bisect_left(ends, progress * ends[-1])]
    if length < recipe.max_length:
        return recipe.max_length if recipe.long_every and step % recipe.long_every == 0 else length
    if recipe.short_every and (step + 1) % recipe.short_every == 0 and progress < 1:
        # Powers of two only: the kernels are set up anew for every shape.
        return min(length, max(SHORTEST_ROW, 2 ** int(random.integers(3, max(4, (length - 1).bit_length())))))
    return length


def mask_rate(recipe: Recipe, progress: float) -> float:
    first = recipe.first_mask_rate or recipe.mask_rate
    return recipe.mask_rate + (first - recipe.mask_rate) * max(0.0, 1 - 2 * progress)


def is_snapshot(step: int) -> bool:
    """0, 1, 2, 4, 8, ..."""
    return step & (step - 1) == 0
