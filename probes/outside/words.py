"""The tokenizer of outside vectors: every word is one token, and nothing is added."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from tokenizers.pre_tokenizers import BertPreTokenizer

from bertology.model.errors import BertologyError
from bertology.model.text.alignment import Alignment, Span
from bertology.model.text.tokenizer import Tokenizer
from bertology.probes.outside.stand_in import StandIn

Split = Callable[[str], Sequence[str]]  # the words of a raw text, each a stretch of it, in order


def split_as_bert(text: str) -> list[str]:
    """At spaces and punctuation, so that a table of words meets the same words as BERT does."""
    return [word for word, _ in BertPreTokenizer().pre_tokenize_str(text)]


class WholeWords(StandIn, Tokenizer):
    """Ids are hashes of the words, and serve only to tell copies. With `uncased`, case makes no difference to them."""

    fingerprint = "whole words"

    def __init__(self, name: str, split: Split, *, uncased: bool) -> None:
        self.name, self._words_of, self._uncased = name, split, uncased
        self.met: set[str] = set()  # so that one pass through a large file can fetch all that will be wanted

    def encode(self, text: str, pair: str | None = None, *, max_length: int | None = None) -> Alignment:
        texts = (text,) if pair is None else (text, pair)
        if not all(isinstance(one, str) for one in texts):
            raise BertologyError(f"A text must be a string, not {texts[-1] if isinstance(text, str) else text!r:.60}.")
        return self._aligned(texts, [self._words_of(one) for one in texts])

    def encode_words(self, sentences: Iterable[Sequence[str]]) -> list[Alignment]:
        return [self._aligned((" ".join(words),), [words]) for words in sentences]

    def _aligned(self, texts: tuple[str, ...], sides: Sequence[Sequence[str]]) -> Alignment:
        words = tuple(word for side in sides for word in side)
        if not words:
            raise BertologyError(f"A text has no words, so {self.name} has no vector for it.")
        self.met.update(words)
        return Alignment(
            texts=texts,
            ids=tuple(_id(word.lower() if self._uncased else word) for word in words),
            tokens=words,
            offsets=tuple(span for text, side in zip(texts, sides, strict=True) for span in _offsets(text, side)),
            segments=tuple(segment for segment, side in enumerate(sides) for _ in side),
            special=(False,) * len(words),
            word_of=tuple(range(len(words))),
            words=words,
        )


@lru_cache(maxsize=2**16)
def _id(word: str) -> int:
    return int.from_bytes(hashlib.blake2b(word.encode(errors="replace"), digest_size=7).digest())


def _offsets(text: str, words: Sequence[str]) -> Iterable[Span]:
    end = 0
    for word in words:
        start = text.index(word, end)
        yield start, (end := start + len(word))
