"""BERT (Devlin et al. 2019): the one forward pass that training, tracing, attribution and ablation share."""

import math
from collections.abc import Mapping

import psutil
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bertology.model.config import OUTPUTS, POOLED_OUTPUTS, BertConfig
from bertology.model.errors import BertologyError, check_choice
from bertology.model.hooks import Hooks, bind, is_finite, not_finite
from bertology.model.layers import Block, Embeddings, Linear, MaskedWordHead, sinusoids, take
from bertology.model.text.batch import Batch

# BERT draws its weights with TensorFlow's truncated normal, which draws again beyond two standard deviations.
_TRUNCATION = 2.0


class Bert(nn.Module):
    """The encoder with the output heads that `config.outputs` names. Weights are drawn from `seed` unless given."""

    def __init__(self, config: BertConfig, *, seed: int = 0, weights: Mapping[str, Tensor] | None = None) -> None:
        super().__init__()
        check_fits_in_memory(config)
        self.config = config
        self.embeddings = Embeddings(config)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.layers))
        self.pooler = Linear(config.hidden, config.hidden) if config.pooler else None
        widths = {
            "next_sentence": 2,
            "sequence": len(config.labels),
            "token": len(config.labels),
            "span": 2,
            "choice": 1,
        }
        self.heads = nn.ModuleDict()
        for name in config.outputs:
            self.heads[name] = MaskedWordHead(config) if name == "masked_word" else Linear(config.hidden, widths[name])
        if weights is None:
            self._initialise(seed)
        else:
            self.load_state_dict(weights)

    @property
    def device(self) -> torch.device:
        return self.embeddings.token.device

    @property
    def dtype(self) -> torch.dtype:
        return self.embeddings.token.dtype

    def forward(
        self,
        batch: Batch,
        hooks: Hooks = None,
        *,
        resume: tuple[int, Tensor] | None = None,
        stop: int | None = None,
        positions: Tensor | None = None,
    ) -> Tensor:
        """The hidden state after layer `stop` (by default the last): (batch, tokens, hidden).

        `resume=(layer, hidden)` goes on from that layer's hidden state; hooks up to there are not run.
        With `positions` (batch, n), only those tokens are returned, and an unobserved last layer computes only them.
        """
        config = self.config
        stop = config.layers if stop is None else stop
        if not 0 <= (resume[0] if resume else 0) <= stop <= config.layers:
            raise BertologyError(f"A pass runs forwards within layers 0 to {config.layers}; this one stops at {stop}.")
        if batch.ids.shape[1] > config.max_length:
            raise BertologyError(f"The input has {batch.ids.shape[1]} tokens; this model takes {config.max_length}.")
        taps = bind(hooks, batch, config)
        start, x = resume or (0, self.embeddings(batch, taps[0]))
        allowed = self._allowed(batch)
        for layer in range(start + 1, stop + 1):
            if layer == stop and positions is not None and not taps[layer].hooks:
                return self.blocks[layer - 1](x, allowed, taps[layer], positions)  # type: ignore[no-any-return]
            x = self.blocks[layer - 1](x, allowed, taps[layer])
        return x if positions is None else take(x, positions)

    def predict(
        self,
        batch: Batch,
        output: str,
        hooks: Hooks = None,
        *,
        resume: tuple[int, Tensor] | None = None,
        positions: Tensor | None = None,
        pieces: Tensor | None = None,
    ) -> Tensor:
        """The logits of one head, computing no more than they need.

        masked_word: (batch, tokens or positions, vocabulary or pieces). token: (batch, tokens or positions, labels).
        span: (batch, tokens or positions, 2), start and end. sequence: (batch, labels). choice: (batch, 1).
        next_sentence: (batch, 2), with "B follows A" first.
        """
        self.require(output)
        if output in POOLED_OUTPUTS:
            summary = self(batch, hooks, resume=resume, positions=self.summary_positions(batch))[:, 0]
            return self.decode(output, self.pool(summary, batch, hooks))
        return self.decode(output, self(batch, hooks, resume=resume, positions=positions), pieces=pieces)

    def summary_positions(self, batch: Batch) -> Tensor:
        """(batch, 1): [CLS], or in a left-to-right model the last token, since only that has seen the text."""
        last = batch.mask.sum(1, keepdim=True) - 1
        return last if self.config.causal else torch.zeros_like(last)

    def pool(self, summary: Tensor, batch: Batch, hooks: Hooks = None) -> Tensor:
        """The last hidden state at `summary_positions` (batch, hidden) -> what the sentence-level heads read."""
        if self.pooler is None:
            raise BertologyError("This model has no pooler.")
        if "roberta" in self.config.family and self.config.task == "sequence":  # its classifier has dropout twice
            summary = F.dropout(summary, self.config.head_dropout("sequence"), self.training)
        squash = torch.relu if self.config.family == "distilbert" else torch.tanh
        return bind(hooks, batch, self.config)[None]("pooled", squash(self.pooler(summary)))

    def decode(self, output: str, x: Tensor, *, pieces: Tensor | None = None, check: bool = True) -> Tensor:
        """Apply a head to hidden states, or to pooled ones. `pieces` keeps only those ids of the vocabulary.

        Logits that are not finite are an error, except in training or without `check`: a trainer watches its loss.
        """
        self.require(output)
        if output == "masked_word":
            logits: Tensor = self.heads[output](x, self.embeddings.token, pieces)
        else:
            dropout = 0.0 if output == "next_sentence" else self.config.head_dropout(output)
            logits = self.heads[output](F.dropout(x, dropout, self.training))
        if check and not self.training and not is_finite(logits):
            raise not_finite(f"the {output} head")
        return logits

    def require(self, output: str) -> None:
        """Refuse a question that this model has no trained head for."""
        if output not in self.heads:
            check_choice("output head", output, OUTPUTS)
            has = f"It has: {', '.join(self.heads)}." if self.heads else "It is an encoder with no output heads."
            raise BertologyError(f"This model has no {output} head. {has}")

    def _allowed(self, batch: Batch) -> Tensor | None:
        """Which keys each query may see: (batch, 1, query or 1, key), or None for all."""
        keys = batch.mask[:, None, None, :]
        if self.config.causal:
            return keys.expand(-1, -1, keys.shape[-1], -1).tril()
        return None if batch.mask.all() else keys

    @torch.no_grad()
    def _initialise(self, seed: int) -> None:
        generator, spread = torch.Generator().manual_seed(seed), self.config.initial_spread
        matrices = [weight.view(-1) for weight in self.parameters() if weight.dim() > 1]
        for values in matrices:
            values.normal_(0.0, spread, generator=generator)
        # In a second round, so that a seed's other values (95% of them) are those of a plain normal draw.
        for values in matrices:
            (outside,) = torch.where(values.abs() > _TRUNCATION * spread)
            while len(outside):
                values[outside] = spread * torch.randn(len(outside), generator=generator)
                outside = outside[values[outside].abs() > _TRUNCATION * spread]
        if self.config.positions == "sinusoidal":
            # Scaled to the spread of the token embeddings, which they would otherwise drown.
            table = self.embeddings.position
            table.copy_(sinusoids(*table.shape) * spread * math.sqrt(2))


def check_fits_in_memory(config: BertConfig) -> None:
    needed, available = 4 * config.parameters, psutil.virtual_memory().available
    if needed > available:
        raise BertologyError(
            f"A {config.size} model needs {needed / 2**30:.1f} GiB for its weights alone, "
            f"and {available / 2**30:.1f} GiB of memory is available."
        )
