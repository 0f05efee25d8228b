"""How many operations some work's matrix products take, and how many this machine can do in a second."""

import math
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch.utils.flop_counter import FlopCounterMode

from bertology.model.devices import pick_dtype

_ROWS, _INPUTS, _OUTPUTS = 2048, 768, 3072  # bert-base's widest product


def operations(work: Callable[[], Any]) -> tuple[int, Any]:
    """Those that it really does, two for each multiplication, and its answer. Fused attention is not counted."""

    def of_linear(x: Any, *_: Any, out_shape: Any, **__: Any) -> int:
        return 2 * x[-1] * math.prod(out_shape)

    def of_addmm(_: Any, a: Any, b: Any, **__: Any) -> int:
        return 2 * math.prod(a) * b[-1]

    others = {torch.ops.mkldnn._linear_pointwise: of_linear, torch.ops.aten.addmm_: of_addmm}
    with FlopCounterMode(display=False, custom_mapping=others) as counter:
        answer = work()
    return counter.get_total_flops(), answer


def best_rate(precision: str) -> float:
    """The fastest single product of several, by either of torch's libraries."""
    x, weight = (torch.randn(rows, _INPUTS).to(pick_dtype(precision)) for rows in (_ROWS, _OUTPUTS))
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, _ROWS)
    products = (
        partial(F.linear, x, weight),
        partial(torch.ops.mkldnn._linear_pointwise, x, packed, None, "none", [], ""),
    )
    return 2 * _ROWS * _INPUTS * _OUTPUTS / min(min(timeit.repeat(one, number=1, repeat=4)) for one in products)
