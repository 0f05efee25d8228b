"""Padded batches, and how to group texts into them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from bertology.model.text.alignment import Alignment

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


def plan_batches(lengths: Sequence[int], budget: int = TOKEN_BUDGET) -> list[list[int]]:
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
