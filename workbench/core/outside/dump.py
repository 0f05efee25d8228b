"""Vectors in context, as ELMo's are dumped, and which of a dump's data sets belongs to which sentence."""

import copy
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise, permutations
from pathlib import Path
from typing import Self

from bertology.model.errors import BertologyError, located, notify
from bertology.model.records import Sentence
from bertology.model.text.alignment import Alignment, Span
from bertology.probes.outside.vectors import Stack, Words
from bertology.probes.outside.words import WholeWords
from bertology.probes.records import SensePair
from bertology.probes.splits import inputs_of
from bertology.workbench.core.outside.files import VectorFile
from bertology.workbench.data.dumps import read_contents, read_dump
from bertology.workbench.data.text import compose, read_lines, shorten

_Given = tuple[str, Words]  # the file and line that a sentence is from, and its words


class SentenceDump(VectorFile):
    """A sentence is found by its words. A dump that has kept none gets them from a file beside it, or by `matched`."""

    def __init__(self, name: str, path: Path) -> None:
        self._beside = path.with_suffix(".sentences.txt")
        contents = self._contents = read_contents(path)
        has_list = contents.names is None and self._beside.is_file()
        super().__init__(name, path, *[self._beside] * has_list)
        self.layers, self.hidden = contents.layers - 1, contents.width
        self._has_sentences = has_list or contents.names is not None
        self._learn(self._listed() if has_list else contents.names or {})

    def _learn(self, names: dict[str, str]) -> None:
        self._names = {_spaced(sentence): name for sentence, name in names.items()}
        self._splits = {sentence.replace(" ", ""): sentence for sentence in self._names}
        self.tokenizer = WholeWords(self.name, self._split, uncased=bool(self._contents.origin.get("uncased")))

    def _listed(self) -> dict[str, str]:
        lines = [(f"{self._beside}:{at}", tuple(line.split())) for at, line in read_lines(self._beside) if line.strip()]
        if problem := self._misfit(lines):
            raise BertologyError(f"{self.name} does not match {self._beside.name}: {problem}")
        return self._in_order(lines)

    def matched(self, parts: Sequence[Sequence[object]]) -> Self:
        given = [[one for record in part for one in self._sentences(record)] for part in parts]
        if self._has_sentences:
            for source, words in (one for part in given for one in part):
                with located(source):
                    self._name_of(words)
            return self
        # The files may have been joined in either order, or be the same file twice.
        distinct = list({tuple(words for _, words in part): part for part in given}.values())
        orders = [[one for part in order for one in part] for order in permutations(distinct)]
        fitting = [order for order in orders if not self._misfit(order)]
        if len(fitting) != 1:
            problem = "They fit with either file first." if fitting else self._misfit(orders[0])
            raise BertologyError(
                f"{self.name} has kept no sentences, so it must hold all those of the data and no others, in their "
                f"order, and its word counts must show it. {problem} {self._way_out}"
            )
        notify(
            f"{self.name} has kept no sentences, so its {len(fitting[0]):,} data sets were matched to the data by "
            f"order. All their word counts agree, but the words cannot be checked. {self._way_out}"
        )
        own = copy.copy(self)
        own._learn(self._in_order(fitting[0]))
        return own

    def read(self, sentences: Sequence[Words]) -> Iterator[Stack]:
        self.check_unchanged()
        self._note_origin()
        yield from read_dump(self.path, list(map(self._name_of, sentences)))
        self.check_unchanged()

    def pooled(self, texts: Sequence[Alignment], spans: Sequence[Sequence[Span]], pooling: str) -> Iterator[Stack]:
        if (written := self._contents.origin.get("pooling", pooling)) != pooling:
            notify(f"{self.name} was written with each word's pieces pooled by {written}, which {pooling} cannot undo.")
        return super().pooled(texts, spans, pooling)

    def _note_origin(self) -> None:
        """Of one of our own dumps, where it is not simply its model's hidden states."""
        origin = self._contents.origin
        if (sites := origin.get("sites")) and not origin.get("is_whole"):
            notify(
                f"The layers of {self.name}, counted from 0, are {', '.join(sites)} of {origin.get('model')}. "
                "A study lines them up as if they were a whole model."
            )
        if hooks := origin.get("interventions"):
            notify(f"{self.name} was written under these interventions: {'; '.join(hooks)}.")

    @property
    def _way_out(self) -> str:
        return f"To match by the words, put the lines that it was made from in {self._beside.name} beside it."

    def _name_of(self, words: Words) -> str:
        sentence = _spaced(" ".join(words))
        if not self._names:
            raise BertologyError(f"{self.name} has kept no sentences, so none can be looked up. {self._way_out}")
        name = self._names.get(sentence)
        if name is None and (path := _spaced(re.sub("/+", "/", sentence).strip("/"))) in self._names:
            # HDF5 tidies the slashes of a sentence that is a data set's name.
            name = self._names[path] if _spaced(self._names[path]) == path else None
        if name is None:
            other = self._splits.get(sentence.replace(" ", ""))
            hint = f"It has other words there: {shorten(other)}." if other else "It must hold all those of the data."
            raise BertologyError(f"{self.name} has no vectors for the sentence {shorten(sentence)}. {hint}")
        if (rows := self._contents.lengths[name]) != len(words):
            raise BertologyError(
                f"{self.name} has {rows} vectors for the {len(words)} words of {shorten(sentence)}. "
                "A dump must have one for each word, and none for pieces, special tokens or padding."
            )
        return name

    def _split(self, text: str) -> list[str]:
        """A raw text has the words that it was dumped with: `It barks.` is found as `It barks .`."""
        letters = "".join(text.split())
        if _spaced(text) in self._names or letters not in self._splits:
            return text.split()
        ends = pairwise([0, *accumulate(map(len, self._splits[letters].split()))])
        words = [letters[start:end] for start, end in ends]
        parts_only = {*accumulate(map(len, text.split()))} <= {*accumulate(map(len, words))}
        return words if parts_only else text.split()

    def _sentences(self, record: object) -> list[_Given]:
        source = getattr(record, "source", "")
        if isinstance(record, Sentence | SensePair):
            return [(source, words) for words in ([record.words] if isinstance(record, Sentence) else record.sentences)]
        return [(source, tuple(self._split(text))) for both in inputs_of(record) for text in both if text is not None]

    def _misfit(self, given: Sequence[_Given]) -> str:
        lengths = self._contents.lengths
        if len(given) != len(lengths):
            return f"It has {len(lengths):,} data sets for {len(given):,} sentences."
        for (source, words), (name, rows) in zip(given, lengths.items(), strict=True):
            if rows != len(words):
                where = source or shorten(" ".join(words))
                return f"The data set {name} has {rows} vectors, and its sentence ({where}) has {len(words)} words."
        return ""

    def _in_order(self, given: Sequence[_Given]) -> dict[str, str]:
        names = {" ".join(words): name for (_, words), name in zip(given, self._contents.lengths, strict=True)}
        if repeats := len(given) - len(names):
            notify(f"{self.name} repeats {repeats:,} of its sentences. All copies of one get the last one's vectors.")
        return names


def _spaced(sentence: str) -> str:
    return compose(" ".join(sentence.split()))
