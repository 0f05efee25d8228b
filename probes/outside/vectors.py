"""What probes and geometry ask of outside vectors, whatever file they are in."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from bertology.model.errors import BertologyError, notify
from bertology.model.sites import Site, parse_layers, stream_site
from bertology.model.text.alignment import Alignment, Span
from bertology.probes.outside.stand_in import StandIn, needs_model
from bertology.probes.outside.words import WholeWords

Words = tuple[str, ...]
Stack = NDArray[np.float32]  # (layers, words, width)


class WordVectors(StandIn, ABC):
    """Its layers count from 0 to `layers`, as a model's do. A word whose vector is all zeros is unknown."""

    tokenizer: WholeWords
    layers: int
    hidden: int
    max_length, causal = 2**62, False  # nothing is ever cut
    lookup = ""  # how a word is searched for, as a notice says it

    @abstractmethod
    def fingerprint(self, *, fresh: bool = False) -> str:
        """The hash of the file."""

    @abstractmethod
    def read(self, sentences: Sequence[Words]) -> Iterator[Stack]:
        """One array a sentence."""

    def matched(self, parts: Sequence[Sequence[object]]) -> "WordVectors":
        """Given the records of each data argument, whole and in order, before any is sampled or split off."""
        return self

    def choose_layers(self, layers: str | int | Iterable[int] | None) -> list[int]:
        """A single layer is the baseline for any layers that the models beside it are read at."""
        if self.layers or layers is None or layers == "all":
            try:
                return parse_layers(layers, self.layers)
            except BertologyError as error:
                raise BertologyError(f"{self.name}: {error}") from None
        if 0 not in parse_layers(layers, 256):
            notify(f"{self.name} has only one layer, numbered 0, and that is used whichever layers are asked for.")
        return [0]

    def sites(self, names: Sequence[str]) -> list[Site]:
        known = {stream_site(layer): Site(layer, "out") for layer in range(self.layers + 1)}
        if others := [name for name in names if name not in known]:
            raise needs_model(self.name, f"The site {others[0]}")
        return [known[name] for name in dict.fromkeys(names)]

    def known(self, texts: Sequence[Alignment], spans: Sequence[Sequence[Span]]) -> list[list[bool]]:
        """For each span of each text, whether all its words have a vector. Those that lack one are counted."""
        tally = _Tally(self)
        found = [tally.add(*each) for each in zip(texts, spans, self._stacks(texts), strict=True)]
        tally.note("They are left out.")
        return [[bool(has[start:end].all()) for start, end in own] for has, own in zip(found, spans, strict=True)]

    def pooled(self, texts: Sequence[Alignment], spans: Sequence[Sequence[Span]], pooling: str) -> Iterator[Stack]:
        """For each text, (layers, spans, width). A span is pooled over the words that are known."""
        tally = _Tally(self)
        for text, own, stack in zip(texts, spans, self._stacks(texts), strict=True):
            has, vectors = tally.add(text, own, stack), np.zeros((len(stack), len(own), self.hidden), np.float32)
            for row, (start, end) in enumerate(own):
                if end - start == 1:
                    vectors[:, row] = stack[:, start]
                elif len(words := start + np.flatnonzero(has[start:end])):
                    chosen = {"mean": words, "first": words[:1], "last": words[-1:]}[pooling]
                    vectors[:, row] = stack[:, chosen].mean(1)
            yield vectors
        tally.note("Each gets the zero vector, whose cosine with any other is 0, and has no part in a span's vector.")

    def _stacks(self, texts: Sequence[Alignment]) -> Iterator[Stack]:
        """The two texts of a pair are read apart."""
        sides = [
            tuple(word for word, own in zip(text.words, text.segments, strict=True) if own == segment)
            for text in texts
            for segment in range(len(text.texts))
        ]
        found = self.read(sides)
        for text in texts:
            yield np.concatenate([next(found) for _ in text.texts], axis=1)
        next(found, None)  # lets the reader close its file


class _Tally:
    def __init__(self, source: WordVectors) -> None:
        self._source, self._words, self._unknown = source, 0, Counter[str]()

    def add(self, text: Alignment, spans: Sequence[Span], stack: Stack) -> NDArray[np.bool_]:
        has, wanted = np.asarray(stack.any(axis=(0, 2))), sorted({at for span in spans for at in range(*span)})
        self._words += len(wanted)
        self._unknown.update(text.words[at] for at in wanted if not has[at])
        return has

    def note(self, fate: str) -> None:
        count, source = self._unknown.total(), self._source
        such = ", ".join(repr(word[:30]) for word, _ in self._unknown.most_common(3))
        if count and count == self._words:
            raise BertologyError(f"None of the {count:,} words is in {source.name}{source.lookup}, such as {such}.")
        if count:
            notify(
                f"{count:,} of {self._words:,} words ({count / self._words:.1%}) are unknown to "
                f"{source.name}{source.lookup}, such as {such}. {fate}"
            )
