"""A stand-in for Apple's MPS, with its documented limits. Tensors stay on the CPU, and their memory carries a mark."""

from contextlib import contextmanager
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

MPS = torch.device("mps", 0)


def is_there(value):
    return isinstance(value, torch.Tensor) and hasattr(value.untyped_storage(), "is_on_mps")


def _is_mps(value):
    return isinstance(value, str | torch.device) and str(value).startswith("mps")


def _put(found):
    for tensor in (leaf for leaf in tree_leaves(found) if isinstance(leaf, torch.Tensor)):
        if tensor.dtype == torch.float64:
            raise TypeError("Cannot convert a MPS Tensor to float64 dtype: the MPS framework doesn't support it.")
        tensor.untyped_storage().is_on_mps = True
    return found


class _Device(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(function, "__name__", "")
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        there = any(map(is_there, tensors))
        asked = [one for one in (kwargs.get("device"), *args[1:2] * (name == "to")) if _names_device(one)]
        if name in ("device", "_parse_to", "untyped_storage") or not (there or any(map(_is_mps, asked))):
            return function(*args, **kwargs)
        if name == "__get__":
            known = {"device": MPS, "is_cpu": False, "is_mps": True}
            return known[key] if (key := function.__self__.__name__) in known else _put(function(*args))
        if name == "numpy" and kwargs.get("force"):
            return function(*args, **kwargs)
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert mps:0 device type tensor to numpy.")
        if name in ("to", "cpu") or asked:
            arriving = any(_is_mps(one) or is_there(one) for one in asked) if asked else name == "to"
            args, kwargs = tree_map(lambda one: "cpu" if _is_mps(one) else one, (args, kwargs))
            found = function(*args, **kwargs)
            if found.dtype == torch.float64:  # converted on the device, whichever way it goes
                _put(found)
            if tensors and is_there(tensors[0]) != arriving:
                found = found.clone()
            return _put(found) if arriving else found
        if name in ("copy_", "_has_compatible_shallow_copy_type", "__set__"):
            return function(*args, **kwargs)
        if name in ("__getitem__", "__setitem__"):  # an index may stay on the CPU, and so may a scalar
            tensors = [one for one in (args[0], *args[2:]) if isinstance(one, torch.Tensor)]
        if any(tensor.dim() and not is_there(tensor) for tensor in tensors):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device, but found mps:0 and cpu.")
        return _put(function(*args, **kwargs))


def _names_device(value):
    return isinstance(value, str | torch.device | torch.Tensor)


@contextmanager
def fake_mps():
    with mock.patch("torch.backends.mps.is_available", return_value=True), _Device():
        yield
