"""The one shape that every probing task takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bertology.probes.activations import Passage

Vectors = NDArray[np.float32]


def side_by_side(*spans: Vectors) -> Vectors:
    return spans[0] if len(spans) == 1 else np.hstack(spans)


def with_product(first: Vectors, second: Vectors) -> Vectors:
    """The product lets a linear probe see whether two vectors match, which it cannot from the two side by side."""
    return np.hstack([first, second, first * second])


def symmetric(first: Vectors, second: Vectors) -> Vectors:
    return np.hstack([np.abs(first - second), first * second])


def cosine(first: Vectors, second: Vectors) -> Vectors:
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return np.asarray((first * second).sum(1) / np.maximum(lengths, 1e-30))[:, None]


@dataclass(frozen=True, kw_only=True, eq=False)
class Items:
    """Labelled things, each made of one or two of the passages' spans. The arrays have one entry an item."""

    passages: Sequence[Passage]
    labels: NDArray[Any]  # strings for classes, floats for numbers
    groups: NDArray[np.int64]  # which record each item is from
    texts: Sequence[str]  # one a record
    names: Sequence[str]  # for people; empty strings where the item is the whole text
    types: Sequence[str] | None = None  # in lower case, the word that a probe could memorise; None for whole texts
    rows: NDArray[np.int64] | None = None  # (items, 1 or 2) among all spans; None if each span is an item
    combine: Callable[..., Vectors] = side_by_side
    nearer: NDArray[np.bool_] | None = None  # of two candidates for a pronoun, whether this is the nearer

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def is_number(self) -> bool:
        return self.labels.dtype.kind == "f"

    def features(self, vectors: Vectors) -> Vectors:
        """(items, features) from one vector a span."""
        return vectors if self.rows is None else self.combine(*(vectors[rows] for rows in self.rows.T))
