"""Results on standard output, and in the files that `-o` names."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from bertology.workbench.results import Result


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
    for path in outputs or ():
        print(f"Saved {result.save(path)}", file=sys.stderr)
