"""A corpus tokenized once, as flat files that are memory-mapped."""

import json
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
from numpy.typing import NDArray

from bertology.model.errors import BertologyError
from bertology.model.storage import atomic, check_format_version, read_json
from bertology.model.text.tokenizer import Tokenizer
from bertology.model.training.corpus import Corpus, Documents, split_sentences

FORMAT_VERSION = 1
_PARTS = ("training", "held_out")
_ARRAYS = ("tokens", "documents", "sentences", "joints")
_CHARACTERS_AT_ONCE = 200_000


@dataclass(frozen=True, eq=False)
class SplitText:
    """Documents end to end, each closed by [SEP]. The other arrays are positions in `tokens`."""

    tokens: NDArray[Any]
    documents: NDArray[np.int64]  # where each starts
    sentences: NDArray[np.int64]  # where each starts
    joints: NDArray[np.int64]  # the starts of those sentences that follow another in their document


@dataclass(frozen=True, eq=False)
class Store:
    training: SplitText
    held_out: SplitText
    counts: NDArray[np.int64]  # of each piece in the training text
    empty_lines: int  # that gave no piece


def write_store(documents: Documents, corpus: Corpus, tokenizer: Tokenizer, folder: Path) -> None:
    with atomic(folder) as partial, ExitStack() as files:
        partial.mkdir()
        training, held = writers = [_Writer(partial, part, tokenizer, files) for part in _PARTS]
        for document, held_out in corpus.read(documents, "Tokenizing"):
            (held if held_out else training).add(document.lines)
        sizes: dict[str, int] = {}
        for writer in writers:
            writer.finish()
            sizes |= {Path(file.name).name: file.tell() for file in writer.files.values()}
        index = {
            "format_version": FORMAT_VERSION,
            "token_type": training.token_type,
            "bytes": sizes,
            "empty_lines": training.empty + held.empty,
            "counts": training.counts.tolist(),
        }
        (partial / "store.json").write_text(json.dumps(index), encoding="utf-8")


def open_store(folder: Path) -> Store:
    index = read_json(folder / "store.json")
    check_format_version(index.get("format_version"), FORMAT_VERSION, folder)

    def array(part: str, name: str) -> NDArray[Any]:
        path, kind = folder / f"{part}.{name}", index["token_type"] if name == "tokens" else "<i8"
        if not path.is_file() or path.stat().st_size != index["bytes"][path.name]:
            raise BertologyError(f"{path} is damaged: it is not the size that was written.")
        return np.asarray(np.memmap(path, kind, "r")) if path.stat().st_size else np.empty(0, kind)

    training, held_out = (SplitText(*(array(part, name) for name in _ARRAYS)) for part in _PARTS)
    return Store(training, held_out, np.array(index["counts"]), index["empty_lines"])


class _Writer:
    def __init__(self, folder: Path, part: str, tokenizer: Tokenizer, stack: ExitStack) -> None:
        self.files = {name: stack.enter_context((folder / f"{part}.{name}").open("wb")) for name in _ARRAYS}
        self.token_type = "<u2" if tokenizer.vocab_size <= 2**16 else "<u4"
        self.counts = np.zeros(tokenizer.vocab_size, np.int64)
        self.empty = 0
        # A text about "[MASK]" or "[SEP]" is text like any other. Only [UNK] keeps its meaning, for WikiText.
        description = json.loads(tokenizer.backend.to_str())
        for token in description["added_tokens"]:
            token["special"] &= token["id"] != tokenizer.unk_id
        self._backend = tokenizers.Tokenizer.from_str(json.dumps(description))
        self._backend.encode_special_tokens = True
        self._unknown = tokenizer.piece(tokenizer.unk_id)
        self._space = "" if tokenizer.is_wordpiece else " "  # between sentences; a byte-level piece holds it
        self._separator = tokenizer.sep_id
        self._waiting: list[str | None] = []  # sentences; None ends a document
        self._characters = self._written = 0
        self._inside = False  # of a document that has given a piece

    def add(self, lines: tuple[str, ...]) -> None:
        space = ""
        for line in lines:
            for sentence in split_sentences(line.replace("[UNK]", self._unknown)):
                self._waiting.append((space + sentence.lstrip()).rstrip())
                space = self._space
            self._characters += len(line)
            if self._characters >= _CHARACTERS_AT_ONCE:
                self.finish()
        self._waiting.append(None)

    def finish(self) -> None:
        """Tokenize and write what is waiting."""
        texts = [sentence for sentence in self._waiting if sentence is not None]
        encodings = iter(self._backend.encode_batch_fast(texts, add_special_tokens=False))
        runs: list[list[int]] = []
        starts: dict[str, list[int]] = {name: [] for name in _ARRAYS[1:]}  # as indices of `runs`
        for sentence in self._waiting:
            if sentence is None:
                runs += [[self._separator]] * self._inside
                self._inside = False
            elif ids := next(encodings).ids:
                starts["sentences"].append(len(runs))
                starts["joints" if self._inside else "documents"].append(len(runs))
                runs.append(ids)
                self._inside = True
            else:
                self.empty += 1
        offsets = np.array(list(accumulate(map(len, runs), initial=self._written)), "<i8")
        tokens = np.fromiter(chain.from_iterable(runs), self.token_type)
        self.files["tokens"].write(tokens.tobytes())
        for name, indices in starts.items():
            self.files[name].write(offsets[indices].tobytes())
        self.counts += np.bincount(tokens, minlength=len(self.counts))
        self._waiting, self._characters, self._written = [], 0, int(offsets[-1])
