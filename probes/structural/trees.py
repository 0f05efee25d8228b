"""Gold trees as distances and depths, and the tree that a matrix of distances implies. Words count from 0 here."""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bertology.model.errors import BertologyError
from bertology.model.records import NO_LABEL, Sentence

Array = NDArray[Any]
Edge = tuple[int, int]  # the earlier word first


@dataclass(frozen=True, eq=False)
class Tree:
    words: tuple[str, ...]
    distances: Array  # (words, words): edges on the path between two words
    depths: Array  # (words,): edges up to the root
    scored: Array  # (words,): False at punctuation

    def __len__(self) -> int:
        return len(self.words)

    @classmethod
    def of(cls, sentence: Sentence) -> Self:
        heads, where = sentence.heads, sentence.source or repr(sentence.text)
        if heads is None:
            raise BertologyError(f"{where}: the sentence has no heads, and a structural probe needs dependency trees.")
        count = len(sentence.words)
        if len(heads) != count or heads.count(0) != 1 or not all(0 <= head <= count for head in heads):
            raise BertologyError(f"{where}: a tree needs exactly one root, and a head in the sentence for each word.")
        above = np.zeros((count, count), np.float32)  # each word's path to the root, itself included
        for word in range(count):
            at = word
            while at >= 0:
                if above[word, at]:
                    raise BertologyError(f"{where}: the heads form a cycle through {sentence.words[at]!r}.")
                above[word, at], at = 1, heads[at] - 1
        lengths = above.sum(1)
        distances = lengths[:, None] + lengths - 2 * above @ above.T
        return cls(sentence.words, distances, lengths - 1, not_punctuation(sentence))

    @cached_property
    def edges(self) -> frozenset[Edge]:
        """The undirected edges between words that are not punctuation."""
        linked = np.triu(self.distances == 1) & self.scored & self.scored[:, None]
        return frozenset((int(first), int(second)) for first, second in np.argwhere(linked))


class Trees:
    """The gold trees of some sentences. Their words, laid end to end, are the rows of a matrix of vectors."""

    def __init__(self, sentences: Iterable[Sentence]) -> None:
        self._trees = [Tree.of(sentence) for sentence in sentences]
        self.starts = [0, *accumulate(map(len, self._trees))]

    def __len__(self) -> int:
        return len(self._trees)

    def __iter__(self) -> Iterator[Tree]:
        return iter(self._trees)

    def __getitem__(self, index: int) -> Tree:
        return self._trees[index]

    def check(self, vectors: Array) -> None:
        if vectors.ndim != 2 or len(vectors) != self.starts[-1]:
            raise BertologyError(f"The trees have {self.starts[-1]} words, but the vectors have shape {vectors.shape}.")


def not_punctuation(sentence: Sentence) -> Array:
    """By the UPOS tag, or by its characters where a word has none."""
    return np.array(
        [
            any(unicodedata.category(character)[0] != "P" for character in word) if tag == NO_LABEL else tag != "PUNCT"
            for word, tag in zip(sentence.words, sentence.labels("upos"), strict=True)
        ],
        dtype=bool,
    )


def decode_edges(distances: Array, keep: Array) -> list[Edge]:
    """The minimum spanning tree over the words where `keep` is true, by Prim's algorithm.

    SciPy's would read a distance of zero as "no edge", and two words may well have the same vector.
    """
    words = np.flatnonzero(keep)
    if len(words) < 2:
        return []
    weights = distances[np.ix_(words, words)].astype(np.float64)
    cost, parent = np.full(len(words), np.inf), np.zeros(len(words), int)
    edges, newest = [], 0
    for _ in range(len(words) - 1):
        weights[:, newest] = cost[newest] = np.inf
        closer = weights[newest] < cost
        cost[closer], parent[closer] = weights[newest, closer], newest
        newest = int(cost.argmin())
        first, second = sorted((int(words[parent[newest]]), int(words[newest])))
        edges.append((first, second))
    return sorted(edges)
