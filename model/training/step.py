"""The pretraining loss, and one update on a given batch."""

from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from bertology.model.bert import Bert
from bertology.model.training.batches import IGNORED, MaskedBatch
from bertology.model.training.optimiser import Optimiser
from bertology.model.training.parallel import Processes
from bertology.model.training.recipe import Recipe


class Losses(NamedTuple):
    masked_word: float
    next_sentence: float  # 0 for a batch of single texts
    gradient_norm: float


class Stepper:
    """`Stepper(model, recipe)(batch)` trains on one batch. Every process is given the whole batch and takes its rows.

    Of the recipe it reads the optimiser's settings, `accumulate` and `precision`; only "bfloat16" lowers the precision,
    and weights and optimiser state stay in float32 even then.
    """

    def __init__(self, model: Bert, recipe: Recipe, processes: Processes | None = None) -> None:
        self.model = model.train()
        self._processes = processes or Processes(model.device)
        self._accumulate, self._mixed = recipe.accumulate, recipe.precision == "bfloat16"
        self.optimiser = Optimiser(
            model,
            learning_rate=recipe.learning_rate,
            betas=recipe.betas,
            epsilon=recipe.epsilon,
            weight_decay=recipe.weight_decay,
            clip=recipe.clip,
            muon_rate=recipe.muon_rate,
            muon_dtype=torch.bfloat16 if self._mixed else torch.float32,
        )
        self._objective: Any = _Objective(model)
        if self._processes.count > 1:  # steps on single texts leave the next-sentence head unused
            self._objective = DistributedDataParallel(self._objective, find_unused_parameters=recipe.next_sentence)

    def __call__(self, batch: MaskedBatch, factor: float = 1.0) -> Losses:
        """Update at `factor` of the peak learning rate. The losses are the whole batch's, before the update."""
        processes, device = self._processes, self.model.device
        # Each part is divided by the counts of the whole, so that however it is split, the gradient is the same.
        counts = torch.tensor([max(1, int((batch.targets != IGNORED).sum())), len(batch)], device=device)
        own = batch.part(processes.rank, processes.count).to(device)
        parts, losses = min(self._accumulate, len(own)), torch.zeros(2, device=device)
        for index in range(parts):
            with self._objective.no_sync() if processes.count > 1 and index < parts - 1 else nullcontext():
                with torch.autocast(device.type, torch.bfloat16) if self._mixed else nullcontext():
                    shares = self._objective(own.part(index, parts)) / counts
                (shares.sum() * processes.count).backward()  # DistributedDataParallel averages
            losses += shares.detach()
        masked_word, next_sentence = processes.total(losses.tolist())
        return Losses(masked_word, next_sentence, self.optimiser.step(factor))


def logits(model: Bert, batch: MaskedBatch) -> tuple[Tensor, Tensor, Tensor | None]:
    """Masked-word logits (picked, vocabulary), their targets (picked,), and next-sentence logits (rows, 2) or None.

    The last layer is computed only at the picked positions and at [CLS].
    """
    pairs = batch.is_random is not None
    positions = F.pad(batch.positions, (0, 1)) if pairs else batch.positions  # padded with 0, which is [CLS]
    hidden = model(batch.inputs, positions=positions)  # (rows, positions, hidden)
    targets = (F.pad(batch.targets, (0, 1), value=IGNORED) if pairs else batch.targets).flatten()
    used = (targets != IGNORED).nonzero()[:, 0]
    words = model.decode("masked_word", hidden.flatten(0, 1).index_select(0, used), check=False)
    follows = model.decode("next_sentence", model.pool(hidden[:, -1], batch.inputs), check=False) if pairs else None
    return words, targets[used], follows


class _Objective(nn.Module):
    """The two summed losses. A module, because DistributedDataParallel wraps one."""

    def __init__(self, model: Bert) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: MaskedBatch) -> Tensor:
        words, targets, follows = logits(self.model, batch)
        loss: Tensor = _SummedCrossEntropy.apply(words, targets)  # type: ignore[no-untyped-call]
        if follows is None or batch.is_random is None:
            return torch.stack([loss, torch.zeros_like(loss)])
        return torch.stack([loss, F.cross_entropy(follows.float(), batch.is_random, reduction="sum")])


class _SummedCrossEntropy(torch.autograd.Function):
    """The softmax becomes the gradient in place; torch's version makes three tensors the size of the logits."""

    @staticmethod
    def forward(context: Any, scores: Tensor, targets: Tensor) -> Tensor:
        # Over the logits too, except on CUDA, where autocast makes the softmax in float32.
        shares = torch.softmax(scores, -1, out=scores.detach()) if scores.is_cpu else scores.softmax(-1)
        rows = torch.arange(len(targets), device=targets.device)
        right = shares[rows, targets].float()
        shares[rows, targets] = (right - 1).to(shares.dtype)
        context.gradient = shares
        return -right.clamp_min(torch.finfo(torch.float32).tiny).log().sum()

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor, None]:
        gradient, context.gradient = context.gradient, None
        return gradient.mul_(scale), None
