"""Results on standard output, and in the files that `-o` names."""

import hashlib
import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from bertology.workbench.workspace import results_folder

if TYPE_CHECKING:
    import pandas as pd

    from bertology.workbench.core.result import Result

_WHOLE = (".json", ".parquet")


def print_frame(frame: "pd.DataFrame", format: str, readable: "pd.DataFrame | None" = None) -> None:
    """Print tidy rows as CSV or JSON, or a table for people: `readable`, where the tidy rows would be hard to read."""
    import pandas as pd

    from bertology.workbench.figures import to_csv

    if format == "csv":
        sys.stdout.write(to_csv(frame))
    elif format == "json":
        rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
        print(json.dumps(rows, ensure_ascii=False, indent=1))
    else:
        table = frame if readable is None else readable
        cells = table.astype(object).map(lambda cell: "" if pd.isna(cell) else _short(cell))
        print(cells.to_string(index=False) if len(cells) else "No rows.")


def _short(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:.0f}" if abs(cell) >= 1e4 else f"{cell:.2e}" if 0 < abs(cell) < 5e-4 else f"{cell:.4f}"


def emit(result: "Result", format: str, outputs: Sequence[Path] | None, readable: "pd.DataFrame | None" = None) -> None:
    """Print first, so that a file that cannot be written does not lose the numbers."""
    print_frame(result.frame, format, readable)
    save(result, outputs)


def save(result: "Result", outputs: Sequence[Path] | None, keep: str = "", figure: str | None = None) -> None:
    """Save to each of `outputs`. With `keep`, also to the results folder unless one of them holds the whole result.

    The name there ends in a hash of the provenance, so that only the same run again replaces a file.
    """
    paths = sorted(outputs or (), key=lambda path: path.suffix.lower() not in _WHOLE)
    if keep and not any(path.suffix.lower() in _WHOLE for path in paths):
        model = re.sub(r"[^\w.]+", "-", Path(str(result.provenance.get("model", ""))).name)[:80]
        digest = hashlib.sha256(json.dumps(result.provenance, sort_keys=True, default=str).encode()).hexdigest()
        paths.insert(0, results_folder() / f"{keep}-{model}-{digest[:8]}.json")
    for path in paths:
        kind = None if path.suffix.lower() in (*_WHOLE, ".csv", ".tex") else figure
        print(f"Saved {result.save(path, kind)}", file=sys.stderr)
