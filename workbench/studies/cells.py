"""A finished cell on disk: one probe and seed at one site of one model, or one analysis of one model.

It is named by all that its numbers depend on.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import pandas as pd

from bertology.model.caches import Cache
from bertology.model.errors import BertologyError, notify
from bertology.model.storage import check_format_version, read_json, write_text
from bertology.workbench.core.result import Result, find_type
from bertology.workbench.core.store import read_stored, write_stored
from bertology.workbench.workspace import cells_folder

FORMAT = "bertology-cell"
FORMAT_VERSION = 1
ROW = ("site", "layer", "head", "metric", "value", "low", "high")


@dataclass(frozen=True, kw_only=True)
class Cell:
    """It holds no names of models, files or tasks, so renaming any of them costs nothing."""

    key: Mapping[str, Any]
    metric: str  # the headline
    rows: Sequence[Mapping[str, Any]]  # the columns of ROW; None where there is no number
    notices: Sequence[str]
    versions: Mapping[str, str]  # of the libraries where it was computed


@dataclass(frozen=True, kw_only=True)
class AnalysisCell:
    key: Mapping[str, Any]
    results: Sequence[Result]  # one, or one for each sentence


def cell_cache() -> Cache:
    """Those of `compare`. An experiment keeps its cells in its own folder."""
    return Cache(cells_folder(), "*.json")


def cell_name(key: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:32]


def write_cell(folder: Path, cell: Cell | AnalysisCell) -> None:
    if isinstance(cell, AnalysisCell):
        write_stored(folder / f"{cell_name(cell.key)}.json", {"results": cell.results}, pd.DataFrame)
        return
    document = {"format": FORMAT, "format_version": FORMAT_VERSION, **vars(cell)}
    write_text(folder / f"{cell_name(cell.key)}.json", json.dumps(document, indent=1, allow_nan=False) + "\n")


def find_cell(folder: Path, key: Mapping[str, Any]) -> Cell | AnalysisCell | None:
    """None if it is missing or damaged."""
    path = folder / f"{cell_name(key)}.json"
    if not path.exists():
        return None
    try:
        document = read_json(path)
    except BertologyError:
        document = {}
    if "analysis" in key and "results" in document:
        with suppress(OSError):
            path.touch()  # the cache keeps what was used last
        with suppress(BertologyError):
            return AnalysisCell(key=key, results=cast(dict[str, Any], read_stored(path, find_type))["results"])
    if document.pop("format", None) == FORMAT:
        check_format_version(document.pop("format_version", None), FORMAT_VERSION, path)
        try:
            cell = Cell(**document)
            if cell_name(cell.key) == path.stem and cell.rows and all(set(row) == set(ROW) for row in cell.rows):
                return cell
        except TypeError:
            pass
    notify(f"{path} is damaged, so its cell is computed again.")
    return None
