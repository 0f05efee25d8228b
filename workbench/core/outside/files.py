"""The identity of a file that is read again whenever vectors are wanted."""

import hashlib
from pathlib import Path

from bertology.model.errors import BertologyError
from bertology.model.storage import file_hash
from bertology.probes.outside import WordVectors


class VectorFile(WordVectors):
    """The first of `paths` holds the vectors, and the others whatever is read with them."""

    def __init__(self, name: str, *paths: Path) -> None:
        self.name, self._paths, self._hash = name, [path.absolute() for path in paths], ""
        self.path, self._opened = self._paths[0], self._state()

    def fingerprint(self, *, fresh: bool = False) -> str:
        self.check_unchanged()
        if not self._hash:
            first, *others = map(file_hash, self._paths)
            self._hash = hashlib.sha256(" ".join([first, *others]).encode()).hexdigest() if others else first
        return self._hash

    def check_unchanged(self) -> None:
        """Or what was kept of the old file would be mixed with the new one, under one hash."""
        if self._state() != self._opened:
            raise BertologyError(f"{self.name} has changed since it was opened. Open it again.")

    def _state(self) -> list[tuple[int, ...]]:
        try:
            return [(one.st_ino, one.st_size, one.st_mtime_ns, one.st_ctime_ns) for one in map(Path.stat, self._paths)]
        except OSError as error:
            raise BertologyError(f"Cannot read {error.filename}: {error.strerror}.") from error
