"""How many steps an integral along the path needs."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from bertology.model.errors import notify

FIRST_STEPS = 32
MAX_STEPS = 512
MOST_ERROR = 0.02
MOST_MOVEMENT = 0.05  # of the scores' total size, between one step count and the next


class Integral(NamedTuple):
    scores: Tensor
    steps: int
    error: float
    complaint: str  # empty if all is well

    def warn(self) -> None:
        if self.complaint:
            notify(self.complaint)


def integrate(
    estimate: Callable[[int], tuple[Tensor, Tensor]], change: float, steps: int | None, max_steps: int
) -> Integral:
    """`estimate(steps)` gives scores, and sums of them that should each equal `change`.

    Without `steps` the count doubles until both tests pass. On BERT the error does not fall steadily and can be small
    by luck, which is why the scores must have settled too.
    """
    count, previous = steps or max(1, min(FIRST_STEPS, max_steps // 2)), None
    while True:
        scores, sums = estimate(count)
        error = _share(float((sums - change).abs().max()), abs(change))
        moved = 0.0 if previous is None else _share(float((scores - previous).abs().sum()), float(scores.abs().sum()))
        settled = steps is not None or not scores.any() or (previous is not None and moved < MOST_MOVEMENT)
        if error < MOST_ERROR and settled:
            return Integral(scores, count, error, "")
        if steps is not None or count >= max_steps:
            break
        count, previous = min(2 * count, max_steps), scores

    if steps is not None:
        complaint = (
            f"With {count} steps the completeness error is {error:.1%}. Give more steps, or leave the count out."
        )
    else:
        complaint = (
            f"The scores did not converge within the cap of {count} steps: the completeness error is {error:.1%}, "
            f"and they last moved by {moved:.1%}. Raise the cap, or try another baseline."
        )
    if abs(change) < 0.01 * float(scores.abs().sum()):
        complaint += f" The error is a share of the change from the baseline, which is only {change:.2g}."
    return Integral(scores, count, error, complaint)


def note_rough(complaints: list[str], texts: int) -> None:
    """One notice for all the integrals of a table."""
    if complaints:
        notify(f"Integrated gradients is rough on {len(complaints)} of {texts} texts. First: {complaints[0]}")


def _share(part: float, whole: float) -> float:
    return 0.0 if part == 0 else part / whole if whole else float("inf")
