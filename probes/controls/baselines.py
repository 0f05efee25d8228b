"""What can be had without a model, and the control task."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def predict_constant(labels: NDArray[Any], count: int) -> NDArray[Any]:
    """The commonest training label, or the mean of numbers, `count` times."""
    return np.full(count, _typical(labels.tolist()))


def predict_by_type(types: Sequence[str], labels: NDArray[Any], test_types: Sequence[str]) -> NDArray[Any]:
    """Each word's commonest (or mean) training label; that of all words for one that training lacks."""
    seen = defaultdict(list)
    for word, label in zip(types, labels.tolist(), strict=True):
        seen[word].append(label)
    typical, otherwise = {word: _typical(found) for word, found in seen.items()}, _typical(labels.tolist())
    return np.array([typical.get(word, otherwise) for word in test_types])


def control_labels(types: Sequence[str], labels: NDArray[Any], *, seed: int = 0) -> NDArray[Any]:
    """The control task of Hewitt and Liang (2019): each word type has one label, drawn from those in `labels`.

    The draw depends only on the word and the seed, so a word has the same label in training and in testing.
    """
    draws = {
        word: int.from_bytes(hashlib.blake2b(f"{seed} {word}".encode(), digest_size=8).digest()) % len(labels)
        for word in set(types)
    }
    return np.sort(labels)[[draws[word] for word in types]]


def _typical(labels: list[Any]) -> Any:
    return sum(labels) / len(labels) if isinstance(labels[0], float) else Counter(labels).most_common(1)[0][0]
