"""Weight files: safetensors or PyTorch's own, whole or in shards."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from bertology.model.errors import BertologyError
from bertology.model.storage import CHECKSUM_KEY, read_json

WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)


def weight_files(folder: Path) -> list[Path]:
    """The files that hold a folder's weights, whether or not each shard is there."""
    path = next((folder / name for name in WEIGHT_FILES if (folder / name).is_file()), None)
    if path is None or path.suffix != ".json":
        return [path] if path else []
    return [folder / Path(shard).name for shard in sorted(set(read_json(path).get("weight_map", {}).values()))]


def read_weights(folder: Path) -> dict[str, Tensor]:
    if not (files := weight_files(folder)):
        raise BertologyError(f"{folder} has no weights: neither model.safetensors nor pytorch_model.bin.")
    tensors: dict[str, Tensor] = {}
    for path in files:
        if not path.is_file():
            raise BertologyError(f"{folder} lacks {path.name}, one of the shards of its weights.")
        tensors |= _read_safetensors(path) if path.suffix == ".safetensors" else _read_pytorch(path)
    return tensors


def write_weights(tensors: Mapping[str, Tensor], path: Path) -> None:
    try:
        safetensors.torch.save_file(dict(tensors), path, {"format": "pt", CHECKSUM_KEY: _checksum(tensors)})
    except safetensors.SafetensorError as error:  # how the library reports a full disk
        raise OSError(str(error)) from error
    # The library writes the metadata in a random order. Sorted, equal weights give equal files.
    with path.open("rb+") as file:
        length = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(length))
        header["__metadata__"] = dict(sorted(header["__metadata__"].items()))
        file.seek(8)
        file.write(json.dumps(header, separators=(",", ":")).encode().ljust(length))


def _read_safetensors(path: Path) -> dict[str, Tensor]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            names, metadata = file.keys(), file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in names}
    except (safetensors.SafetensorError, OSError) as error:
        raise BertologyError(f"{path} is truncated or damaged: {error}") from error
    if CHECKSUM_KEY in metadata and metadata[CHECKSUM_KEY] != _checksum(tensors):
        raise BertologyError(f"{path} is damaged: its weights do not match the checksum saved with them.")
    return tensors


def _read_pytorch(path: Path) -> dict[str, Tensor]:
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a broken pickle can fail in any way
        raise BertologyError(
            f"{path} is damaged, or holds objects other than tensors, which are never loaded."
        ) from error
    if not isinstance(stored, dict) or not all(isinstance(tensor, Tensor) for tensor in stored.values()):
        raise BertologyError(f"{path} is not a state dict: it should map names to tensors and hold nothing else.")
    return stored


def _checksum(tensors: Mapping[str, Tensor]) -> str:
    value = 0
    for name in sorted(tensors):
        value = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, value)
    return f"{value:08x}"
