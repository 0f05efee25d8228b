"""Files that arrive through a browser."""

import hashlib
import re
from pathlib import Path

from bertology.model.errors import BertologyError
from bertology.model.storage import PathLike, write_bytes
from bertology.workbench.data import limits

_ENDING = re.compile(
    r"(\.(txt|csv|tsv|xlsx|xls|json|jsonl|ndjson|parquet|conllu|conll|bio|iob|iob2|toml))?(\.(gz|bz2|xz))?\Z"
)


def store_upload(name: str, content: bytes, folder: PathLike) -> Path:
    """Save an upload in `folder` under the hash of its content. Of `name`, only a known extension is used."""
    if len(content) > limits.MAX_UPLOAD_BYTES:
        size, limit = len(content) / 2**20, limits.MAX_UPLOAD_BYTES / 2**20
        raise BertologyError(f"The upload has {size:,.1f} MB, over the limit of {limit:,.0f} MB.")
    if not content:
        raise BertologyError("The uploaded file is empty.")
    ending = _ENDING.search(name.lower())
    path = Path(folder) / f"upload-{hashlib.sha256(content).hexdigest()[:16]}{ending[0] if ending else ''}"
    return path if path.exists() else write_bytes(path, content)
