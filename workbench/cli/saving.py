"""A long command keeps its result in the workspace, where the app finds it."""

import hashlib
import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bertology.workbench.results import Result


def save_all(result: "Result", outputs: Sequence[Path] | None, name: str) -> None:
    """Save to each of `outputs`, and to the results folder unless one of them holds the whole result.

    The name ends in a hash of the provenance, so that only the same run again replaces a file.
    """
    from bertology.workbench.workspace import results_folder

    paths = list(outputs or ())
    if not any(path.suffix.lower() in (".json", ".parquet") for path in paths):
        model = re.sub(r"[^\w.]+", "-", Path(str(result.provenance.get("model", ""))).name)[:80]
        digest = hashlib.sha256(json.dumps(result.provenance, sort_keys=True, default=str).encode()).hexdigest()
        paths.insert(0, results_folder() / f"{name}-{model}-{digest[:8]}.json")
    for path in paths:
        print(f"Saved {result.save(path)}", file=sys.stderr)
