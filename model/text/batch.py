"""Padded batches, and the one loop that groups texts into them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import torch
from torch import Tensor

from bertology.model.progress import report
from bertology.model.text.alignment import Alignment

T = TypeVar("T")

TOKEN_BUDGET = 2048
_MOST_PADDING = 32  # tokens; about what starting another batch costs


@dataclass(frozen=True)
class Batch:
    """Texts padded on the right."""

    ids: Tensor  # (batch, tokens)
    segments: Tensor  # (batch, tokens), the ids of the segment embeddings
    mask: Tensor  # (batch, tokens), False at padding
    alignments: tuple[Alignment, ...] = ()  # one a row; the trainer has none

    def __len__(self) -> int:
        return len(self.ids)

    def to(self, device: torch.device | str) -> "Batch":
        return Batch(self.ids.to(device), self.segments.to(device), self.mask.to(device), self.alignments)

    def repeat(self, times: int) -> "Batch":
        """The whole batch again and again: rows a, b become a, b, a, b, ..."""
        ids, segments, mask = (part.repeat(times, 1) for part in (self.ids, self.segments, self.mask))
        return Batch(ids, segments, mask, self.alignments * times)


def in_batches(
    items: Iterable[T],
    size: Callable[[T], int],
    task: str = "",
    *,
    budget: int = TOKEN_BUDGET,
    ahead: int | None = None,
    expected: int | None = None,
) -> Iterator[tuple[list[int], list[T]]]:
    """Each batch as the places of its items and the items, of which `size` counts the tokens.

    With `ahead`, only so many items are read and sorted at a time, so that memory stays flat; `expected` is then
    about how many will come. Progress is reported under the name `task`, if there is one.
    """
    first, rest = 0, iter(items)
    while stretch := list(islice(rest, ahead)):
        sizes, read = [size(item) for item in stretch], 0
        tokens, total = sum(sizes), max(expected or 0, first + len(stretch))
        for chosen in _plan(sizes, budget):
            if task:
                report(task, first + len(stretch) * read / tokens, total)
            yield [first + at for at in chosen], [stretch[at] for at in chosen]
            read += sum(sizes[at] for at in chosen)
        first += len(stretch)
    if task:
        report(task, first, first)


def _plan(lengths: Sequence[int], budget: int) -> list[list[int]]:
    """Group indices, longest first, so that a batch holds at most `budget` tokens and hardly any padding."""
    batches: list[list[int]] = []
    width = padding = 0
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        padding += width - lengths[index]
        if not batches or width * (len(batches[-1]) + 1) > budget or padding > _MOST_PADDING:
            batches.append([])
            width, padding = lengths[index], 0
        batches[-1].append(index)
    return batches
