"""One vector a word: the text files of GloVe, Word2Vec and fastText."""

import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bertology.probes.outside.vectors import Stack, Words
from bertology.probes.outside.words import WholeWords, split_as_bert
from bertology.workbench.core.outside.files import VectorFile
from bertology.workbench.data.text import compose
from bertology.workbench.data.vector_lines import read_layout, read_vectors


class WordTable(VectorFile):
    """Keeps the vectors of the words that its tokenizer has met, and no others."""

    layers = 0
    lookup = " (as written or in lower case)"

    def __init__(self, name: str, path: Path) -> None:
        super().__init__(name, path)
        self._layout = read_layout(path)
        self.hidden = self._layout.width
        self.tokenizer = WholeWords(name, split_as_bert, uncased=True)
        self._kept: dict[str, NDArray[np.float32]] = {}
        self._lock = threading.Lock()

    def read(self, sentences: Sequence[Words]) -> Iterator[Stack]:
        self.check_unchanged()
        with self._lock:
            if missing := {word for words in sentences for word in words} - self._kept.keys():
                self._fetch(missing | (self.tokenizer.met.copy() - self._kept.keys()))
        for words in sentences:
            yield np.array([self._kept[word] for word in words], np.float32).reshape(1, len(words), self.hidden)

    def _fetch(self, words: set[str]) -> None:
        spellings = {word: (compose(word), compose(word.lower())) for word in words}
        found = read_vectors(self.path, self._layout, {one for both in spellings.values() for one in both})
        self.check_unchanged()
        zeros = np.zeros(self.hidden, np.float32)
        self._kept |= {word: found.get(exact, found.get(lower, zeros)) for word, (exact, lower) in spellings.items()}
