"""Training steps: the same weights, batches and optimiser settings on both sides, in float32."""

import copy
import random
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
import transformers
from torch import Tensor

from benchmarks import models
from benchmarks.race import Race, within
from bertology.model import Batch, Bert, Checkpoint, save_checkpoint
from bertology.model.allocator import keeping_all_memory
from bertology.model.finetuning.heads import with_head
from bertology.model.finetuning.items import Item, Objective
from bertology.model.finetuning.trainer import add_gradient
from bertology.model.text.vocabulary import SPECIAL_TOKENS, wordpiece
from bertology.model.training.batches import MaskedBatch
from bertology.model.training.optimiser import Optimiser
from bertology.model.training.recipe import Recipe
from bertology.model.training.step import Stepper
from bertology.workbench import read_examples

_STEPS, _ROWS, _LENGTH, _PIECES = 30, 32, 128, 8000
_EXAMPLES, _RATE = 32, 3e-5  # of a fine-tuning step


class _PlainLoop:
    """transformers' model with fused AdamW. `loss(model, part)` is a part's share of its step's loss."""

    def __init__(self, kind: Any, start: Checkpoint, loss: Callable[[Any, Any], Tensor], **adam: Any) -> None:
        with tempfile.TemporaryDirectory() as folder:
            save_checkpoint(start, folder)
            self.model = copy.deepcopy(kind.from_pretrained(folder, attn_implementation="sdpa")).train()
        self._loss, self._optimiser = loss, torch.optim.AdamW(self.model.parameters(), **adam, fused=True)

    def step(self, parts: Sequence[Any]) -> float:
        total = 0.0
        for part in parts:
            (loss := self._loss(self.model, part)).backward()
            total += loss.item()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self._optimiser.step()
        self._optimiser.zero_grad()
        return total


def _masked_batches() -> list[MaskedBatch]:
    """Pieces with Zipf's frequencies, 15% of them masked."""
    torch.manual_seed(0)
    batches = []
    for _ in range(_STEPS):
        ids = 5 + torch.multinomial(1 / torch.arange(1.0, _PIECES - 4), _ROWS * _LENGTH, True).view(_ROWS, _LENGTH)
        positions = 1 + torch.rand(_ROWS, _LENGTH - 2).argsort()[:, : round(0.15 * _LENGTH)]
        inputs = Batch(ids.scatter(1, positions, 4), torch.zeros_like(ids), torch.ones_like(ids, dtype=torch.bool))
        batches.append(MaskedBatch(inputs, positions, ids.gather(1, positions), torch.randint(2, (_ROWS,))))
    return batches


def _pretraining_loss(model: Any, batch: MaskedBatch) -> Tensor:
    """With logits only at the picked positions."""
    hidden, pooled = model.bert(batch.inputs.ids).to_tuple()
    words, follows = model.cls(hidden[torch.arange(len(batch))[:, None], batch.positions], pooled)
    loss = F.cross_entropy(words.flatten(0, 1), batch.targets.flatten()) + F.cross_entropy(follows, batch.is_random)
    return loss * len(batch) / _ROWS


def pretraining() -> Iterator[Race]:
    recipe, batches = Recipe(precision="float32", muon_rate=0, learning_rate=1e-3, weight_decay=0), _masked_batches()
    tokenizer = wordpiece([*SPECIAL_TOKENS, *map(str, range(_PIECES - 5))], lowercase=True)
    start = Checkpoint(Bert(recipe.config(_PIECES, 0)), tokenizer)
    adam = {"lr": recipe.learning_rate, "betas": recipe.betas, "eps": recipe.epsilon, "weight_decay": 0}

    def plain_loop(parts: int) -> Callable[[], list[float]]:
        loop = _PlainLoop(transformers.BertForPreTraining, start, _pretraining_loss, **adam)
        return lambda: [loop.step([batch.part(index, parts) for index in range(parts)]) for batch in batches]

    peers = {"transformers in a plain loop": {f"{_ROWS // parts} rows a pass": plain_loop(parts) for parts in (1, 2)}}
    step = Stepper(start.model, recipe)
    yield Race(
        name=f"Pretraining 2L/128H, {_STEPS * _ROWS * _LENGTH:,} tokens",
        ours=lambda: [sum(step(batch)[:2]) for batch in batches],
        peers=peers,
        agrees=within(1e-3),
        targets=(1.5, 2),
    )


def _finetuning_loss(model: Any, items: Sequence[Item]) -> Tensor:
    (ids, mask), (segments, _) = (models.padded([item.rows[0][:, column] for item in items], 0) for column in (0, 1))
    logits = model(*map(torch.from_numpy, (ids, mask, segments))).logits
    return F.cross_entropy(logits, torch.tensor([item.target for item in items]), reduction="sum") / _EXAMPLES


def finetuning() -> Iterator[Race]:
    """Dropout cannot be drawn alike, so each side's answer is its loss without it, after a step without it."""
    start = with_head(models.ours().checkpoint, "sequence", ["entailment", "not_entailment"])
    items = []
    for example in random.Random(0).sample(read_examples("qnli:dev"), _EXAMPLES):
        text = start.tokenizer.encode(example.text, example.pair)
        items.append(
            Item((np.array([text.ids, text.segments], np.int32).T,), start.model.config.labels.index(example.label))
        )

    def checked_first(model: Any, step: Callable[[], float]) -> Callable[[], list[float]]:
        model.eval()
        losses = [step(), step()]
        model.train()
        return lambda: (step(), losses)[1]

    def plain_loop(tokens: int) -> Callable[[], list[float]]:
        loop = _PlainLoop(transformers.BertForSequenceClassification, start, _finetuning_loss, lr=_RATE, weight_decay=0)
        parts = [[items[at] for at in part] for part in models.sorted_batches([item.width for item in items], tokens)]
        return checked_first(loop.model, partial(loop.step, parts))

    peers = {"transformers in a plain loop": {f"{size:,} tokens a pass": plain_loop(size) for size in (512, 1024)}}
    objective, optimiser = Objective(start), Optimiser(start.model, learning_rate=_RATE, weight_decay=0)
    with keeping_all_memory():  # as our trainer does, and here for the peer too
        yield Race(
            name=f"Fine-tuning, a step of {_EXAMPLES} QNLI pairs",
            ours=checked_first(start.model, lambda: (add_gradient(objective, items, "float32"), optimiser.step())[0]),
            peers=peers,
            agrees=within(1e-3),
            targets=(1.2, 1.5),
        )
