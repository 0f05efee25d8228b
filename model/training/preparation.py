"""Vocabularies and token stores, made once for a corpus and its settings and then found in a cache."""

import hashlib
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from bertology.model.errors import BertologyError, notify
from bertology.model.fingerprints import spelled
from bertology.model.storage import write_text
from bertology.model.text.scripts import marks_are_letters
from bertology.model.text.tokenizer import Tokenizer
from bertology.model.text.unknown import note_unknown_share
from bertology.model.text.vocabulary import read_vocabulary
from bertology.model.training.corpora import trim_corpora, using
from bertology.model.training.corpus import Corpus, Documents, train_vocabulary
from bertology.model.training.recipe import Recipe
from bertology.model.training.store import FORMAT_VERSION, Store, open_store, write_store

_NOTABLE_UNKNOWN = 0.005  # share of the tokens
_NOTABLE_EXCESS = 0.2  # share of the tokens that are held out beyond what was asked


def cached_vocabulary(documents: Documents, corpus: Corpus, recipe: Recipe, cache: Path) -> Path:
    def prepare(folder: Path) -> Path:
        if not (path := folder / "vocab.txt").is_file():
            pieces = train_vocabulary(
                documents, corpus, size=recipe.vocab_size, cased=recipe.cased, sample=recipe.vocab_sample
            )
            write_text(path, "".join(f"{piece}\n" for piece in pieces))
        return path

    # Release 0.1.0 stripped marks from every uncased text, so what it stored for such a corpus must not be found.
    opening = islice((character for document in documents() for line in document.lines for character in line), 10**6)
    marks = ["marks"] * (not recipe.cased and marks_are_letters(Counter(opening)))
    name = _name("vocabulary", corpus, recipe.vocab_size, recipe.cased, recipe.vocab_sample, *marks)
    with using(cache / name, prepare) as path:
        return path


def open_vocabulary(path: Path, *, cased: bool | None = None) -> Tokenizer:
    """Without `cased`, the vocabulary is cased if its pieces hold capitals."""
    if not path.is_file():
        raise BertologyError(f"There is no vocabulary file {path}.")
    try:
        tokenizer = read_vocabulary(path, None if cased is None else {"do_lower_case": not cased})
    except BertologyError as error:
        raise BertologyError(f"{path} is not a WordPiece vocabulary with one piece a line. {error}") from error
    if gaps := [number for number in range(tokenizer.vocab_size) if tokenizer.backend.id_to_token(number) is None]:
        raise BertologyError(f"{path}:{gaps[0] + 1}: this piece stands in the vocabulary twice.")
    if tokenizer.vocab_size == len(tokenizer.special_ids):
        raise BertologyError(f"{path} holds only the special tokens.")
    return tokenizer


@contextmanager
def cached_store(documents: Documents, corpus: Corpus, tokenizer: Tokenizer, cache: Path) -> Iterator[Store]:
    """The same corpus and tokenizer always give the same store, so a run can go on after its store was evicted."""

    def prepare(folder: Path) -> Store:
        if (path := folder / "store").exists():
            with suppress(BertologyError, KeyError):
                return open_store(path)
            notify(f"The tokenized corpus in {path} is damaged, and is made again.")
            shutil.rmtree(path)
        write_store(documents, corpus, tokenizer, path)
        return open_store(path)

    with using(cache / _name("tokens", corpus, tokenizer.fingerprint, FORMAT_VERSION), prepare) as store:
        trim_corpora(cache)
        yield store


def check_store(store: Store, tokenizer: Tokenizer, recipe: Recipe) -> None:
    for name, text in (("training", store.training), ("held-out", store.held_out)):
        if not len(text.tokens):
            raise BertologyError(f"The corpus is too small to split: its {name} documents give no pieces.")
        if recipe.next_sentence and not len(text.joints):
            raise BertologyError(
                f"No {name} document has two sentences, so there is no next sentence to predict. "
                "Put blank lines only between documents, or train with --no-next-sentence."
            )
    unknown, pieces = int(store.counts[tokenizer.unk_id]), len(store.training.tokens) - len(store.training.documents)
    if unknown > 0.5 * pieces:
        raise BertologyError(
            f"The vocabulary does not suit the corpus: {unknown / pieces:.0%} of the pieces are unknown to it, and "
            "read as [UNK]. Without --vocab or --base, one is trained on the corpus; raise --vocab-size for a large "
            "alphabet."
        )
    note_unknown_share(unknown, pieces, "the training text", above=_NOTABLE_UNKNOWN)
    held = len(store.held_out.tokens) / (len(store.held_out.tokens) + len(store.training.tokens))
    if held > recipe.held_out + _NOTABLE_EXCESS:
        notify(
            f"{held:.0%} of the text is held out and not trained on, since the corpus has few different documents, "
            "or a few very long ones. Give more text, or divide it: in plain text, a blank line ends a document."
        )
    if store.empty_lines:
        notify(f"{store.empty_lines:,} lines or sentences of the corpus gave no piece and are left out.")


def _name(kind: str, corpus: Corpus, *settings: object) -> str:
    key = hashlib.sha256(spelled((corpus.digest, corpus.last_held_out, *settings)).encode()).hexdigest()
    return f"{kind}-{key[:24]}"
