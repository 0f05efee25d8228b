"""The parts of BERT. Each `tap(name, value)` is a hook site. `families/` has what other models do otherwise."""

import math
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bertology.model.config import BertConfig
from bertology.model.dropout import Dropout, dropout
from bertology.model.few_queries import are_few, attend_from_few
from bertology.model.hooks import Tap, is_untouched
from bertology.model.kernels import fused_attention_is_faster, linear, linear_gelu
from bertology.model.sight import Sight
from bertology.model.text.batch import Batch

Activation = Callable[[Tensor], Tensor]
ACTIVATION_FUNCTIONS: dict[str, Activation] = {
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
        self.bias: Tensor | None = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class Embeddings(nn.Module):
    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.config, width = config, config.embedding_size
        self.token = nn.Parameter(torch.empty(config.vocab_size, width))
        self.position = nn.Parameter(
            torch.empty(config.position_count, width), requires_grad=config.positions == "learned"
        )
        self.segment = nn.Parameter(torch.empty(config.segments, width)) if config.segments else None
        self.norm: nn.Module = nn.LayerNorm(width, config.norm_eps)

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
        return tap("out", self.finish(x))

    def finish(self, x: Tensor) -> Tensor:
        return dropout(self.norm(x), self.config.input_dropout * self.training)


class Attention(nn.Module):
    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.config = config
        self.qkv = Linear(config.hidden, 3 * config.hidden)
        self.out = Linear(config.hidden, config.hidden)

    def forward(self, x: Tensor, sight: Sight, tap: Tap, queries: Tensor | None = None) -> Tensor:
        """`sight` says what each token may see; `queries` picks the rows to compute."""
        if sight.layout.runs:  # the texts lie end to end, and only attention takes them apart
            runs = sight.apart(sight.layout.once_each(self.qkv, x))
            parts = [self.attend(projected, own, tap) for projected, own in runs]
            z = torch.cat([part.transpose(1, 2).flatten(0, 1) for part in parts])[None].transpose(1, 2)
        elif queries is not None and self.is_plain and are_few(queries.shape[1], x.shape[1], self.config):
            qkv = self.qkv.weight, self.qkv.bias
            z = attend_from_few(take(x, queries), x, *qkv, sight.at(queries), self.config.heads, self.dropout_rate)
        else:
            z = self.attend(sight.layout.once_each(self.qkv, x), sight, tap, queries)

        if tap.watches("head_out"):
            return tap("head_out", self.project(z)).sum(1) + (0 if self.out.bias is None else self.out.bias)
        mixed: Tensor = self.out(z.transpose(1, 2).flatten(2))
        return mixed

    def attend(self, projected: Tensor, sight: Sight, tap: Tap, queries: Tensor | None = None) -> Tensor:
        """Each head's mix of values: (batch, heads, tokens, head size)."""
        q, k, v = self.arrange(projected)
        if queries is not None:
            q, sight = take(q, queries), sight.at(queries)
        q, k, v = tap("q", q.transpose(1, 2)), tap("k", k.transpose(1, 2)), tap("v", v.transpose(1, 2))

        if tap.watches("scores", "pattern") or not fused_attention_is_faster(q, self.dropout_rate):
            # Masked again after the hooks, or replaced scores would let padding in.
            scores = sight.mask(tap("scores", attention_scores(q, k, sight)))  # (batch, heads, query, key)
            z = dropout(tap("pattern", scores.softmax(-1)), self.dropout_rate) @ v
        else:  # the same equation, fused
            z = F.scaled_dot_product_attention(q, k, v, sight.fused(q.dtype), self.dropout_rate)
        return tap("z", z)

    @property
    def dropout_rate(self) -> float:
        return self.config.attention_dropout if self.training else 0.0

    @property
    def is_plain(self) -> bool:
        """Whether queries, keys and values are no more than products with the weights of `qkv`."""
        return type(self).arrange is Attention.arrange and type(self.qkv) is Linear and is_untouched(self.qkv)

    def arrange(self, projected: Tensor) -> tuple[Tensor, ...]:
        """From what `qkv` gave: queries, keys and values, each (batch, tokens, heads, head size)."""
        return tuple(projected.unflatten(-1, (3, self.config.heads, -1)).unbind(2))

    def project(self, z: Tensor) -> Tensor:
        """Each head's share of the output, without the bias: (..., heads, tokens, head size -> hidden)."""
        return z @ self.out.weight.T.view(self.config.heads, self.config.head_size, -1)


def attention_scores(q: Tensor, k: Tensor, sight: Sight) -> Tensor:
    return sight.scores(q @ k.transpose(-1, -2) / math.sqrt(q.shape[-1]))


class Block(nn.Module):
    """Attention, then a feed-forward network; each is added to its input and normalised (post-norm)."""

    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.config = config
        self.attention = Attention(config)
        self.attention_norm: nn.Module = nn.LayerNorm(config.hidden, config.norm_eps)
        self.mlp_in = Linear(config.hidden, config.intermediate)
        self.mlp_out = Linear(config.intermediate, config.hidden)
        self.mlp_norm = nn.LayerNorm(config.hidden, config.norm_eps)
        self.attention_drop, self.mlp_drop = Dropout(config.dropout), Dropout(config.dropout)

    def forward(self, x: Tensor, sight: Sight, tap: Tap, queries: Tensor | None = None) -> Tensor:
        x = tap("in", x)
        attended = tap("attn_out", self.attention_drop(self.attention(x, sight, tap, queries)))
        x = tap("mid", self.attention_norm(attended + (x if queries is None else take(x, queries))))
        return tap("out", self.mlp_norm(tap("mlp_out", self.feed_forward(x, tap)) + x))

    def feed_forward(self, x: Tensor, tap: Tap) -> Tensor:
        if tap.watches("mlp_pre") or self.config.activation != "gelu":
            inner = ACTIVATION_FUNCTIONS[self.config.activation](tap("mlp_pre", self.mlp_in(x)))
        else:  # the same, fused
            inner = linear_gelu(x, self.mlp_in.weight, self.mlp_in.bias)
        out: Tensor = self.mlp_drop(self.mlp_out(tap("mlp_post", inner)))  # from (batch, tokens, intermediate)
        return out


class Transform(nn.Module):
    def __init__(self, config: BertConfig, activation: str, width: int) -> None:
        super().__init__()
        self.activation = ACTIVATION_FUNCTIONS[activation]
        self.dense = Linear(config.hidden, width)
        self.norm = nn.LayerNorm(width, config.norm_eps)

    def forward(self, x: Tensor) -> Tensor:
        transformed: Tensor = self.norm(self.activation(self.dense(x)))
        return transformed


class MaskedWordHead(Transform):
    def __init__(self, config: BertConfig, activation: str) -> None:
        super().__init__(config, activation, config.embedding_size)
        self.decoder = None if config.tied else nn.Parameter(torch.empty(config.vocab_size, config.embedding_size))
        self.bias: Tensor | None = nn.Parameter(torch.zeros(config.vocab_size))

    def forward(self, x: Tensor, embeddings: Tensor, pieces: Tensor | None = None) -> Tensor:  # type: ignore[override]
        return word_logits(super().forward(x), embeddings if self.decoder is None else self.decoder, self.bias, pieces)


def word_logits(x: Tensor, table: Tensor, bias: Tensor | None, pieces: Tensor | None) -> Tensor:
    """For the whole vocabulary, or for only these pieces."""
    if pieces is None:
        return linear(x, table, bias)
    return linear(x, table[pieces], None if bias is None else bias[pieces])


class Dense(Linear):
    """The pooler or a fine-tuned head: dropout, a linear layer, and perhaps an activation."""

    def __init__(self, inputs: int, outputs: int, dropout: float = 0.0, activation: Activation | None = None) -> None:
        super().__init__(inputs, outputs)
        self.dropout, self.activation = dropout, activation

    def forward(self, x: Tensor) -> Tensor:
        x = super().forward(dropout(x, self.dropout * self.training))
        return x if self.activation is None else self.activation(x)


def take(x: Tensor, positions: Tensor) -> Tensor:
    """(batch, tokens, ...) at (batch, positions) -> (batch, positions, ...)."""
    flat = positions + x.shape[1] * torch.arange(len(x), device=x.device)[:, None]
    return x.flatten(0, 1).index_select(0, flat.flatten()).unflatten(0, positions.shape)  # type: ignore[no-any-return]


def sinusoids(length: int, width: int) -> Tensor:
    """The position table of Vaswani et al. (2017): sines in the even columns, cosines in the odd."""
    column = torch.arange(width)
    angles = torch.arange(length)[:, None] / 10000 ** (column // 2 * 2 / width)
    return torch.where(column % 2 == 0, angles.sin(), angles.cos())
