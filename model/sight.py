"""Which keys each query may see, and what their distance adds to its score."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from bertology.model.text.batch import Batch


class Sight(NamedTuple):
    allowed: Tensor | None  # (batch or 1, 1, query or 1, key); None for all
    bias: Tensor | None = None  # (batch or 1, heads, query, key)
    runs: tuple[tuple[int, int], ...] = ()  # where the stream has no padding: so many texts of such a length, in turn
    kinds: Tensor | None = None  # (tokens of the stream,): numbers from 0, equal where the vectors are known to be

    @classmethod
    def of(cls, batch: Batch, *, causal: bool = False, reach: int = 0) -> "Sight":
        """All but padding. `causal` hides what is to the right, and `reach` what is more tokens away than that."""
        keys = batch.mask[:, None, None, :]
        tokens = keys.shape[-1]
        if causal:
            return cls(keys.expand(-1, -1, tokens, -1).tril())
        if 0 < reach < tokens - 1:
            itself = torch.eye(tokens, dtype=torch.bool, device=keys.device)  # or far padding would see nothing
            return cls(keys.expand(-1, -1, tokens, -1).tril(reach).triu(-reach) | itself)
        return cls(None if batch.mask.all() else keys)

    def at(self, queries: Tensor) -> "Sight":
        """For only these queries of each row: (batch, n)."""
        rows = torch.arange(len(queries), device=queries.device)[:, None]

        def chosen(part: Tensor | None) -> Tensor | None:
            if part is None or part.shape[2] == 1:
                return part
            return part.expand(len(queries), -1, -1, -1)[rows, :, queries].transpose(1, 2)

        return Sight(chosen(self.allowed), chosen(self.bias))

    def once_each(self, function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        """`function(x)`, for one that works token by token."""
        if self.kinds is None:
            return function(x)
        places = torch.arange(len(self.kinds), device=x.device)
        one_of_each = places.new_empty(int(self.kinds.max()) + 1).scatter_(0, self.kinds, places)
        return function(x.flatten(0, 1)[one_of_each]).index_select(0, self.kinds).view(*x.shape[:2], -1)

    def apart(self, stream: Tensor) -> Iterator[tuple[Tensor, "Sight"]]:
        """(1, all real tokens, width) -> each run as (texts, tokens, width), with a sight of its own."""
        first = 0
        parts = stream.flatten(0, 1).split([texts * length for texts, length in self.runs])
        for part, (texts, length) in zip(parts, self.runs, strict=True):
            own = [
                None if whole is None or whole.shape[2] == 1 else whole[first % len(whole), None, :, :length, :length]
                for whole in (self.allowed, self.bias)
            ]
            yield part.unflatten(0, (texts, length)), Sight(own[0], own[1])
            first += texts

    def scores(self, products: Tensor) -> Tensor:
        return self.mask(products if self.bias is None else products + self.bias)

    def mask(self, scores: Tensor) -> Tensor:
        return scores if self.allowed is None else scores.masked_fill(~self.allowed, torch.finfo(scores.dtype).min)

    def fused(self, dtype: torch.dtype) -> Tensor | None:
        """As torch's fused attention takes it."""
        if self.bias is None:
            return self.allowed
        return (self.bias if self.allowed is None else torch.where(self.allowed, self.bias, -math.inf)).to(dtype)


def runs_of(batch: Batch) -> tuple[tuple[int, int], ...]:
    """For `Sight.runs`; none where padding is computed. An accelerator loses more on many small calls than on that."""
    if not (batch.skips_padding and batch.mask.is_cpu) or batch.mask.all():
        return ()
    lengths, counts = batch.mask.sum(1).unique_consecutive(return_counts=True)
    return tuple(zip(counts.tolist(), lengths.tolist(), strict=True))


def kinds_of_tokens(batch: Batch) -> Tensor | None:
    """For `Sight.kinds` in the first layer, where a piece's vector depends only on its place and segment.

    Of the masked copies of a sentence, nearly all tokens repeat.
    """
    if not (batch.skips_padding and batch.mask.is_cpu):
        return None
    width = batch.ids.shape[1]
    keys = (batch.ids * (batch.segments.max() + 1) + batch.segments) * width + torch.arange(width)
    kinds: Tensor = keys[batch.mask].unique(return_inverse=True)[1]
    return kinds if 2 * kinds.max() < len(kinds) else None
