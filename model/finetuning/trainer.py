"""The fine-tuning loop of Devlin et al. (2019): AdamW, a linear warm-up and decay, a few epochs.

Unlike BERT's own optimiser, AdamW corrects the bias of its moments, without which small data sets often fail to
train (Mosbach et al. 2021).
"""

import math
import signal
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice
from statistics import fmean, pstdev

import numpy as np
import torch

from bertology.model.allocator import keeping_all_memory
from bertology.model.checkpoints import Checkpoint
from bertology.model.devices import pick_dtype
from bertology.model.errors import BertologyError, notify
from bertology.model.finetuning.heads import standardised
from bertology.model.finetuning.items import Item, Objective
from bertology.model.finetuning.saves import Saves
from bertology.model.finetuning.tasks import gives_numbers
from bertology.model.progress import report
from bertology.model.training.loop import deferred_signals
from bertology.model.training.optimiser import Optimiser
from bertology.model.training.run import Position
from bertology.model.training.schedule import rate_factor
from bertology.model.validation import (
    BelowOne,
    Count,
    CountOrZero,
    NonEmpty,
    Positive,
    PositiveOrZero,
    SeedNumber,
    validated,
)

_LOG_ROWS = 100  # of a run, about
# Of one forward pass: real tokens, and tokens with their padding, which only an accelerator computes.
_CPU_TOKENS = 2048, 8192
_ACCELERATOR_TOKENS = 16384, 16384


@dataclass(frozen=True, kw_only=True)
class FinetuningSettings:
    epochs: Count
    batch_size: Count
    learning_rate: Positive
    warmup: BelowOne
    weight_decay: PositiveOrZero
    dropout: BelowOne | None
    freeze: CountOrZero | None
    precision: NonEmpty
    seed: SeedNumber

    def __post_init__(self) -> None:
        vars(self).update(validated(type(self), vars(self)))  # frozen, so not by assignment
        pick_dtype(self.precision)


def default_learning_rate(hidden: int) -> float:
    """The usual 3e-5 for BERT-base, in inverse proportion to the width, as Adam needs (Yang et al. 2022)."""
    return 3e-5 * 768 / hidden


class DivergedError(BertologyError):
    """A run that would fail in the same way from any of its saves."""


def train(
    checkpoint: Checkpoint,
    items: Sequence[Item],
    settings: FinetuningSettings,
    *,
    evaluate: Callable[[], Mapping[str, float]],
    log: Callable[[dict[str, float]], object],
    saves: Saves | None = None,
) -> None:
    """Train the model in place, from the last of the `saves` if there is one.

    `evaluate` is called after each epoch, and what it returns goes into that step's row for `log`.
    """
    model = checkpoint.model
    numbers = [item.target for item in items] if gives_numbers(model.config) else []
    spread = pstdev(numbers) if numbers else 1.0
    per_epoch = math.ceil(len(items) / settings.batch_size)
    total = settings.epochs * per_epoch
    with (
        standardised(model.heads["sequence"], fmean(numbers), spread) if numbers else nullcontext(),
        torch.random.fork_rng([model.device] if model.device.type == "cuda" else []),
        torch.enable_grad(),
        keeping_all_memory(),
        deferred_signals() if saves else nullcontext[list[int]]([]) as caught,
    ):
        torch.manual_seed(settings.seed)
        objective = Objective(checkpoint, spread)
        optimiser = Optimiser(model, learning_rate=settings.learning_rate, weight_decay=settings.weight_decay)
        position, unlogged = saves.restore(model, optimiser) if saves else (Position(), [])
        started, latest = time.monotonic() - position.seconds, deque[float](maxlen=20)
        model.train()
        for batch in islice(_batches(items, settings), position.step, None):
            loss = add_gradient(objective, batch, settings.precision)
            # At the middle of the step, so that neither the first nor the last has a rate of zero.
            factor = rate_factor((position.step + 0.5) / total, warmup=settings.warmup, decay=1 - settings.warmup)
            norm, step = optimiser.step(factor), position.step + 1
            if not (math.isfinite(loss) and math.isfinite(norm)):
                raise DivergedError(
                    f"The loss or its gradient is not finite at step {step}, so training has stopped and nothing "
                    f"was saved. Try a learning rate below {settings.learning_rate:g}."
                )
            position = Position(step=step, progress=step / total, seconds=time.monotonic() - started)
            unlogged.append(loss)
            latest.append(loss)
            report("Fine-tuning", step, total, f"loss {fmean(latest):.3f}")
            if (ends_epoch := step % per_epoch == 0) or step % max(1, total // _LOG_ROWS) == 0:
                row = {
                    "step": step,
                    "epoch": step / per_epoch,
                    "seconds": round(position.seconds, 3),
                    "train_loss": fmean(unlogged),
                    "gradient_norm": norm,
                    "learning_rate": factor * settings.learning_rate,
                }
                unlogged.clear()
                if ends_epoch:
                    model.eval()
                    row |= evaluate()
                    model.train()
                log(row)
            if saves and step < total:
                stopping = bool(caught)  # read once, so that a signal cannot come between the save and the stop
                if stopping or saves.is_due(step, ends_epoch):
                    saves.save(model, optimiser, position, unlogged)
                if stopping:
                    notify(f"Stopped and saved at step {step} of {total}. Go on with --resume.")
                    raise SystemExit(128 + signal.SIGTERM) if signal.SIGTERM in caught else KeyboardInterrupt
    model.eval().requires_grad_(False)


def _batches(items: Sequence[Item], settings: FinetuningSettings) -> Iterator[list[Item]]:
    """Those of all epochs. They follow from the seed alone, so a resumed run finds its place by counting."""
    order = np.random.default_rng(settings.seed)
    for _ in range(settings.epochs):
        shuffled = [items[index] for index in order.permutation(len(items))]
        for start in range(0, len(items), settings.batch_size):
            yield shuffled[start : start + settings.batch_size]


def add_gradient(objective: Objective, batch: Sequence[Item], precision: str) -> float:
    """Add the gradient of the batch's mean loss, and return that loss."""
    device, count = objective.model.device, sum(item.weight for item in batch)
    total = torch.zeros((), device=device)
    for part in _parts(batch, *(_CPU_TOKENS if device.type == "cpu" else _ACCELERATOR_TOKENS)):
        with torch.autocast(device.type, torch.bfloat16) if precision == "bfloat16" else nullcontext():
            loss = objective(part) / count
        loss.backward()
        total += loss.detach()
    return total.item()


def _parts(batch: Sequence[Item], most_real: int, most_padded: int) -> Iterator[list[Item]]:
    """The batch in groups of like length: the same gradient with less padding, in memory that has a bound."""
    part: list[Item] = []
    rows = tokens = 0
    for item in sorted(batch, key=lambda item: -item.width):
        own = sum(map(len, item.rows))
        if part and (tokens + own > most_real or (rows + len(item.rows)) * part[0].width > most_padded):
            yield part
            part, rows, tokens = [], 0, 0
        part.append(item)
        rows, tokens = rows + len(item.rows), tokens + own
    yield part
