"""Files that arrive through a browser."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from bertology.model.errors import BertologyError
from bertology.model.storage import PathLike, write_bytes
from bertology.workbench.data import limits

_ENDING = re.compile(
    r"(\.(txt|csv|tsv|xlsx|xls|json|jsonl|ndjson|parquet|conllu|conll|bio|iob|iob2|toml))?(\.(gz|bz2|xz))?\Z"
)


def store_upload(name: str, content: bytes, folder: PathLike) -> Path:
    """Save an upload in `folder` under the hash of its content. Of `name`, only a known extension is used."""
    _check(content)
    ending = _ENDING.search(name.lower())
    path = Path(folder) / f"upload-{hashlib.sha256(content).hexdigest()[:16]}{ending[0] if ending else ''}"
    return path if path.exists() else write_bytes(path, content)


def store_together(files: Mapping[str, bytes], folder: PathLike) -> list[Path]:
    """Save uploads under their own names, in a folder that holds these and nothing else.

    A file of labels is found by its name beside its data, so it must never come to lie beside another upload's.
    """
    named = {plain_name(name): content for name, content in files.items()}
    if len({name.casefold() for name in named}) < len(files):
        raise BertologyError(f"Two of these files would have the same name: {', '.join(named)}.")
    for content in named.values():
        _check(content)
    contents = sorted((name, hashlib.sha256(content).hexdigest()) for name, content in named.items())
    own = Path(folder) / hashlib.sha256(repr(contents).encode()).hexdigest()[:12]
    return [write_bytes(own / name, content) for name, content in named.items()]


def plain_name(name: str) -> str:
    """Without folders, and without what a file system refuses or hides. The ending is kept."""
    last = re.sub(r'[\x00-\x1f<>:"|?*]', "_", re.split(r"[/\\]", name)[-1])
    return last.encode(errors="replace")[-150:].decode(errors="ignore").strip(". ") or "upload"


def _check(content: bytes) -> None:
    if len(content) > limits.MAX_UPLOAD_BYTES:
        size, limit = len(content) / 2**20, limits.MAX_UPLOAD_BYTES / 2**20
        raise BertologyError(f"The upload has {size:,.1f} MB, over the limit of {limit:,.0f} MB.")
    if not content:
        raise BertologyError("The uploaded file is empty.")
