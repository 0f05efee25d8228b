"""Parquet and Arrow files, with the names of the classes that the Hub keeps in their metadata."""

import json
from pathlib import Path
from typing import Any

from bertology.model.errors import BertologyError
from bertology.workbench.data.grids import read_binary
from bertology.workbench.data.text import ARROW_FILE, ARROW_STREAM, check_size


def read_arrow(path: Path) -> Any:
    """A `pyarrow.Table`."""
    import pyarrow
    import pyarrow.parquet

    content = read_binary(path)
    start = content.getbuffer()[:8].tobytes()
    try:
        if start.startswith((ARROW_FILE, ARROW_STREAM)):
            reader = pyarrow.ipc.open_file if start.startswith(ARROW_FILE) else pyarrow.ipc.open_stream
            return reader(content).read_all()
        file = pyarrow.parquet.ParquetFile(content)
        check_size(path, sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups)))
        return file.read()
    except (pyarrow.ArrowException, OSError) as error:
        raise BertologyError(f"{path} is not a readable Parquet file: {error}") from error


def class_names(schema: Any) -> dict[str, list[str]]:
    """For each column that holds numbered classes, or lists of them."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"].items()
    except (AttributeError, KeyError, TypeError, ValueError):
        return {}
    return {column: names for column, feature in features if (names := _names(feature))}


def _names(feature: Any) -> list[str] | None:
    if isinstance(feature, list):
        return _names(feature[0]) if feature else None
    if not isinstance(feature, dict):
        return None
    return list(map(str, feature["names"])) if feature.get("_type") == "ClassLabel" else _names(feature.get("feature"))
