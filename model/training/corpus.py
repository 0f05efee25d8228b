"""A first pass over a corpus, which settles what is held out, and the vocabulary trained on the rest."""

import hashlib
import heapq
import random
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import tokenizers

from bertology.model.errors import BertologyError, notify
from bertology.model.progress import report
from bertology.model.records import Document
from bertology.model.text.scripts import marks_are_letters
from bertology.model.text.vocabulary import SPECIAL_TOKENS, wordpiece

Documents = Callable[[], Iterable[Document]]  # each call starts again at the first

_FEWEST_DOCUMENTS = 2  # on each side of the split, since a random second sentence comes from another document
_MOST_HELD_OUT = 2000  # documents
_RAREST_CHARACTER = 1e-6  # share of the text; rarer ones are left to [UNK]
_UNDIVIDED = 500  # lines a document, on average, from which a corpus is taken to mark no documents
_PASSAGE = 50  # sentences, at most
# Rough on purpose: a wrong boundary costs one odd training pair. Initials and "Mr." end no sentence.
_SENTENCE_END = re.compile(
    r"""[.!?](?<!\b\w\.)(?<!\b[A-Z][a-z]\.)["'”’)»]*\s+(?=[^a-z\s])|[.!?](?<=\s.)\s+|[。！？।؟]\s*"""
)


@dataclass(frozen=True)
class Corpus:
    """A document is held out by the hash of its text, so the split ignores seed and order, and copies stay together."""

    digest: str
    characters: int
    last_held_out: str
    passage: int = 0  # sentences that stand for a document; 0 for the corpus' own

    def read(self, documents: Documents, task: str) -> Iterator[tuple[Document, bool]]:
        """Each document, and whether it is held out."""
        done = 0
        for document in _passages(documents, self.passage):
            report(task, done, self.characters)
            done += sum(map(len, document.lines))
            yield document, _hash(document) <= self.last_held_out
        if done != self.characters:
            raise BertologyError("The corpus changed while it was being read.")
        report(task, done, done)


def split_sentences(line: str) -> list[str]:
    ends = [match.end() for match in _SENTENCE_END.finditer(line)]
    return [line[start:end] for start, end in zip([0, *ends], [*ends, len(line)], strict=True) if start < end]


def survey(documents: Documents, *, held_out: float, passage: int | None = None) -> Corpus:
    """Unless `passage` is given, a corpus with too few documents to hold some out is cut into passages."""
    digest, count, lines, characters, source = hashlib.sha256(), 0, 0, 0, ""
    lowest: set[str] = set()
    kept = _MOST_HELD_OUT + _FEWEST_DOCUMENTS
    for document in _passages(documents, passage or 0):
        key = _hash(document)
        digest.update(key.encode())
        count, lines, source = count + 1, lines + len(document.lines), document.source
        characters += sum(map(len, document.lines))
        lowest.add(key)
        if len(lowest) > 2 * kept:
            lowest = set(heapq.nsmallest(kept, lowest))
    is_too_small = len(lowest) < 2 * _FEWEST_DOCUMENTS
    # Long files without blank lines: holding out two of a few would take far more than the share.
    is_undivided = held_out * count < _FEWEST_DOCUMENTS and lines >= _UNDIVIDED * count
    if passage is None and (is_too_small or is_undivided):
        sentences = sum(len(split_sentences(line)) for document in documents() for line in document.lines)
        corpus = survey(documents, held_out=held_out, passage=min(max(2, sentences // 20), _PASSAGE))
        notify(
            f"The corpus marks too few documents to hold some out, so every {corpus.passage} sentences count as one. "
            "In plain text, a blank line ends a document. If the sentences are shuffled, use --no-next-sentence."
        )
        return corpus
    if is_too_small:
        where = f" (the last starts at {source})" if source else ""
        raise BertologyError(
            f"The corpus is too small to split: it has {len(lowest)} different document{'s' * (len(lowest) != 1)}"
            f"{where}, and {2 * _FEWEST_DOCUMENTS} are needed, or {4 * _FEWEST_DOCUMENTS} different sentences."
        )
    held = min(max(round(held_out * count), _FEWEST_DOCUMENTS), _MOST_HELD_OUT, len(lowest) - _FEWEST_DOCUMENTS)
    return Corpus(digest.hexdigest(), characters, sorted(lowest)[held - 1], passage or 0)


def _passages(documents: Documents, size: int) -> Iterator[Document]:
    """Runs of `size` sentences, each within a document. With 0, the documents as they are."""
    for document in documents():
        if size:
            sentences = tuple(sentence for line in document.lines for sentence in split_sentences(line))
            yield from (replace(document, lines=sentences[at : at + size]) for at in range(0, len(sentences), size))
        else:
            yield document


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
    typed: Counter[str] = Counter()
    for line in lines:
        typed.update(line)
    marks = {"strip_accents": False} if marks_are_letters(typed) else {}
    backend = wordpiece(SPECIAL_TOKENS, lowercase=not cased, settings=marks).backend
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
