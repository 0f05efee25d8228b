"""Replace several files of a folder at one moment, so that a kill leaves all the old ones or all the new ones.

No system renames several files at once. So each name first becomes a link to its old file, by way of one shared link.
Turning that one changes them all, for any program that reads them. Then the links become plain files again.
"""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from bertology.model.errors import BertologyError
from bertology.model.storage import atomic, replace_file

_SWAP = ".swap"


@contextmanager
def swapped(folder: Path, *, key: str, stale: Collection[str] = ()) -> Iterator[Path]:
    """Yield a path at which to make a folder of the new files. The caller keeps other writers out.

    Files named in `stale` go unless they are replaced, and all others stay. Where the system has no links, the file
    `key` is absent while the rest are replaced, so that a mixture is never taken for the whole.
    """
    swap = folder / _SWAP
    try:
        settle(folder)
        try:
            with atomic(swap / "new") as staged:
                yield staged
            names = sorted({*stale, *(path.name for path in (swap / "new").iterdir())})
            try:
                _turn(folder, names)
            except OSError:  # FAT has no links, and Windows allows them only in its developer mode
                _remove_links(folder)
                for name in (key, *stale):
                    (folder / name).unlink(missing_ok=True)
                for path in sorted((swap / "new").iterdir(), key=lambda path: path.name == key):
                    replace_file(path, folder / path.name)
        finally:
            settle(folder)
    except OSError as error:
        raise BertologyError(f"Cannot write {folder}: {error.strerror or error}.") from error


def settle(folder: Path) -> None:
    """End a swap, also one that was killed. The folder reads the same before, during and after this."""
    _remove_links(folder)
    shutil.rmtree(folder / _SWAP, ignore_errors=True)


def _remove_links(folder: Path) -> None:
    for link in list(folder.iterdir()):
        if link.is_symlink() and link.readlink().is_relative_to(_SWAP):
            (folder / link.readlink()).replace(link) if link.exists() else link.unlink()


def _turn(folder: Path, names: Collection[str]) -> None:
    swap = folder / _SWAP

    def link(path: Path, target: Path) -> None:
        (swap / "link").symlink_to(target, target_is_directory=path.parent == swap)
        (swap / "link").replace(path)

    (swap / "old").mkdir()
    link(swap / "current", Path("old"))
    for name in names:
        if (folder / name).exists():
            (swap / "old" / name).hardlink_to((folder / name).resolve())
        link(folder / name, Path(_SWAP, "current", name))
    link(swap / "current", Path("new"))
