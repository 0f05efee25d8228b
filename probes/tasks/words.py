"""One label a word."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bertology.model.errors import BertologyError
from bertology.model.records import NO_LABEL, Sentence
from bertology.model.text.tokenizer import Tokenizer
from bertology.probes.activations import Passage
from bertology.probes.tasks.items import Items


def word_passages(tokenizer: Tokenizer, sentences: Sequence[Sentence]) -> list[Passage]:
    """Always all words, so that every task on a treebank reads the same cached activations."""
    return [Passage.of_words(text) for text in tokenizer.encode_words(sentence.words for sentence in sentences)]


def require_heads(sentence: Sentence) -> tuple[int, ...]:
    if sentence.heads is None:
        raise BertologyError(f"{sentence.source or sentence.text}: this task needs trees, and the sentence has none.")
    return sentence.heads


def tree_depths(sentence: Sentence) -> list[int]:
    """How many arcs lie between each word and the root."""
    heads, depths = require_heads(sentence), []
    for head in heads:
        depth = 0
        while head:
            head, depth = heads[head - 1], depth + 1
            if depth > len(heads):
                raise BertologyError(f"{sentence.source or sentence.text}: the heads form a cycle.")
        depths.append(depth)
    return depths


def word_items(
    tokenizer: Tokenizer, sentences: Sequence[Sentence], column: str, *, labelled_only: bool = False
) -> Items:
    """Every word with its label in a column or feature, or with its `depth`. `_` is a class unless `labelled_only`."""
    labels: NDArray[Any]
    if column == "depth":
        labels = np.array([depth for sentence in sentences for depth in tree_depths(sentence)], float)
    else:
        labels = np.array([label for sentence in sentences for label in sentence.labels(column)])
    words = [word for sentence in sentences for word in sentence.words]
    groups = np.repeat(np.arange(len(sentences)), [len(sentence.words) for sentence in sentences])
    rows = None
    if labelled_only and column != "depth":
        chosen = np.flatnonzero(labels != NO_LABEL)
        rows, labels, groups, words = chosen[:, None], labels[chosen], groups[chosen], [words[row] for row in chosen]
    return Items(
        passages=word_passages(tokenizer, sentences),
        labels=labels,
        groups=groups,
        texts=[sentence.text for sentence in sentences],
        names=words,
        types=[word.lower() for word in words],
        rows=rows,
    )
