"""Dropout that takes four decisions from each random number. On a CPU, torch's spends most of its time drawing."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_LEVELS = 2**16


def dropout(x: Tensor, rate: float) -> Tensor:
    """On a CPU the rate is rounded to a multiple of 1/65,536, and what is kept is scaled by that rate."""
    dropped = round(rate * _LEVELS)
    if not (x.is_cpu and 0 < dropped < _LEVELS):
        return F.dropout(x, rate) if rate else x
    draws = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
    # 1 from the level `dropped` upwards and 0 below it, by arithmetic: a tensor of booleans is slow to make and use.
    kept = draws[: x.numel()].view(x.shape).clamp_(low := dropped - _LEVELS // 2 - 1, low + 1).sub_(low)
    return x * kept.to(x.dtype).mul_(_LEVELS / (_LEVELS - dropped))


class Dropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.p * self.training)
