"""Activations on disk, keyed by everything that they depend on, and read back one site at a time."""

import hashlib
import os
import tempfile
import time
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from bertology.model.checkpoints import Checkpoint
from bertology.model.errors import BertologyError, check_choice, notify
from bertology.model.fingerprints import spelled
from bertology.model.hooks import Hooks, are_described, describe_hooks
from bertology.model.storage import atomic, expand_home
from bertology.probes.activations.entry import FORMAT_VERSION, DamagedEntryError, EntryWriter, read_entry
from bertology.probes.activations.extract import POOLINGS, Passage, note_long_passages, stream_vectors, vector_sites

_DEFAULT_LIMIT_GB = 20.0
_ABANDONED_AFTER_SECONDS = 3600


class Activations(Mapping[str, NDArray[np.float32]]):
    """`activations[site]` is (spans of all passages, width). Each look-up reads from disk, so memory holds one site.

    Sites that are not in the cache are computed at once, in one pass. With `cache=False`, or a user's own hook
    function, they go to temporary files instead.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        passages: Sequence[Passage],
        sites: Sequence[str],
        *,
        pooling: str = "mean",
        hooks: Hooks = None,
        cache: bool = True,
    ) -> None:
        check_choice("pooling", pooling, POOLINGS)
        self.rows = sum(len(passage.spans) for passage in passages)
        if not self.rows:
            raise BertologyError("There is nothing to read activations for: no words or spans were given.")
        self._checkpoint, self._passages, self._pooling, self._hooks = checkpoint, passages, pooling, hooks
        self._sites = [site.name for site in vector_sites(checkpoint, sites)]
        self._key = self._make_key() if cache and are_described(hooks) else None
        # Files stay open, so that another process may clear the cache under us.
        self._files: dict[str, IO[bytes]] = {}
        self._open = ExitStack()
        weakref.finalize(self, self._open.close)

        note_long_passages(passages, checkpoint.model.config.max_length)
        for site in self._sites if self._key else ():
            with suppress(OSError):
                self._files[site] = self._open.enter_context(self._path(site).open("rb"))
                os.utime(self._path(site))
        self._compute([site for site in self._sites if site not in self._files])

    def __len__(self) -> int:
        return len(self._sites)

    def __iter__(self) -> Iterator[str]:
        return iter(self._sites)

    def __contains__(self, site: object) -> bool:
        return site in self._files

    def __getitem__(self, site: str) -> NDArray[np.float32]:
        try:
            return read_entry(self._files[site], self.rows)
        except DamagedEntryError:
            notify(f"The cached activations of {site} were damaged, and have been computed again.")
            self._compute([site])
            return read_entry(self._files[site], self.rows)

    def _make_key(self) -> str:
        checkpoint, hooks = self._checkpoint, describe_hooks(self._hooks)
        setup = (checkpoint.fingerprint(fresh=True), checkpoint.tokenizer.fingerprint, checkpoint.model.dtype)
        digest = hashlib.sha256(spelled((FORMAT_VERSION, setup, self._pooling, hooks)).encode())
        for passage in self._passages:
            text = passage.alignment
            # An intervention may look at words and offsets; the model itself sees only ids and segments.
            seen = spelled(text if hooks else (text.ids, text.segments))
            digest.update(f"({seen}, {passage.spans!r})".encode())
        return digest.hexdigest()[:40]

    def _path(self, site: str) -> Path:
        return cache_folder() / f"{self._key}.{site}.vectors"

    def _compute(self, sites: list[str]) -> None:
        if not sites:
            return
        try:
            cache_folder().mkdir(parents=True, exist_ok=True)
            with ExitStack() as pending:
                writers = {}
                for site in sites:
                    if self._key:
                        file = pending.enter_context(atomic(self._path(site))).open("wb+")
                    else:  # not in /tmp, which is often held in memory
                        file = tempfile.TemporaryFile(dir=cache_folder())  # noqa: SIM115
                    self._files[site] = self._open.enter_context(file)
                    writers[site] = EntryWriter(file, self.rows)
                batches = stream_vectors(
                    self._checkpoint, self._passages, sites, pooling=self._pooling, hooks=self._hooks
                )
                for rows, vectors in batches:
                    for site, writer in writers.items():
                        writer.add(rows.numpy(), vectors[site].numpy())
                for writer in writers.values():
                    writer.finish()
        except (OSError, BertologyError) as error:
            if not isinstance(cause := error.__cause__ or error, OSError):
                raise
            raise BertologyError(
                f"Cannot write activations to {cache_folder()}: {cause.strerror}. "
                "Free some space (`bertology cache clear`), or set BERTOLOGY_CACHE to another folder."
            ) from error
        _trim()


def cache_folder() -> Path:
    if chosen := os.environ.get("BERTOLOGY_CACHE"):
        return expand_home(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bertology" / "activations"


def cache_limit() -> int:
    """In bytes. BERTOLOGY_CACHE_GB sets it."""
    setting = os.environ.get("BERTOLOGY_CACHE_GB") or _DEFAULT_LIMIT_GB
    try:
        return int(float(setting) * 1e9)
    except (ValueError, OverflowError):
        raise BertologyError(f"BERTOLOGY_CACHE_GB must be a number of gigabytes, not {setting!r}.") from None


def cache_size() -> int:
    """In bytes."""
    return sum(size for _, size, _ in _entries())


def clear_cache() -> int:
    """Remove every entry, and nothing else in the folder. Returns the bytes freed."""
    before = cache_size()
    _trim(0)
    return before - cache_size()


def _entries() -> list[tuple[float, int, Path]]:
    """Time of last use, size and path, oldest first. What another process is still writing is left out."""
    found = []
    for path in cache_folder().glob("*.vectors"):
        with suppress(FileNotFoundError):
            status = path.stat()
            if not path.name.startswith(".partial-") or time.time() - status.st_mtime > _ABANDONED_AFTER_SECONDS:
                found.append((status.st_mtime, status.st_size, path))
    return sorted(found)


def _trim(limit: int | None = None) -> None:
    entries = _entries()
    excess = sum(size for _, size, _ in entries) - (cache_limit() if limit is None else limit)
    for _, size, path in entries:
        if excess > 0 or path.name.startswith(".partial-"):
            with suppress(OSError):
                path.unlink()
            excess -= size
