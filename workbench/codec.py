"""Frozen values to JSON and back, without loss and without running anything that a file names."""

import base64
import dataclasses
import math
import os
import zlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

# Smaller arrays stay readable as lists; larger ones would be slow and huge.
_LONGEST_LIST = 20_000


def encode(value: Any) -> Any:
    """Plain JSON values, with a `$`-key on each object that stands for something JSON lacks."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or value is pd.NA:
        return None
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": repr(value)}
    if isinstance(value, str | int | float) and not hasattr(value, "__dataclass_fields__"):  # marked maths is both
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple | range):
        return [encode(item) for item in value]
    if isinstance(value, np.ndarray):
        return _encode_array(value)
    if isinstance(value, pd.DataFrame):
        return {"$table": [[name, str(value[name].dtype), encode(value[name].tolist())] for name in value.columns]}
    if dataclasses.is_dataclass(value):
        fields = {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value) if field.init}
        return {"$type": type(value).__name__, **fields}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: encode(item) for key, item in value.items()}
        return {"$pairs": encode(list(value.items()))}
    raise TypeError(f"{type(value).__name__} cannot be stored")


def decode(value: Any, find_type: Callable[[str], type]) -> Any:
    """The reverse of `encode`. Lists come back as tuples; `find_type` decides which dataclasses may be built."""
    if isinstance(value, list):
        return tuple(decode(item, find_type) for item in value)
    if not isinstance(value, dict):
        return value
    fields = {key: decode(item, find_type) for key, item in value.items()}
    if "$float" in fields:
        return float(fields["$float"])
    if "$array" in fields:
        return _decode_array(fields)
    if "$table" in fields:
        return pd.DataFrame({name: pd.Series(list(cells), dtype=dtype) for name, dtype, cells in fields["$table"]})
    if "$pairs" in fields:
        return dict(fields["$pairs"])
    if "$type" in fields:
        return find_type(fields.pop("$type"))(**fields)
    return fields


def _encode_array(array: np.ndarray) -> dict[str, Any]:
    header = {"$array": array.dtype.str, "shape": list(array.shape)}
    if array.size <= _LONGEST_LIST or array.dtype.kind not in "biuf":
        return {**header, "values": encode(array.ravel().tolist())}
    return {**header, "zlib_base64": base64.b64encode(zlib.compress(array.tobytes(), 1)).decode()}


def _decode_array(fields: dict[str, Any]) -> np.ndarray:
    if "values" in fields:
        flat = np.array(fields["values"], dtype=fields["$array"])
    else:
        flat = np.frombuffer(zlib.decompress(base64.b64decode(fields["zlib_base64"])), dtype=fields["$array"])
    return flat.reshape(fields["shape"])
