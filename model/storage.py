"""Writes that are whole or absent, content hashes, and the version check of stored formats."""

import hashlib
import json
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from bertology.model.errors import BertologyError

PathLike = str | os.PathLike[str]

CHECKSUM_KEY = "bertology_crc32"  # in the metadata of every file of weights that we write

_HELD_OPEN = (5, 32)  # the error numbers with which Windows refuses to replace a file that is open
_PAUSES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)  # seconds


def expand_home(path: PathLike) -> Path:
    """As a shell does it: `~nobody/x` stays as it is, where `Path.expanduser` would raise."""
    if not isinstance(path, str | os.PathLike):
        raise BertologyError(f"A file or folder is named by a string or a path, not by {path!r:.60}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a hidden path beside `path` for a file or folder, and rename it to `path` when the block ends well.

    A file replaces an earlier one. A folder never replaces one that holds anything. Close every file before
    the block ends, since Windows renames none that is open.
    """
    target = expand_home(path)
    partial = target.with_name(f".partial-{uuid.uuid4().hex[:12]}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        for file in partial.rglob("*") if partial.is_dir() else [partial]:
            if file.is_file():
                with file.open("rb+") as handle:  # on disk before the rename, or a power cut leaves an empty file
                    os.fsync(handle.fileno())
        if partial.is_dir():
            _share(partial)
            with suppress(OSError):  # Windows does not replace even an empty folder
                target.rmdir()
        replace_file(partial, target)
    except OSError as error:
        raise BertologyError(f"Cannot write {target}: {error.strerror or error}.") from error
    finally:
        if partial.is_dir():
            shutil.rmtree(partial, ignore_errors=True)
        elif partial.exists():
            partial.unlink()


def _share(folder: Path) -> None:
    """safetensors writes for the owner alone. The new folder's own mode shows what the umask allows."""
    for file in filter(Path.is_file, folder.rglob("*")):
        with suppress(OSError):  # some file systems have no modes
            file.chmod(folder.stat().st_mode & 0o666)


def replace_file(source: Path, target: Path) -> None:
    """Rename, waiting a little for whoever has either open on Windows: a page that polls it, or a virus scanner."""
    for pause in _PAUSES:
        try:
            source.replace(target)
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _HELD_OPEN:
                raise
        time.sleep(pause)
    source.replace(target)


def write_bytes(path: PathLike, content: bytes) -> Path:
    with atomic(path) as partial:
        partial.write_bytes(content)
    return expand_home(path)


def write_text(path: PathLike, content: str) -> Path:
    return write_bytes(path, content.encode())


def read_json(path: Path) -> dict[str, Any]:
    """A JSON object written by a program, such as a model's config.json."""
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise BertologyError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, RecursionError) as error:
        raise BertologyError(f"{path} is damaged: {error}.") from error
    if not isinstance(document, dict):
        raise BertologyError(f"{path} is damaged: it does not hold a JSON object.")
    return document


def file_hash(path: PathLike) -> str:
    with Path(path).open("rb") as handle:
        return hashlib.file_digest(handle, "sha256").hexdigest()


def check_format_version(found: object, supported: int, source: PathLike) -> None:
    if not isinstance(found, int) or found < 1:
        raise BertologyError(f"{source} has no valid format_version (found {found!r}).")
    if found > supported:
        raise BertologyError(
            f"{source} has format_version {found}, and this release reads up to {supported}. Upgrade bertology."
        )
