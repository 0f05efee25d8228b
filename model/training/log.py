"""A metrics log in JSON Lines, which others may read while it grows."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from bertology.model.errors import BertologyError
from bertology.model.storage import check_format_version, write_text

FORMAT_VERSION = 1
_HELD_OUT = ("mlm_loss", "mlm_accuracy", "nsp_accuracy", "frequency_loss")
LogLine = Mapping[str, float]


def start_log(path: Path, rows: Iterable[LogLine] = ()) -> None:
    write_text(path, "".join(f"{json.dumps(row)}\n" for row in [{"format_version": FORMAT_VERSION}, *rows]))


def append_log(path: Path, row: LogLine) -> None:
    try:
        with path.open("a", encoding="utf-8") as file:
            file.write(f"{json.dumps(row)}\n")
    except OSError as error:
        raise BertologyError(f"Cannot write {path}: {error.strerror or error}.") from error


def read_log(path: Path) -> list[dict[str, float]]:
    """The whole rows so far. A last line without its newline is still being written, or was cut off by a kill."""
    rows = []
    for number, line in enumerate(path.read_bytes().split(b"\n")[:-1] if path.is_file() else [], 1):
        try:
            row = json.loads(line)
        except ValueError:
            row = None
        if isinstance(row, dict) and number == 1:
            check_format_version(row.get("format_version"), FORMAT_VERSION, path)
        elif isinstance(row, dict) and "step" in row and all(isinstance(cell, int | float) for cell in row.values()):
            rows.append(row)
        else:
            raise BertologyError(f"{path}:{number} is damaged: it is not a row of metrics.")
    return rows


def summarise_log(rows: Sequence[LogLine]) -> dict[str, float]:
    """The latest held-out metrics of a pretraining log, and how far the run has come."""
    if not rows:
        return {}
    evaluated = next((row for row in reversed(rows) if "mlm_loss" in row), {})
    last = rows[-1]
    summary = {name: evaluated[name] for name in _HELD_OUT if name in evaluated}
    summary |= {"steps": last["step"], "tokens": last["tokens"], "seconds": last["seconds"]}
    return summary | ({"tokens_per_second": last["tokens"] / last["seconds"]} if last["seconds"] else {})
