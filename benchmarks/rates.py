"""How many operations some work's matrix products take, and how many this machine can do in a second."""

import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from bertology.model.devices import pick_dtype

_ROWS, _INPUTS, _OUTPUTS = 2048, 768, 3072  # bert-base's widest product
_LEFT_OPERANDS = {"mm": 0, "bmm": 0, "addmm": 1, "addmm_": 1, "baddbmm": 1, "_linear_pointwise": 0}


class _Counter(TorchDispatchMode):
    """torch's own counter puts hooks on every module, and our pass takes no shortcut under those."""

    total = 0

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        product = function(*args, **kwargs or {})
        if (left := _LEFT_OPERANDS.get(function.overloadpacket.__name__)) is not None:
            self.total += 2 * args[left].shape[-1] * product.numel()
        return product


def operations(work: Callable[[], Any]) -> tuple[int, Any]:
    """Those that it really does, two for each multiplication, and its answer. Fused attention is not counted."""
    with _Counter() as counter:
        answer = work()
    return counter.total, answer


def best_rate(precision: str) -> float:
    """The fastest single product of several, by either of torch's libraries."""
    x, weight = (torch.randn(rows, _INPUTS).to(pick_dtype(precision)) for rows in (_ROWS, _OUTPUTS))
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, _ROWS)
    products = (
        partial(F.linear, x, weight),
        partial(torch.ops.mkldnn._linear_pointwise, x, packed, None, "none", [], ""),
    )
    return 2 * _ROWS * _INPUTS * _OUTPUTS / min(min(timeit.repeat(one, number=1, repeat=4)) for one in products)
