"""Files that can be made again, kept under a limit by removing those that were used longest ago."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bertology.model.errors import BertologyError

_DEFAULT_LIMIT_GB = 20.0
_ABANDONED_AFTER_SECONDS = 3600


def cache_limit() -> int:
    """In bytes, for each cache. BERTOLOGY_CACHE_GB sets it."""
    setting = os.environ.get("BERTOLOGY_CACHE_GB") or _DEFAULT_LIMIT_GB
    try:
        return int(float(setting) * 1e9)
    except (ValueError, OverflowError):
        raise BertologyError(f"BERTOLOGY_CACHE_GB must be a number of gigabytes, not {setting!r}.") from None


@dataclass(frozen=True)
class Cache:
    """Its entries are the files or folders that match `pattern`; nothing else in `folder` is touched.

    Whoever uses an entry sets its time of modification. `remove` raises `OSError` for one that has to stay.
    """

    folder: Path
    pattern: str
    remove: Callable[[Path], object] = Path.unlink

    def size(self) -> int:
        """In bytes."""
        return sum(size for _, size, _ in self._entries())

    def trim(self, limit: int | None = None) -> int:
        """Remove entries until the rest fit the limit, by default the user's. Returns the bytes freed."""
        entries, freed, limit = self._entries(), 0, cache_limit() if limit is None else limit
        total = sum(size for _, size, _ in entries)
        for _, size, path in entries:
            if total - freed > limit or not limit or path.name.startswith(".partial-"):
                with suppress(OSError):
                    self.remove(path)
                    freed += size
        return freed

    def _entries(self) -> list[tuple[float, int, Path]]:
        """Time of last use, size and path, oldest first. What another process is still writing is left out."""
        found = []
        for path in self.folder.glob(self.pattern):
            with suppress(FileNotFoundError):
                used = path.stat().st_mtime
                if not path.name.startswith(".partial-") or time.time() - used > _ABANDONED_AFTER_SECONDS:
                    size = sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
                    found.append((used, size, path))
        return sorted(found)
