"""Which keys each query may see, and what their distance adds to its score."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from bertology.model.text.batch import Batch


class Sight(NamedTuple):
    allowed: Tensor | None  # (batch or 1, 1, query or 1, key); None for all
    bias: Tensor | None = None  # (batch or 1, heads, query, key)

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

        return Sight(*map(chosen, self))

    def scores(self, products: Tensor) -> Tensor:
        return self.mask(products if self.bias is None else products + self.bias)

    def mask(self, scores: Tensor) -> Tensor:
        return scores if self.allowed is None else scores.masked_fill(~self.allowed, torch.finfo(scores.dtype).min)

    def fused(self, dtype: torch.dtype) -> Tensor | None:
        """As torch's fused attention takes it."""
        if self.bias is None:
            return self.allowed
        return (self.bias if self.allowed is None else torch.where(self.allowed, self.bias, -math.inf)).to(dtype)
