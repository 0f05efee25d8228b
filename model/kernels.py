"""Which kernel multiplies matrices. Everything else calls `linear`.

In float32 torch hands products to MKL, which on AMD processors reaches about half of oneDNN's rate. The choice
goes by vendor, not by timing, so that one machine always gives the same bits. Packed weights last for one job
only: kept on the model, they would go stale when someone edits `weight.data`, which torch does not track.
"""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from bertology.model.errors import check_choice

_SMALLEST_PRODUCT = 2**20  # multiplications; below this, oneDNN's set-up costs more than it saves

# torch and oneDNN each keep a compiled kernel for 1,024 shapes, so memory would grow for long as a corpus streams by.
for _name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_name, "96")

_packed: ContextVar[dict[Tensor, Tensor] | None] = ContextVar("packed", default=None)


@cache
def kernel() -> str:
    """`onednn` or `torch`. BERTOLOGY_KERNEL overrides the choice."""
    choice = os.environ.get("BERTOLOGY_KERNEL") or ("onednn" if _is_amd() else "torch")
    check_choice("BERTOLOGY_KERNEL", choice, ("onednn", "torch"))
    return "onednn" if choice == "onednn" and _onednn_works() else "torch"


@cache
def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16 itself; elsewhere it is emulated, and slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    checks = ("_is_avx512_bf16_supported", "_is_amx_tile_supported")
    return device.type == "cpu" and any(getattr(torch.cpu, name, bool)() for name in checks)


@contextmanager
def packing(store: dict[Tensor, Tensor] | None) -> Iterator[None]:
    """Keep the weights in oneDNN's own layout in `store`, so that a job of many batches rearranges them only once."""
    token = _packed.set(store)
    try:
        yield
    finally:
        _packed.reset(token)


def fused_attention_is_faster(queries: Tensor) -> bool:
    """On a CPU, the fused kernel's backward pass in bfloat16 is several times slower than the plain equation's."""
    return not (queries.is_cpu and queries.requires_grad and queries.dtype == torch.bfloat16)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias`, as `torch.nn.functional.linear`, with gradients of any order."""
    if not _suits_onednn(x, weight):
        return F.linear(x, weight, bias)
    if _needs_gradient(x, weight, bias):
        product: Tensor = _Linear.apply(x, weight, bias)  # type: ignore[no-untyped-call]
        return product
    return _onednn(x, weight, bias)


def careful_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """For a model that magnifies rounding. Without AVX-512, oneDNN's sums drift further than torch's."""
    return (linear if torch.backends.cpu.get_cpu_capability() == "AVX512" else F.linear)(x, weight, bias)


def linear_gelu(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`gelu(linear(...))`. oneDNN does both while the product is in cache, and never writes the widest tensor twice."""
    if _suits_onednn(x, weight) and not _needs_gradient(x, weight, bias):
        return _onednn(x, weight, bias, gelu=True)
    return F.gelu(linear(x, weight, bias))


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        # Attribution needs no weight gradients, and then the input need not be kept.
        context.save_for_backward(x if weight.requires_grad else None, weight)
        return _onednn(x, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = context.saved_tensors
        for_x, for_weight, for_bias = context.needs_input_grad
        rows = gradient.reshape(-1, gradient.shape[-1])
        return (
            linear(gradient, weight.T) if for_x else None,
            _transposed_product(rows, x.reshape(-1, x.shape[-1])) if for_weight else None,
            rows.sum(0) if for_bias else None,
        )


def _transposed_product(a: Tensor, b: Tensor) -> Tensor:
    """`a.T @ b`. oneDNN copies its left operand when that is transposed, so the narrower one goes there."""
    return linear(a.T, b.T) if a.shape[1] <= b.shape[1] else linear(b.T, a.T).T


def _needs_gradient(*tensors: Tensor | None) -> bool:
    return torch.is_grad_enabled() and any(tensor is not None and tensor.requires_grad for tensor in tensors)


def _suits_onednn(x: Tensor, weight: Tensor) -> bool:
    return (
        x.is_cpu
        and x.dtype == weight.dtype
        and (x.dtype == torch.float32 or (x.dtype == torch.bfloat16 and has_fast_bfloat16(x.device)))
        and x.dim() > 1
        and x.numel() * weight.shape[0] >= _SMALLEST_PRODUCT
        and not torch.is_autocast_enabled("cpu")
        and kernel() == "onednn"
    )


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None, *, gelu: bool = False) -> Tensor:
    if (store := _packed.get()) is not None and isinstance(weight, torch.nn.Parameter):
        if weight not in store:
            store[weight] = torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), 1024)
        weight = store[weight]
    elif not (weight.is_contiguous() or weight.T.is_contiguous()):
        weight = weight.contiguous()  # other strides take a reference kernel, a hundred times slower
    bias = None if bias is None else bias.contiguous()
    product: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "gelu" if gelu else "none", [], "none")
    return product


def _onednn_works() -> bool:
    """The operator is not public API, so check that this build has it and that it multiplies rightly."""
    x = torch.arange(12, dtype=torch.float32, device="cpu").view(3, 4)
    try:
        with packing({}):
            products = [_onednn(x, weight, None) for weight in (x, torch.nn.Parameter(x, requires_grad=False))]
        return all(torch.allclose(product, (x[:, None] * x).sum(-1)) for product in products)
    except (AttributeError, RuntimeError):
        return False


def _is_amd() -> bool:
    info = Path("/proc/cpuinfo")
    return "AuthenticAMD" in (info.read_text() if info.exists() else platform.processor())
