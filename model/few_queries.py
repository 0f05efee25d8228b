"""Attention from a few tokens of each text, as a last layer needs it, without any token's key or value.

A score q·(W x) is (Wᵀq)·x, and a mix of values is W times the mix of the x. So the two weights are applied once for
each query and not for each token. The key's bias adds the same to all of a query's scores, which the softmax ignores.
"""

import math

from torch import Tensor

from bertology.model.config import BertConfig
from bertology.model.dropout import dropout
from bertology.model.kernels import linear
from bertology.model.sight import Sight


def are_few(queries: int, tokens: int, config: BertConfig) -> bool:
    """Whether this way takes at most half the multiplications."""
    return 2 * queries * (config.hidden + config.heads * tokens) <= tokens * config.hidden


def attend_from_few(
    asking: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None, sight: Sight, heads: int, rate: float
) -> Tensor:
    """`asking` is (batch, queries, hidden), and `weight` and `bias` are those of `qkv`. Gives z."""
    batch, queries, hidden = asking.shape
    for_q, for_k, for_v = weight.view(3, heads, -1, hidden)  # each (heads, head size, hidden)

    def by_head(values: Tensor) -> Tensor:  # (batch, heads, queries, ...) -> (heads, all queries, ...)
        return values.transpose(0, 1).flatten(1, 2)

    def by_text(values: Tensor) -> Tensor:
        return values.unflatten(1, (batch, queries)).transpose(0, 1)  # type: ignore[no-any-return]

    q = linear(asking, for_q.flatten(0, 1), None if bias is None else bias[:hidden])
    q = q.view(batch, queries, heads, -1).transpose(1, 2) / math.sqrt(hidden // heads)
    sought = by_text(by_head(q) @ for_k)  # (batch, heads, queries, hidden)
    scores = (sought.flatten(1, 2) @ x.mT).unflatten(1, (heads, queries))
    pattern = dropout(sight.scores(scores).softmax(-1), rate)
    mixed = (pattern.flatten(1, 2) @ x).unflatten(1, (heads, queries))
    z = by_text(by_head(mixed) @ for_v.mT)  # (batch, heads, queries, head size)
    return z if bias is None else z + pattern.sum(-1, keepdim=True) * bias[-hidden:].view(heads, 1, -1)
