"""Where models, results and public data live."""

import os
from pathlib import Path


def workspace() -> Path:
    """`./runs`, unless BERTOLOGY_WORKSPACE says otherwise."""
    return Path(os.environ.get("BERTOLOGY_WORKSPACE") or "runs").expanduser()


def results_folder() -> Path:
    return workspace() / "results"
