"""What is checked of a file before the work that will write it: that it can be written, and that nothing is lost."""

import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from bertology.model.errors import BertologyError
from bertology.model.storage import PathLike, expand_home

# Only these matter: no result is saved under the ending of a model's other files.
_MODEL_JSON = re.compile(
    r"(config(_.*)?|.*_config|tokenizer|special_tokens_map|added_tokens|vocab|modules|.*\.index|run|finetuning)\.json",
    re.IGNORECASE,
)
_WEIGHTS = ("*.safetensors", "pytorch_model*.bin")
_DATA = (".csv", ".json", ".jsonl", ".parquet", ".txt")  # the endings that data has in common with what is written
_OURS = re.compile(rb'{\s*"format": "bertology-')

_watched: ContextVar[tuple[Path, ...]] = ContextVar("watched", default=())


class _InputAtStake(BaseException):
    """No `Exception`, so that no reader takes it for a damaged file, and no experiment for one failed cell."""


def why_unwritable(folder: Path) -> str | None:
    """Found by trying, in the folder or the nearest above it that exists. Nothing is left behind."""
    nearest = next((path for path in (folder, *folder.parents) if os.path.lexists(path)), folder)
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        return error.strerror or str(error)
    return None


def check_writable(file: Path) -> None:
    if problem := "It is a folder" if os.path.isdir(file) else why_unwritable(file.parent):  # noqa: PTH112 (never raises)
        raise BertologyError(f"Cannot write {file}: {problem}.")


def check_spares_models(file: Path, coming: PathLike | None = None) -> None:
    """Refuse a name that a model uses, in a folder that holds one or in the one where one is `coming`."""
    for path in (file, _real(file)):
        is_model = any(any(path.parent.glob(pattern)) for pattern in _WEIGHTS)
        if _MODEL_JSON.fullmatch(path.name) and (is_model or (coming and _real(coming) == _real(path.parent))):
            raise BertologyError(f"{file} is a file of the model in {path.parent}. Save under another name.")


def check_spares(files: Iterable[Path], inputs: Iterable[PathLike]) -> None:
    """Refuse to replace one of `inputs`, or what may be data in one that is a folder, however either is spelled."""
    named = [path for path in map(expand_home, inputs) if os.path.exists(path)]  # noqa: PTH110 (never raises)
    for file in filter(os.path.exists, files):
        places = (file, *_real(file.parent).joinpath(file.name).parents, *_real(file).parents)
        for source in named:
            if source.samefile(file) or (any(map(source.samefile, places)) and _may_be_data(file)):
                where = "an input" if source.samefile(file) else f"in the input folder {source}"
                raise BertologyError(f"{file} is {where}, and would be overwritten. Save somewhere else.")


def _may_be_data(file: Path) -> bool:
    """A figure or a saved result is not, so a command that saved one beside its data can be run again."""
    if file.suffix.lower() not in _DATA:
        return False
    with unwatched(), file.open("rb") as handle:
        return not _OURS.match(handle.read(64))


@contextmanager
def sparing_what_is_read(files: Iterable[Path]) -> Iterator[None]:
    """Refuse as soon as the block opens one of `files`, which are about to be replaced.

    Python reports every file that it opens. So this covers inputs that nobody named, such as the labels beside a data
    file, with no list of them to keep up.
    """
    if present := tuple(filter(os.path.isfile, files)):
        _watch_opens()
    token = _watched.set((*_watched.get(), *present))
    try:
        yield
    except _InputAtStake as refusal:
        raise BertologyError(str(refusal)) from None
    finally:
        _watched.reset(token)


@contextmanager
def unwatched() -> Iterator[None]:
    """For opening files that are not thereby inputs, as when all of a folder is hashed."""
    token = _watched.set(())
    try:
        yield
    finally:
        _watched.reset(token)


@cache
def _watch_opens() -> None:
    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (files := _watched.get()) and isinstance(opened := arguments[0], str | os.PathLike):
            try:
                check_spares(files, filter(os.path.isfile, [opened]))
            except BertologyError as error:
                raise _InputAtStake(error) from None

    sys.addaudithook(hear)


def _real(path: PathLike) -> Path:
    return Path(os.path.realpath(expand_home(path)))  # `resolve` raises on a loop of links
