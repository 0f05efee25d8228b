"""The sentences that an analysis runs on, from files or from memory."""

import hashlib
import os
import random
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from bertology.model.errors import BertologyError, notify
from bertology.model.records import Sentence
from bertology.model.storage import PathLike
from bertology.model.text.alignment import Alignment
from bertology.workbench.data import read_conllu, read_texts, resolve
from bertology.workbench.data.conllu import is_conllu

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench

# One string or path names a file, a folder or a data set. In a list, a string is a sentence, a list of strings is a
# sentence's words, and only a `Path` names a file: text that someone typed is never opened as one.
Texts: TypeAlias = PathLike | Sequence[str | os.PathLike[str] | Sequence[str] | Sentence]
Text: TypeAlias = str | Sentence

MAX_WORDS = 10_000
_FILE_NAME = re.compile(r"\S+\.(txt|conllu|tsv|csv|jsonl?|gz)")


def read_sentences(texts: Texts, text_column: str | None = None) -> list[Text]:
    """Raw strings, or records where the words are given."""
    found: list[Text] = []
    for item in [texts] if isinstance(texts, str | os.PathLike) else texts:
        if isinstance(item, os.PathLike) or item is texts:
            for path in resolve(item):  # type: ignore[arg-type]
                found += read_conllu(path) if is_conllu(path) else read_texts(path, text_column=text_column)
        elif isinstance(item, str | Sentence):
            if isinstance(item, str) and _FILE_NAME.fullmatch(item):
                notify(f"{item!r} was read as a sentence. To name a file in a list, give a pathlib.Path.")
            found.append(item)
        elif isinstance(item, list | tuple) and all(isinstance(word, str) for word in item):
            found.append(Sentence(tuple(item)))
        else:
            raise BertologyError(f"A sentence must be a string or a list of words, not {item!r:.60}.")
    kept = [text for text in found if text_of(text).strip()]
    if not kept:
        raise BertologyError("No sentences were given.")
    if len(kept) < len(found):
        notify(f"{len(found) - len(kept)} of the sentences are empty and were left out.")
    return kept


def text_of(text: Text) -> str:
    return text if isinstance(text, str) else text.text


def sample(texts: list[Text], max_words: int | None, seed: int) -> list[Text]:
    """Random whole sentences, in their first order, up to the one that reaches `max_words` (counted at spaces)."""
    if max_words is None:
        return texts
    if max_words < 1:
        raise BertologyError(f"max_words must be at least 1, not {max_words}.")
    chosen: list[int] = []
    words = 0
    for index in random.Random(seed).sample(range(len(texts)), len(texts)):
        if words >= max_words:
            notify(f"A random {len(chosen):,} of the {len(texts):,} sentences were used. Raise max_words for more.")
            break
        chosen.append(index)
        words += len(text_of(texts[index]).split())
    return [texts[index] for index in sorted(chosen)]


def align(wb: "Workbench", texts: Sequence[Text]) -> list[Alignment]:
    """Nothing is cut: what is too long for the model is read in windows later."""
    given = iter(wb.tokenizer.encode_words(text.words for text in texts if isinstance(text, Sentence)))
    return [wb.tokenizer.encode(text) if isinstance(text, str) else next(given) for text in texts]


def words_of(alignment: Alignment) -> list[str]:
    """Without the special tokens."""
    return [alignment.words[alignment.word_of[start]] for start, _ in alignment.text_word_spans]


def describe_texts(texts: Texts, read: Sequence[Text]) -> dict[str, Any]:
    """For provenance: where the sentences came from, and a hash of those that were used."""
    content = repr([text if isinstance(text, str) else (text.words, text.heads) for text in read])
    named = isinstance(texts, str | os.PathLike)
    return {
        "data": texts if named else [item for item in texts if isinstance(item, os.PathLike)],  # type: ignore[union-attr]
        "data_hash": hashlib.sha256(content.encode(errors="replace")).hexdigest(),
    }
