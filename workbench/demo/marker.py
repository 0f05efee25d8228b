"""How a folder is known to be the demo, and how far the demo has come."""

import json
from pathlib import Path
from typing import Any

from bertology.model.storage import PathLike, check_format_version, file_hash, read_json, write_text

_NAME = "demo.json"
_FORMAT_VERSION = 1


def read_marker(folder: Path) -> dict[str, Any] | None:
    if not (path := folder / _NAME).is_file():
        return None
    marker = read_json(path)
    check_format_version(marker.pop("format_version", None), _FORMAT_VERSION, path)
    return marker


def write_marker(folder: Path, marker: dict[str, Any]) -> None:
    write_text(folder / _NAME, json.dumps({"format_version": _FORMAT_VERSION, **marker}, indent=2))


def is_demo(folder: PathLike) -> bool:
    """Whether this is the demo model or one of its snapshots, which know only the generated English."""
    run = Path(folder).absolute()
    run = run.parent.parent if run.parent.name == "snapshots" else run
    if (marker := read_marker(run)) is None:
        return False
    # Another model may since have been trained into the folder.
    vocabulary = run / "vocab.txt"
    return "vocabulary" not in marker or not vocabulary.is_file() or file_hash(vocabulary) == marker["vocabulary"]
