"""A seeded split that keeps related records on one side."""

import random
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from bertology.model.errors import BertologyError, notify
from bertology.model.records import Document, Example, MultipleChoice, Question, Sentence
from bertology.probes.records import Coreference, MinimalPair, SensePair

T = TypeVar("T")
_FEWEST_DOCUMENTS = 5  # with fewer, whole documents cannot come near the share asked for


def _content(record: object) -> Hashable:
    match record:
        case Sentence():
            return record.words
        case Example():
            return record.text, record.pair
        case Question() | MultipleChoice():
            return record.context
        case Document():
            return record.lines
        case Coreference():
            return record.text
        case SensePair():
            return record.sentences
        case MinimalPair():
            return record.good
    return record


def _default_groups(records: Sequence[object]) -> list[Hashable]:
    documents = [getattr(record, "document", "") or getattr(record, "article", "") for record in records]
    count = len(set(documents) - {""})
    if count >= _FEWEST_DOCUMENTS:
        return [document or _content(record) for document, record in zip(documents, records, strict=True)]
    if count > 1:
        notify(f"The data has only {count} documents or articles, so it was split within them.")
    return [_content(record) for record in records]


def hold_out(
    records: Sequence[T], *, share: float = 0.1, seed: int = 0, group: Callable[[T], Hashable] | None = None
) -> tuple[list[T], list[T]]:
    """Split into the records kept and about `share` held out, both in their first order and neither empty.

    Records of one group stay together. By default that is the document or article, or else the same text.
    """
    if not 0 < share < 1:
        raise BertologyError(f"The share to hold out must be between 0 and 1, not {share}.")
    groups = [group(record) for record in records] if group else _default_groups(records)
    sizes = Counter(groups)
    if len(sizes) < 2:
        where = f" ({source})" if records and (source := getattr(records[0], "source", "")) else ""
        raise BertologyError(f"The data{where} is too small to split: it needs two different texts or documents.")
    order = list(sizes)
    random.Random(seed).shuffle(order)
    held, count = set[Hashable](), 0
    for name in order:
        if len(held) < len(order) - 1 and count + sizes[name] / 2 <= share * len(records):
            held.add(name)
            count += sizes[name]
    held = held or {min(order, key=sizes.__getitem__)}
    return (
        [record for record, name in zip(records, groups, strict=True) if name not in held],
        [record for record, name in zip(records, groups, strict=True) if name in held],
    )
