"""How a batch's tokens lie in the residual stream where no hook looks: end to end, and with repeats known."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from bertology.model.text.batch import Batch


class StreamLayout(NamedTuple):
    """By default it has a row for each text, with padding."""

    runs: tuple[tuple[int, int], ...] = ()  # where it has no padding: so many texts of such a length, in turn
    kinds: Tensor | None = None  # (tokens of the stream,): numbers from 0, equal where the vectors are known to be

    @classmethod
    def of(cls, batch: Batch, *, embedded: bool) -> "StreamLayout":
        """`embedded`: a token's vector depends only on its piece, place and segment, as before the first layer."""
        # An accelerator loses more on many small calls than on padding.
        if not (batch.skips_padding and batch.mask.is_cpu):
            return cls()
        return cls(() if batch.mask.all() else _runs(batch), _kinds(batch) if embedded else None)

    def pack(self, x: Tensor, batch: Batch) -> Tensor:
        """(batch, tokens, width) -> (1, real tokens, width), if there are runs."""
        return x.flatten(0, 1).index_select(0, batch.real)[None] if self.runs else x

    def unpack(self, x: Tensor, batch: Batch) -> Tensor:
        """The way back, with zeros for the padding."""
        if not self.runs:
            return x
        whole = x.new_zeros(batch.mask.numel(), x.shape[2])
        return whole.index_copy_(0, batch.real, x[0]).view(*batch.mask.shape, -1)

    def split(self, x: Tensor) -> list[Tensor]:
        """(1, real tokens, width) -> each run as (texts, tokens, width)."""
        parts = x.flatten(0, 1).split([texts * length for texts, length in self.runs])
        return [part.unflatten(0, run) for part, run in zip(parts, self.runs, strict=True)]

    def once_each(self, function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        """`function(x)`, for one that works token by token."""
        if self.kinds is None:
            return function(x)
        places = torch.arange(len(self.kinds), device=x.device)
        one_of_each = places.new_empty(int(self.kinds.max()) + 1).scatter_(0, self.kinds, places)
        return function(x.flatten(0, 1)[one_of_each]).index_select(0, self.kinds).view(*x.shape[:2], -1)


def _runs(batch: Batch) -> tuple[tuple[int, int], ...]:
    lengths, counts = batch.mask.sum(1).unique_consecutive(return_counts=True)
    return tuple(zip(counts.tolist(), lengths.tolist(), strict=True))


def _kinds(batch: Batch) -> Tensor | None:
    """Only where most tokens repeat, as those of a sentence's masked copies do."""
    width = batch.ids.shape[1]
    keys = (batch.ids * (batch.segments.max() + 1) + batch.segments) * width + torch.arange(width)
    kinds: Tensor = keys[batch.mask].unique(return_inverse=True)[1]
    return kinds if 2 * kinds.max() < len(kinds) else None
