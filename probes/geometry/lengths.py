"""Vectors that dwarf the others, as those of a few tokens do in the stream of a pre-norm model (Sun et al. 2024)."""

from torch import Tensor

DOMINATED = "a few tokens have vectors over five times as long as the median, and hold most of the variance"


def dwarfing(vectors: Tensor) -> Tensor:
    """(items, width) -> which items those are. None is, unless together they hold most of the variance."""
    lengths, variance = vectors.norm(dim=1), (vectors - vectors.mean(0)).square().sum(1)
    long: Tensor = lengths > 5 * lengths.median()
    return long & (variance[long].sum() > variance.sum() / 2)
