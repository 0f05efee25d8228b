"""The cache of prepared corpora: a folder for each entry, and locks that say who is making it or using it."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import filelock

from bertology.model.caches import Cache
from bertology.model.destinations import why_unwritable
from bertology.model.errors import BertologyError, notify

T = TypeVar("T")


def prepared_corpora(folder: Path, *, vocabularies: bool = True) -> Cache:
    return Cache(folder, "[tv]*-*" if vocabularies else "tokens-*", _remove)


def trim_corpora(folder: Path) -> None:
    """Vocabularies stay: they are small, and would not come out the same again."""
    prepared_corpora(folder, vocabularies=False).trim()


@contextmanager
def usable_folder(folder: Path) -> Iterator[Path]:
    """`folder`, or a temporary one if it cannot be written."""
    if problem := why_unwritable(folder):
        notify(f"The prepared corpus is not kept, since {folder} cannot be written: {problem}.")
        with tempfile.TemporaryDirectory(prefix="bertology-corpus-", ignore_cleanup_errors=True) as scratch:
            yield Path(scratch)
    else:
        yield folder


@contextmanager
def using(entry: Path, prepare: Callable[[Path], T]) -> Iterator[T]:
    """One process at a time runs `prepare` on the entry's folder. Nobody removes the entry until the block ends."""
    lease = _lock_file(entry, f"user-{uuid.uuid4().hex}")
    with ExitStack() as held:
        try:
            lease.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(_lock_file(entry, "maker")):
                held.callback(_forget, lease)
                held.enter_context(filelock.FileLock(lease))
                entry.mkdir(exist_ok=True)
                for partial in entry.glob(".partial-*"):  # of a process that was killed
                    shutil.rmtree(partial) if partial.is_dir() else partial.unlink()
                prepared = prepare(entry)
                with suppress(PermissionError):  # another user's
                    os.utime(entry)
        except OSError as error:
            raise BertologyError(f"Cannot use the cache in {entry}: {error.strerror or error}.") from error
        yield prepared


def _remove(entry: Path) -> None:
    """A lock that is held raises a `TimeoutError`. That of a killed process is free."""
    (maker := _lock_file(entry, "maker")).parent.mkdir(exist_ok=True)
    with filelock.FileLock(maker, timeout=0):
        for lease in maker.parent.glob(_lock_file(entry, "user-*").name):
            with filelock.FileLock(lease, timeout=0):
                pass
            _forget(lease)
        shutil.rmtree(entry)


def _lock_file(entry: Path, role: str) -> Path:
    """Outside the entry, which could not be removed with an open file in it on Windows."""
    return entry.parent / ".locks" / f"{entry.name}.{role}"


def _forget(lease: Path) -> None:
    with suppress(OSError):
        lease.unlink()
