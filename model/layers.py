"""The parts of BERT. Each `tap(name, value)` is a hook site."""

import math
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bertology.model.config import BertConfig
from bertology.model.hooks import Tap
from bertology.model.kernels import fused_attention_is_faster, linear, linear_gelu
from bertology.model.text.batch import Batch

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": F.gelu,
    "gelu_new": partial(F.gelu, approximate="tanh"),
    "gelu_pytorch_tanh": partial(F.gelu, approximate="tanh"),
    "relu": F.relu,
    "silu": F.silu,
}


class Linear(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, inputs))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class Embeddings(nn.Module):
    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.config = config
        self.token = nn.Parameter(torch.empty(config.vocab_size, config.hidden))
        self.position = nn.Parameter(
            torch.empty(config.first_position + config.max_length, config.hidden),
            requires_grad=config.positions == "learned",
        )
        self.segment = nn.Parameter(torch.empty(config.segments, config.hidden)) if config.segments else None
        self.norm = nn.LayerNorm(config.hidden, config.norm_eps)

    def forward(self, batch: Batch, tap: Tap) -> Tensor:
        x = tap("token", F.embedding(batch.ids, self.token))  # (batch, tokens, hidden)
        if self.segment is not None:
            segments = batch.segments if len(self.segment) > 1 else torch.zeros_like(batch.segments)
            x = x + tap("segment", F.embedding(segments, self.segment))
        # The padding piece has a position like any other, so a [PAD] baseline shifts nothing in RoBERTa.
        first = self.config.first_position
        positions = self.position[first : first + x.shape[1]]
        if self.config.skips_pad_id:
            counted = batch.ids != self.config.pad_id
            positions = F.embedding(counted.cumsum(1) * counted + self.config.pad_id, self.position)
        x = x + tap("position", positions.expand_as(x))
        return tap("out", F.dropout(self.norm(x), self.config.dropout, self.training))


class Attention(nn.Module):
    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.config = config
        self.qkv = Linear(config.hidden, 3 * config.hidden)
        self.out = Linear(config.hidden, config.hidden)

    def forward(self, x: Tensor, allowed: Tensor | None, tap: Tap, queries: Tensor | None = None) -> Tensor:
        """`allowed` (batch, 1, query or 1, key) says what each token may see; `queries` picks the rows to compute."""
        q, k, v = self.qkv(x).unflatten(-1, (3, self.config.heads, -1)).unbind(2)  # (batch, tokens, heads, head size)
        if queries is not None:
            q = take(q, queries)
            if allowed is not None and allowed.shape[2] > 1:
                allowed = take(allowed[:, 0], queries)[:, None]
        q, k, v = tap("q", q.transpose(1, 2)), tap("k", k.transpose(1, 2)), tap("v", v.transpose(1, 2))

        dropout = self.config.attention_dropout if self.training else 0.0
        if tap.watches("scores", "pattern") or not fused_attention_is_faster(q):
            scores = q @ k.transpose(-1, -2) / math.sqrt(self.config.head_size)  # (batch, heads, query, key)
            # Masked again after the hooks, or replaced scores would let padding in.
            scores = _mask(tap("scores", _mask(scores, allowed)), allowed)
            z = F.dropout(tap("pattern", scores.softmax(-1)), dropout) @ v
        else:  # the same equation, fused
            z = F.scaled_dot_product_attention(q, k, v, allowed, dropout)
        z = tap("z", z)  # (batch, heads, tokens, head size)

        if tap.watches("head_out"):
            return tap("head_out", self.project(z)).sum(1) + self.out.bias
        mixed: Tensor = self.out(z.transpose(1, 2).flatten(2))
        return mixed

    def project(self, z: Tensor) -> Tensor:
        """Each head's share of the output, without the bias: (..., heads, tokens, head size -> hidden)."""
        return z @ self.out.weight.T.view(self.config.heads, self.config.head_size, -1)


class Block(nn.Module):
    """Attention, then a feed-forward network; each is added to its input and normalised (post-norm)."""

    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.config = config
        self.attention = Attention(config)
        self.attention_norm = nn.LayerNorm(config.hidden, config.norm_eps)
        self.mlp_in = Linear(config.hidden, config.intermediate)
        self.mlp_out = Linear(config.intermediate, config.hidden)
        self.mlp_norm = nn.LayerNorm(config.hidden, config.norm_eps)

    def forward(self, x: Tensor, allowed: Tensor | None, tap: Tap, queries: Tensor | None = None) -> Tensor:
        x = tap("in", x)
        attended = self.attention(x, allowed, tap, queries)
        attended = tap("attn_out", attended if self.config.family == "distilbert" else self._drop(attended))
        x = tap("mid", self.attention_norm(attended + (x if queries is None else take(x, queries))))
        if tap.watches("mlp_pre") or self.config.activation != "gelu":
            inner = _ACTIVATIONS[self.config.activation](tap("mlp_pre", self.mlp_in(x)))
        else:  # the same, fused
            inner = linear_gelu(x, self.mlp_in.weight, self.mlp_in.bias)
        inner = tap("mlp_post", inner)  # (batch, tokens, intermediate)
        return tap("out", self.mlp_norm(tap("mlp_out", self._drop(self.mlp_out(inner))) + x))

    def _drop(self, x: Tensor) -> Tensor:
        return F.dropout(x, self.config.dropout, self.training)


class MaskedWordHead(nn.Module):
    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.activation = _ACTIVATIONS["gelu" if "roberta" in config.family else config.activation]
        self.dense = Linear(config.hidden, config.hidden)
        self.norm = nn.LayerNorm(config.hidden, config.norm_eps)
        self.decoder = None if config.tied else nn.Parameter(torch.empty(config.vocab_size, config.hidden))
        self.bias = nn.Parameter(torch.zeros(config.vocab_size))

    def forward(self, x: Tensor, embeddings: Tensor, pieces: Tensor | None = None) -> Tensor:
        weight, bias = embeddings if self.decoder is None else self.decoder, self.bias
        x = self.norm(self.activation(self.dense(x)))
        return linear(x, weight, bias) if pieces is None else linear(x, weight[pieces], bias[pieces])


def take(x: Tensor, positions: Tensor) -> Tensor:
    """(batch, tokens, ...) at (batch, positions) -> (batch, positions, ...)."""
    flat = positions + x.shape[1] * torch.arange(len(x), device=x.device)[:, None]
    return x.flatten(0, 1).index_select(0, flat.flatten()).unflatten(0, positions.shape)  # type: ignore[no-any-return]


def sinusoids(length: int, width: int) -> Tensor:
    """The position table of Vaswani et al. (2017): sines in the even columns, cosines in the odd."""
    column = torch.arange(width)
    angles = torch.arange(length)[:, None] / 10000 ** (column // 2 * 2 / width)
    return torch.where(column % 2 == 0, angles.sin(), angles.cos())


def _mask(scores: Tensor, allowed: Tensor | None) -> Tensor:
    return scores if allowed is None else scores.masked_fill(~allowed, torch.finfo(scores.dtype).min)
