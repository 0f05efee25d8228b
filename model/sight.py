"""Which keys each query may see, and what their distance adds to its score."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from bertology.model.stream_layout import StreamLayout
from bertology.model.text.batch import Batch


class Sight(NamedTuple):
    allowed: Tensor | None  # (batch or 1, 1, query or 1, key); None for all
    bias: Tensor | None = None  # (batch or 1, heads, query, key)
    layout: StreamLayout = StreamLayout()  # how the tokens lie, which tells what a query's own text is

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

    def apart(self, x: Tensor) -> Iterator[tuple[Tensor, "Sight"]]:
        """Each run of the stream, with a sight of its own."""
        first = 0
        for part in self.layout.split(x):
            texts, length, _ = part.shape
            own = [
                None if whole is None or whole.shape[2] == 1 else whole[first % len(whole), None, :, :length, :length]
                for whole in (self.allowed, self.bias)
            ]
            yield part, Sight(own[0], own[1])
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
