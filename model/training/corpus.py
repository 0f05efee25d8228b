"""A first pass over a corpus, which settles what is held out, and the vocabulary trained on the rest."""

import hashlib
import heapq
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import tokenizers

from bertology.model.errors import BertologyError
from bertology.model.progress import report
from bertology.model.records import Document
from bertology.model.text.vocabulary import SPECIAL_TOKENS, wordpiece

Documents = Callable[[], Iterable[Document]]  # each call starts again at the first

_FEWEST_DOCUMENTS = 2  # on each side of the split, since a random second sentence comes from another document
_MOST_HELD_OUT = 2000  # documents
_RAREST_CHARACTER = 1e-6  # share of the text; rarer ones are left to [UNK]


@dataclass(frozen=True)
class Corpus:
    """A document is held out by the hash of its text, so the split ignores seed and order, and copies stay together."""

    digest: str
    characters: int
    last_held_out: str

    def read(self, documents: Documents, task: str) -> Iterator[tuple[Document, bool]]:
        """Each document, and whether it is held out."""
        done = 0
        for document in documents():
            report(task, done, self.characters)
            done += sum(map(len, document.lines))
            yield document, _hash(document) <= self.last_held_out
        if done != self.characters:
            raise BertologyError("The corpus changed while it was being read.")
        report(task, done, done)


def survey(documents: Documents, *, held_out: float) -> Corpus:
    digest, count, characters, source = hashlib.sha256(), 0, 0, ""
    lowest: set[str] = set()
    kept = _MOST_HELD_OUT + _FEWEST_DOCUMENTS
    for document in documents():
        key = _hash(document)
        digest.update(key.encode())
        count, characters, source = count + 1, characters + sum(map(len, document.lines)), document.source
        lowest.add(key)
        if len(lowest) > 2 * kept:
            lowest = set(heapq.nsmallest(kept, lowest))
    if len(lowest) < 2 * _FEWEST_DOCUMENTS:
        where = f" (the last starts at {source})" if source else ""
        raise BertologyError(
            f"The corpus is too small to split: it has {len(lowest)} different document{'s' * (len(lowest) != 1)}"
            f"{where}, and {2 * _FEWEST_DOCUMENTS} are needed. In plain text, a blank line ends a document."
        )
    held = min(max(round(held_out * count), _FEWEST_DOCUMENTS), _MOST_HELD_OUT, len(lowest) - _FEWEST_DOCUMENTS)
    return Corpus(digest.hexdigest(), characters, sorted(lowest)[held - 1])


def train_vocabulary(documents: Documents, corpus: Corpus, *, size: int, cased: bool, sample: int) -> list[str]:
    """WordPiece pieces, from about `sample` characters spread over the training text, which bounds the memory.

    The library breaks ties between merges differently each time, so callers keep the result.
    """
    chance, share = random.Random(0), sample / corpus.characters
    lines = [
        line.replace("[UNK]", " ")
        for document, held_out in corpus.read(documents, "Sampling text for the vocabulary")
        if not held_out
        for line in document.lines
        if chance.random() < share
    ]
    backend = wordpiece(SPECIAL_TOKENS, lowercase=not cased).backend
    typed: Counter[str] = Counter()
    for line in lines:
        typed.update(line)
    floor = _RAREST_CHARACTER * typed.total()
    common = " ".join(character for character, count in typed.items() if count >= floor)
    alphabet = len(set(backend.normalizer.normalize_str(common)) - {" "})
    if not alphabet:
        raise BertologyError("The text sampled for the vocabulary has no characters to make pieces of.")
    trainer = tokenizers.trainers.WordPieceTrainer(
        vocab_size=size,
        special_tokens=list(SPECIAL_TOKENS),
        limit_alphabet=min(alphabet, (size - len(SPECIAL_TOKENS)) // 2),  # a character may need its ## form too
        show_progress=False,
    )
    report("Training the vocabulary", 0, 1)
    backend.train_from_iterator(lines, trainer)
    report("Training the vocabulary", 1, 1)
    numbers: dict[str, int] = backend.get_vocab()
    return sorted(numbers, key=numbers.__getitem__)


def _hash(document: Document) -> str:
    return hashlib.sha256("\n".join(document.lines).encode()).hexdigest()
