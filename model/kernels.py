"""Which kernel multiplies matrices. Everything else calls `linear`.

In float32 torch hands products to MKL. On AMD processors that leaves AVX-512 unused, so there oneDNN is twice as fast.
Without AVX-512 MKL is the faster, but for few rows only with its operands swapped. The choice goes by processor and
shape, never by timing, so that one machine always gives the same bits. Packed weights last for one job only: kept on
the model, they would go stale when someone edits `weight.data`, which torch does not track.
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
from torch.autograd.forward_ad import unpack_dual

from bertology.model.errors import check_choice

KERNELS = ("onednn", "swapped", "torch")
_SMALLEST_PRODUCT = 2**20  # multiplications; below this, oneDNN's set-up costs more than it saves
_FEW_ROWS, _LARGE_WEIGHT = range(4, 385), 2**18  # where swapping the operands pays for turning the product back
_GELU_PIECE = 2**18

# torch and oneDNN each keep a compiled kernel for 1,024 shapes, so memory would grow for long as a corpus streams by.
# Each kept kernel also splits the heap. Fewer in oneDNN's cache slow small models; torch's saves no time.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
os.environ.setdefault("LRU_CACHE_CAPACITY", "4")

_packed: ContextVar[dict[Tensor, Tensor] | None] = ContextVar("packed", default=None)


@cache
def kernel() -> str:
    """`onednn`, `swapped` or `torch`. BERTOLOGY_KERNEL overrides the choice."""
    usual = "onednn" if is_amd_with_avx512() else "swapped" if _is_amd() else "torch"
    check_choice("BERTOLOGY_KERNEL", choice := os.environ.get("BERTOLOGY_KERNEL") or usual, KERNELS)
    return "torch" if choice == "onednn" and not _onednn_works() else choice


def is_amd_with_avx512() -> bool:
    return _is_amd() and torch.backends.cpu.get_cpu_capability() == "AVX512"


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


def fused_attention_is_faster(queries: Tensor, dropout: float) -> bool:
    """On a CPU, the fused kernel has no dropout, and its backward pass in bfloat16 is several times slower."""
    return not (queries.is_cpu and (dropout or (queries.requires_grad and queries.dtype == torch.bfloat16)))


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias`, as `torch.nn.functional.linear`, with gradients of any order."""
    if _suits_swapping(x, weight):
        return _swapped(x, weight, bias)
    if not _suits_onednn(x, weight):
        return F.linear(x, weight, bias)
    if _needs_gradient(x, weight, bias):
        product: Tensor = _Linear.apply(x, weight, bias)  # type: ignore[no-untyped-call]
        return product
    return _onednn(x, weight, bias)


def careful_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """For a model that magnifies rounding: torch's kernel, unless another is asked for. oneDNN's sums drift further."""
    return (linear if os.environ.get("BERTOLOGY_KERNEL") else F.linear)(x, weight, bias)


def linear_gelu(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`gelu(linear(...))`. Without gradients, the widest tensor is made only once."""
    if _needs_gradient(x, weight, bias) or not x.is_cpu:
        return F.gelu(linear(x, weight, bias))
    if _suits_onednn(x, weight):
        return _onednn(x, weight, bias, gelu=True)
    inner = linear(x, weight, bias).contiguous()
    # In pieces of few sizes. A kernel is compiled and kept for each size, and many such would fragment the heap.
    for piece in inner.view(-1).split(_GELU_PIECE):
        if spare := 2 ** (len(piece) - 1).bit_length() - len(piece):
            piece.copy_(F.gelu(F.pad(piece, (0, spare)))[:-spare])
        else:
            torch.ops.aten.gelu_(piece)
    return inner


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


def _suits_swapping(x: Tensor, weight: Tensor) -> bool:
    return (
        weight.numel() >= _LARGE_WEIGHT
        and x.numel() // x.shape[-1] in _FEW_ROWS
        and x.is_cpu
        and x.dtype == torch.float32
        and not _needs_gradient(weight)
        and kernel() == "swapped"
    )


def _swapped(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`(weight @ x.T).T`."""
    columns = x.reshape(-1, x.shape[-1]).T
    product = weight @ columns if bias is None else torch.addmm(bias[:, None], weight, columns)
    return product.T.contiguous().view(*x.shape[:-1], -1)


def _suits_onednn(x: Tensor, weight: Tensor) -> bool:
    return (
        x.is_cpu
        and x.dtype == weight.dtype
        and (x.dtype == torch.float32 or (x.dtype == torch.bfloat16 and has_fast_bfloat16(x.device)))
        and x.dim() > 1
        and x.numel() * weight.shape[0] >= _SMALLEST_PRODUCT
        and not torch.is_autocast_enabled("cpu")
        and kernel() == "onednn"
        and all(unpack_dual(one).tangent is None for one in (x, weight))  # it would drop a forward-mode gradient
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


@cache
def _is_amd() -> bool:
    info = Path("/proc/cpuinfo")
    return "AuthenticAMD" in (info.read_text() if info.exists() else platform.processor())
