"""Results on disk. JSON and Parquet both hold the whole result; Parquet also shows `frame` to any other reader."""

import base64
import json
import zlib
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from bertology.model.destinations import check_spares_models
from bertology.model.errors import BertologyError
from bertology.model.storage import atomic, check_format_version, write_text
from bertology.workbench.codec import decode, encode

FORMAT = "bertology-result"
FORMAT_VERSION = 1

_MOST_METADATA = 60_000_000  # bytes; readers refuse a string of 100 MB, and Arrow keeps a copy a third larger


def write_stored(path: Path, value: object, frame: Callable[[], pd.DataFrame]) -> Path:
    check_spares_models(path)
    document = json.dumps({"format": FORMAT, "format_version": FORMAT_VERSION, **encode(value)}, allow_nan=False)
    if path.suffix.lower() == ".json":
        return write_text(path, document + "\n")

    import pyarrow as pa
    import pyarrow.parquet as pq

    packed = base64.b64encode(zlib.compress(document.encode()))  # Parquet's metadata must be text
    if len(packed) > _MOST_METADATA:
        raise BertologyError(
            f"This result ({len(packed) / 1e6:.0f} MB) is too large for Parquet's metadata. "
            "Save it as .json, or its table alone with `.frame.to_parquet(path)`."
        )
    table = pa.Table.from_pandas(frame(), preserve_index=False)
    with atomic(path) as partial:
        metadata = {**table.schema.metadata, FORMAT: packed}
        pq.write_table(table.replace_schema_metadata(metadata), partial)
    return path


def read_stored(path: Path, find_type: Callable[[str], type]) -> object:
    try:
        document = json.loads(_read_document(path))
        if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
            raise BertologyError(f"{path} is not a saved bertology result.")
        check_format_version(document.pop("format_version", None), FORMAT_VERSION, path)
        return decode(document, find_type)
    except BertologyError:
        raise
    except OSError as error:
        raise BertologyError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, TypeError, KeyError, RecursionError, zlib.error) as error:
        raise BertologyError(f"{path} is damaged or not a saved bertology result: {error}") from error


def _read_document(path: Path) -> bytes:
    if path.suffix.lower() != ".parquet":
        return path.read_bytes()
    import pyarrow.parquet as pq

    packed = (pq.read_schema(path).metadata or {}).get(FORMAT.encode())
    return zlib.decompress(base64.b64decode(packed)) if packed else b"null"
