"""Copies are judged on what the model reads: texts that differ in case or spacing often give the same pieces."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from bertology.model.errors import located, notify
from bertology.model.records import Example, MultipleChoice
from bertology.model.text.alignment import Alignment
from bertology.model.text.fitting import truncate
from bertology.model.text.tokenizer import Tokenizer
from bertology.model.text.unknown import watching_unknown
from bertology.probes.splits import first_copies, inputs_of
from bertology.probes.tasks.items import Items


def pieces_of(texts: Iterable[Alignment]) -> Hashable:
    """Inputs that are each read alone, such as the choices of a question, so that their order does not matter."""
    return tuple(sorted(text.ids for text in texts))


def as_read(records: Iterable[object], tokenizer: Tokenizer, max_length: int | None = None) -> list[Hashable]:
    """A key for each record, equal where the model gets the same pieces. With `max_length`, as cut to that."""

    def key(record: object) -> Hashable:
        with located(getattr(record, "source", "")):
            texts = [tokenizer.encode(*given) for given in inputs_of(record)]
        if max_length and isinstance(record, Example | MultipleChoice):  # the others are read in windows
            texts = [truncate(text, max_length) for text in texts]
        return pieces_of(texts) or record

    with watching_unknown(None):
        return list(map(key, records))


def keys_of(items: Items) -> list[Hashable]:
    """`as_read` of a probing task's records, from the passages that were made of them."""
    each = len(items.passages) // len(items.texts)
    texts = [passage.alignment for passage in items.passages]
    return [pieces_of(texts[start : start + each]) for start in range(0, len(texts), each)]


def copy_groups(items: Items) -> NDArray[np.int64]:
    """Each item's record, with copies as one: what a resample or a split takes whole."""
    return first_copies(keys_of(items))[items.groups]


def note_copies(keys: Iterable[Hashable], noun: str) -> NDArray[np.int64]:
    """`first_copies` of the items that an interval is taken over."""
    originals = first_copies(keys)
    if copies := int((originals != np.arange(len(originals))).sum()):
        notify(
            f"{copies:,} of the {len(originals):,} {noun} repeat an earlier one, as the model reads them. "
            "Each counts in the scores, but copies do not narrow an interval."
        )
    return originals


def note_leakage(
    train: Iterable[Hashable], test: Sequence[Hashable], noun: str = "test texts", names: Sequence[str] = ()
) -> None:
    """`train` and `test` are keys, such as those of `as_read`. `names` has each test item's text or source."""
    fitted = set(train)
    if shared := [place for place, key in enumerate(test) if key in fitted]:
        such = f", such as {names[shared[0]][:60]!r}" if names and names[shared[0]] else ""
        notify(
            f"{len(shared):,} of the {len(test):,} {noun} also occur in the training data{such}. The model reads the "
            "same pieces in both, even where case or spacing differ. This is leakage: they can be scored by memory."
        )
