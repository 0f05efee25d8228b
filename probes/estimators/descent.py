"""Adam with early stopping, for the probes that have no exact solver."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from bertology.model.errors import notify

_PATIENCE = 5  # epochs in a row without a gain; every second one halves the step size
_SMALLEST_GAIN = 1e-3


def descend(
    predict: Callable[[Tensor], Tensor],
    rates: Sequence[tuple[Tensor, float]],
    targets: Tensor,
    kept: int,
    *,
    generator: torch.Generator,
    max_epochs: int,
) -> int:
    """Fit (parameter, step size) pairs in place on the rows before `kept`, to where they do best on the others.

    `predict` maps row numbers to outputs. Whole-number targets are classes. Returns the number of epochs.
    """
    parameters = [parameter for parameter, _ in rates]
    held = torch.arange(kept, len(targets))
    if not targets.is_floating_point():
        known = held[torch.isin(targets[kept:], targets[:kept])]
        held = known if len(known) else held

    def loss(rows: Tensor) -> Tensor:
        if targets.is_floating_point():
            return F.mse_loss(predict(rows)[:, 0], targets[rows])
        return F.cross_entropy(predict(rows), targets[rows])

    with torch.enable_grad():
        optimiser = torch.optim.Adam([{"params": [p.requires_grad_()], "lr": rate} for p, rate in rates], fused=True)
        best, best_state, stalls, epochs = torch.inf, [parameter.detach().clone() for parameter in parameters], 0, 0
        while stalls < _PATIENCE and epochs < max_epochs:
            for rows in torch.randperm(kept, generator=generator).split(min(256, max(8, kept // 32))):
                optimiser.zero_grad()
                loss(rows).backward()
                optimiser.step()
            with torch.no_grad():
                now = sum(loss(rows).item() * len(rows) for rows in held.split(1024)) / len(held)
            epochs += 1
            stalls = 0 if now < best - _SMALLEST_GAIN else stalls + 1
            if stalls and stalls % 2 == 0:
                for group in optimiser.param_groups:
                    group["lr"] /= 2
            if now < best:
                best, best_state = now, [parameter.detach().clone() for parameter in parameters]
    if stalls < 2:
        notify(f"A probe was still improving when it stopped after {epochs} epochs, so its scores may be too low.")
    for parameter, state in zip(parameters, best_state, strict=True):
        parameter.requires_grad_(False).copy_(state)
    return epochs
