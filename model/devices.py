"""Where and in what precision a model runs."""

import psutil
import torch

from bertology.model.errors import BertologyError, check_choice

_PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}


def pick_device(name: str | torch.device | None = None) -> torch.device:
    """The device asked for, or else CUDA or MPS where present."""
    present = ["cpu"] + ["mps:0", "mps"] * torch.backends.mps.is_available()
    if torch.cuda.is_available():
        present += [*(f"cuda:{index}" for index in range(torch.cuda.device_count())), "cuda"]
    if name is None or name == "auto":
        return torch.device(present[-1])
    if str(name) not in present:
        raise BertologyError(f"There is no device {str(name)!r} here. Available: {', '.join(present)}.")
    return torch.device(name)


def pick_dtype(precision: str) -> torch.dtype:
    check_choice("precision", precision, _PRECISIONS)
    return _PRECISIONS[precision]


def check_memory(needed: float, what: str, advice: str = "") -> None:
    """Refuse before the system kills the process. `what` has a {} where the amount goes."""
    if needed > (available := psutil.virtual_memory().available):
        amount = f"{needed / 2**30:.1f} GiB"
        raise BertologyError(f"{what.format(amount)}, and {available / 2**30:.1f} GiB of memory is available.{advice}")
