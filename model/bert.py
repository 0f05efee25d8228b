"""The one forward pass, of BERT (Devlin et al. 2019) and every other family, that all training and analyses share."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import torch
from torch import Tensor, nn

from bertology.model.allocator import keep_freed_memory
from bertology.model.config import OUTPUTS, POOLED_OUTPUTS, WORD_OUTPUTS, BertConfig
from bertology.model.devices import check_memory
from bertology.model.errors import BertologyError, check_choice
from bertology.model.families import BY_NAME, Family
from bertology.model.hooks import Hooks, bind, for_pass, is_finite, is_untouched, not_finite
from bertology.model.layers import Block, sinusoids, take
from bertology.model.sight import Sight
from bertology.model.stream_layout import StreamLayout
from bertology.model.text.batch import Batch

# BERT draws its weights with TensorFlow's truncated normal, which draws again beyond two standard deviations.
_TRUNCATION = 2.0


class Bert(nn.Module):
    """The encoder with the output heads that `config.outputs` names. Weights are drawn from `seed` unless given."""

    def __init__(self, config: BertConfig, *, seed: int = 0, weights: Mapping[str, Tensor] | None = None) -> None:
        super().__init__()
        check_fits_in_memory(config)
        self.config = config
        self.family = family = family_of(config)
        self.embeddings = family.embeddings(config)
        self.blocks = nn.ModuleList(family.block(config, layer) for layer in range(1, config.block_count + 1))
        self.final_norm = family.final_norm(config)
        self.pooler = family.pooler(config) if config.pooler else None
        self.heads = nn.ModuleDict({name: family.head(config, name) for name in config.outputs})
        if weights is not None:
            self.load_state_dict(weights)
        elif not self.embeddings.token.is_meta:
            self._initialise(seed)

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

        In a pre-norm model, the last layer's has been through the final norm.
        `resume=(layer, stream)` goes on from that layer's `out`; hooks up to there are not run.
        With `positions` (batch, n), only those tokens are returned, and an unobserved last layer computes only them.
        """
        config = self.config
        stop = config.layers if stop is None else stop
        if not 0 <= (resume[0] if resume else 0) <= stop <= config.layers:
            raise BertologyError(f"A pass runs forwards within layers 0 to {config.layers}; this one stops at {stop}.")
        if batch.ids.shape[1] > config.max_length:
            raise BertologyError(f"The input has {batch.ids.shape[1]} tokens; this model takes {config.max_length}.")
        keep_freed_memory()
        if batch.skips_padding and not is_untouched(self):
            batch = replace(batch, skips_padding=False)
        taps = bind(for_pass(hooks, self, batch, resumes=resume is not None), batch, config)
        start, x = resume or (0, self.embeddings(batch, taps[0]))
        sights = self.sights(batch)
        spares = start < stop and positions is not None and not taps[stop].hooks
        embedded = not (resume or self.training or x.requires_grad or config.skips_pad_id)
        layout = StreamLayout.of(batch, embedded=embedded)
        x = layout.pack(x, batch)
        for layer in range(start + 1, stop if spares else stop + 1):
            x = self.block(layer)(x, sights[layer - 1]._replace(layout=layout), taps[layer])
            layout = layout._replace(kinds=None)  # attention has made the repeats differ
        x = layout.unpack(x, batch)
        if spares:
            x = self.block(stop)(x, sights[stop - 1], taps[stop], positions)
        if self.final_norm is not None and stop == config.layers:
            x = taps[stop]("final", self.final_norm(x))
        return x if positions is None or spares else take(x, positions)

    def block(self, layer: int) -> Block:
        """The block that computes a layer, from 1. Where blocks are shared, several layers have the same."""
        return cast(Block, self.blocks[self.config.block_of(layer)])

    def sights(self, batch: Batch) -> Sequence[Sight]:
        """For each layer, what its queries may see and what is added to their scores."""
        return self.family.sights(self.embeddings, batch)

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
        next_sentence: (batch, 2), with "B follows A" first. replaced: (batch, tokens or positions, 1).
        next_word: as masked_word. Such a model answers for masked_word too, from the token before each position.
        """
        self.require(output)
        if output in POOLED_OUTPUTS:
            return self.decode(output, self.pool(self.summary(batch, hooks, resume=resume), batch, hooks))
        if output == "masked_word":
            positions = self.family.gap_readers(batch, positions)
        return self.decode(output, self(batch, hooks, resume=resume, positions=positions), pieces=pieces)

    def summary(self, batch: Batch, hooks: Hooks = None, *, resume: tuple[int, Tensor] | None = None) -> Tensor:
        """`summarise` of a pass that computes no more than it needs."""
        if self.config.mean_pooling:
            return self.summarise(self(batch, hooks, resume=resume), batch)
        return self.forward(batch, hooks, resume=resume, positions=self.summary_positions(batch))[:, 0]

    def summarise(self, hidden: Tensor, batch: Batch) -> Tensor:
        """The last hidden state (batch, tokens, hidden) -> what `pool` takes (batch, hidden)."""
        if self.config.mean_pooling:
            return (hidden * batch.mask[..., None]).sum(1) / batch.mask.sum(1, keepdim=True)
        return take(hidden, self.summary_positions(batch))[:, 0]

    def summary_positions(self, batch: Batch) -> Tensor:
        """(batch, 1): [CLS], or in a left-to-right model the last token, since only that has seen the text."""
        last = batch.mask.sum(1, keepdim=True) - 1
        return last if self.config.causal else torch.zeros_like(last)

    def pool(self, summary: Tensor, batch: Batch, hooks: Hooks = None) -> Tensor:
        """A text's summary (batch, hidden) -> what the sentence-level heads read."""
        if self.pooler is None:
            raise BertologyError("This model has no pooler.")
        return bind(hooks, batch, self.config)[None]("pooled", self.pooler(summary))

    def decode(self, output: str, x: Tensor, *, pieces: Tensor | None = None, check: bool = True) -> Tensor:
        """Apply a head to hidden states, or to pooled ones. `pieces` keeps only those ids of the vocabulary.

        Logits that are not finite are an error, except in training or without `check`: a trainer watches its loss.
        """
        self.require(output)
        if output in WORD_OUTPUTS:
            head = self.heads["next_word" if self.config.autoregressive else output]
            logits: Tensor = head(x, self.embeddings.token, pieces)
        else:
            logits = self.heads[output](x)
        if check and not self.training and not is_finite(logits):
            raise not_finite(f"the {output} head")
        return logits

    def require(self, output: str) -> None:
        """Refuse a question that this model has no trained head for."""
        if output not in self.heads and not (output == "masked_word" and self.config.predicts_words):
            check_choice("output head", output, OUTPUTS)
            has = f"It has: {', '.join(self.heads)}." if self.heads else "It is an encoder with no output heads."
            raise BertologyError(f"This model has no {output} head. {has}")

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


def family_of(config: BertConfig) -> Family:
    """Refuses settings that this family's parts would pass over."""
    family = BY_NAME[config.family]
    for name, value in family.fixed.items():
        if getattr(config, name) != value:
            raise BertologyError(f"A {family.title} model has {name} = {value!r}, not {getattr(config, name)!r}.")
    return family


def check_fits_in_memory(config: BertConfig) -> None:
    check_memory(4 * config.parameters, f"A {config.size} model needs {{}} for its weights alone")
