"""How a folder is known to be the demo."""

from pathlib import Path

from bertology.model.storage import PathLike

MARKER = "demo.json"


def is_demo(folder: PathLike) -> bool:
    """Whether this is the demo model or one of its snapshots, which know only the generated English."""
    path = Path(folder).absolute()
    return any((parent / MARKER).is_file() for parent in (path, path.parent.parent))
