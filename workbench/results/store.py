"""Results on disk. JSON and Parquet both hold the whole result; Parquet also shows `frame` to any other reader."""

import base64
import dataclasses
import json
import zlib
from pathlib import Path
from typing import Any

from bertology import workbench
from bertology.model.errors import BertologyError, check_choice
from bertology.model.storage import PathLike, atomic, check_format_version, write_text
from bertology.workbench.codec import decode, encode
from bertology.workbench.results.base import Result

FORMAT = "bertology-result"
FORMAT_VERSION = 1

_MOST_METADATA = 60_000_000  # bytes; readers refuse a string of 100 MB, and Arrow keeps a copy a third larger
_DATA_SUFFIXES = (".json", ".parquet", ".csv", ".tex")
_FIGURE_SUFFIXES = (".pdf", ".svg", ".png", ".html", ".tikz")


def save_result(result: Result, path: Path, kind: str | None, recipe: bool, options: dict[str, Any]) -> Path:
    from bertology.workbench import figures

    suffix = path.suffix.lower()
    check_choice("file type", suffix, _DATA_SUFFIXES + _FIGURE_SUFFIXES)
    if suffix in _FIGURE_SUFFIXES:
        style, options = figures.Style.split(options)
        return figures.export(
            result.describe(kind, **options), path, style, recipe=recipe, provenance=result.provenance
        )
    if kind or recipe or options:
        raise BertologyError(f"{path.name} would hold numbers, not a figure, so it takes no figure options.")
    if suffix == ".csv":
        return write_text(path, figures.to_csv(result.frame))
    if suffix == ".tex":
        return write_text(path, figures.to_booktabs(result.frame))
    document = json.dumps({"format": FORMAT, "format_version": FORMAT_VERSION, **encode(result)}, allow_nan=False)
    if suffix == ".json":
        return write_text(path, document + "\n")

    import pyarrow as pa
    import pyarrow.parquet as pq

    packed = base64.b64encode(zlib.compress(document.encode()))  # Parquet's metadata must be text
    if len(packed) > _MOST_METADATA:
        raise BertologyError(
            f"This result ({len(packed) / 1e6:.0f} MB) is too large for Parquet's metadata. "
            "Save it as .json, or its table alone with `.frame.to_parquet(path)`."
        )
    table = pa.Table.from_pandas(result.frame, preserve_index=False)
    with atomic(path) as partial:
        metadata = {**table.schema.metadata, FORMAT: packed}
        pq.write_table(table.replace_schema_metadata(metadata), partial)
    return path


def load_result(path: PathLike) -> Result:
    """Open a result that was saved as .json or .parquet."""
    path = Path(path)
    try:
        document = json.loads(_read_document(path))
        if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
            raise BertologyError(f"{path} is not a saved bertology result.")
        check_format_version(document.pop("format_version", None), FORMAT_VERSION, path)
        result = decode(document, _find_type)
        if not isinstance(result, Result):
            raise BertologyError(f"{path} is not a saved bertology result.")
    except BertologyError:
        raise
    except OSError as error:
        raise BertologyError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, TypeError, KeyError, RecursionError, zlib.error) as error:
        raise BertologyError(f"{path} is damaged or not a saved bertology result: {error}") from error
    return result


def _read_document(path: Path) -> bytes:
    if path.suffix.lower() != ".parquet":
        return path.read_bytes()
    import pyarrow.parquet as pq

    packed = (pq.read_schema(path).metadata or {}).get(FORMAT.encode())
    return zlib.decompress(base64.b64decode(packed)) if packed else b"null"


def _find_type(name: str) -> type:
    """Only results, and the records that the workbench exports, may be built from a file."""
    pending: list[type] = [Result]
    while pending:
        if (candidate := pending.pop()).__name__ == name:
            return candidate
        pending += candidate.__subclasses__()
    exported = getattr(workbench, name, None)
    if isinstance(exported, type) and dataclasses.is_dataclass(exported):
        return exported
    raise BertologyError(f"This release does not know results of type {name!r}. Upgrade bertology.")
