"""What the tables of an experiment file have in common: kinds of values, and names of files and models."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from bertology.model.errors import BertologyError, notify
from bertology.model.storage import expand_home
from bertology.model.validation import Must, NonEmpty
from bertology.workbench.data.sources import exists, looks_like_path
from bertology.workbench.workspace import find_model

ANY_MODEL = 256  # layers and heads; the real limits are known once a model is open

Wholes = Annotated[list[int], Must("a list", min_length=1)]
Seeds = Annotated[int | Wholes, Must("a count or a list of whole numbers")]
NameList = Annotated[
    NonEmpty | Annotated[list[NonEmpty], Must("a list", min_length=1)], Must("text or a list of texts")
]


def locate(name: str, folder: Path, otherwise: Path) -> str:
    """Beside the experiment file, or else as on the command line. In full, since a worker has its own directory."""
    beside, otherwise = folder / expand_home(name), expand_home(otherwise)
    if all(map(os.path.exists, (beside, otherwise))) and not beside.samefile(otherwise):
        notify(f"{name} could be {beside} or {otherwise}. The first, beside the experiment file, is used.")
    return next((str(path.absolute()) for path in (beside, otherwise) if os.path.exists(path)), name)  # noqa: PTH110


def listed(value: Any) -> list[Any]:
    return list(dict.fromkeys(value)) if isinstance(value, list) else [value]


def require(table: Mapping[str, Any], *keys: str) -> None:
    for key in keys:
        if key not in table:
            raise BertologyError(f"The key {key!r} is missing.")


def locate_model(name: str, folder: Path) -> str:
    return locate(name, folder, Path(find_model(name)))


def locate_data(given: Any, folder: Path) -> Any:
    """One string is always the name of data. A list that is not all such names is left as it is."""
    names = [given] if isinstance(given, str) else given
    if not (isinstance(names, list) and names and all(isinstance(name, str) and name for name in names)):
        return given
    found = [locate(name, folder, Path(name)) for name in names]
    if isinstance(given, str):
        return Path(found[0])
    return list(map(Path, found)) if all(exists(name) or looks_like_path(name) for name in found) else given
