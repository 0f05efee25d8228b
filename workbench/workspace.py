"""Where models, results and public data live."""

import os
from pathlib import Path

from bertology.model.snapshots import split_revision
from bertology.model.storage import PathLike, expand_home


def workspace() -> Path:
    """`./runs`, unless BERTOLOGY_WORKSPACE says otherwise."""
    return expand_home(os.environ.get("BERTOLOGY_WORKSPACE") or "runs")


def results_folder() -> Path:
    return workspace() / "results"


def corpora_folder() -> Path:
    return workspace() / ".corpora"


def cells_folder() -> Path:
    return workspace() / ".cells"


def find_model(name: PathLike) -> PathLike:
    """A run's folder if `name` is one in the workspace and not a path of its own; else `name` as it is."""
    inside = workspace() / expand_home(name)
    if expand_home(name).exists():
        return name
    if (inside / "config.json").is_file():
        return inside
    # A run with a revision is to be refused as a folder, not looked for on the Hub.
    run, revision = split_revision(str(name))
    return f"{found}@{revision}" if revision and run and (found := find_model(run)) != run else name


def list_models() -> list[Path]:
    """The model folders in the workspace and its sub-folders, newest first, without the runs' snapshots."""
    configs = [*workspace().glob("*/config.json"), *workspace().glob("*/*/config.json")]
    visible = [path for path in configs if not any(part[0] == "." for part in path.relative_to(workspace()).parts)]
    return [path.parent for path in sorted(visible, key=lambda path: -path.stat().st_mtime)]
