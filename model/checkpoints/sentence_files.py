"""The files that sentence-transformers puts beside a model: which they are, and keeping them as they are."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from bertology.model.checkpoints.companions import MODULES_FILE
from bertology.model.errors import BertologyError
from bertology.model.storage import write_bytes

MODEL_SETTINGS = "config_sentence_transformers.json"
# The first of these that is there says how a text is read. Early releases named it for the family.
TEXT_SETTINGS = tuple(
    f"sentence_{family}_config.json"
    for family in ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
)
MODULE_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
TOP_FILES = (MODULES_FILE, MODEL_SETTINGS, *TEXT_SETTINGS)


@dataclass(frozen=True)
class SentenceFiles:
    """Nothing in them is judged until a sentence vector is wanted, so that the model loads for all else."""

    contents: Mapping[str, bytes] = field(repr=False)  # by their paths in the folder
    unfetched: tuple[str, ...] = ()  # files that a Hub model may have, and that could not be asked for

    @classmethod
    def read(cls, folder: Path, unfetched: tuple[str, ...] = ()) -> "SentenceFiles | None":
        if not (folder / MODULES_FILE).is_file():
            return None
        paths = [folder / name for name in TOP_FILES]
        paths += [path for place in _module_folders(folder) for path in sorted((folder / place).rglob("*"))]
        try:
            found = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths if path.is_file()}
        except OSError as error:
            raise BertologyError(f"Cannot read {error.filename}: {error.strerror}.") from error
        return cls(found, unfetched)

    def write_settings(self, folder: Path) -> None:
        for name in self.contents.keys() & TOP_FILES:
            (folder / name).write_bytes(self.contents[name])

    def write_modules(self, folder: Path) -> None:
        paths = {folder / name: content for name, content in self.contents.items() if name not in TOP_FILES}
        for stale in {path.with_name(name) for path in paths for name in MODULE_WEIGHTS} - paths.keys():
            stale.unlink(missing_ok=True)  # an earlier model's, which might be read first
        for path, content in paths.items():
            write_bytes(path, content)


def files_to_fetch(folder: Path) -> list[tuple[str, ...]]:
    """What a folder's modules.json calls for. Of each group, the first file that the model has is enough."""
    if not (folder / MODULES_FILE).is_file():
        return []
    groups = [(MODEL_SETTINGS,), TEXT_SETTINGS]
    for place, kind in _module_folders(folder).items():
        groups.append((f"{place}/config.json",))
        if kind not in ("Pooling", "Normalize", "Dropout"):
            groups.append(tuple(f"{place}/{name}" for name in MODULE_WEIGHTS))
    return groups


def kind_of(module: Mapping[str, Any]) -> str:
    """`Pooling` for the library's own class, wherever a release keeps it. Another's class keeps its whole name."""
    name = str(module.get("type"))
    return name.rpartition(".")[2] if name.startswith("sentence_transformers.") else name


def folder_of(module: Mapping[str, Any]) -> str:
    """Empty for the model's own folder, and for a path that leads out of it."""
    path = PurePosixPath(str(module.get("path") or ""))
    is_inside = not path.is_absolute() and ".." not in path.parts and not {*"\\:\0"} & {*str(path)}
    return str(path) if is_inside and path.parts else ""


def _module_folders(folder: Path) -> dict[str, str]:
    try:
        modules = json.loads((folder / MODULES_FILE).read_bytes())
        return {folder_of(one): kind_of(one) for one in modules if folder_of(one) and kind_of(one) != "Transformer"}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}
