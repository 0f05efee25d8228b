"""Choosing data: a file in the workspace, and for the owner also a data set, a path or an upload."""

import re
import time
from collections.abc import Sequence
from pathlib import Path

import streamlit as st

from bertology.app import controls, state
from bertology.app.access import is_owner
from bertology.app.calls import Stored, short_path
from bertology.app.messages import notice
from bertology.model import BertologyError
from bertology.workbench.data import MAX_UPLOAD_BYTES, data_sets
from bertology.workbench.data.sources import companions, gold_file
from bertology.workbench.data.uploads import plain_name, store_together
from bertology.workbench.workspace import workspace

_NONE = "(none)"
_PLACES = ("data/**/*", "*/data/*", "uploads/*", "uploads/*/*")


def workspace_files() -> dict[str, str]:
    """By name in the workspace, the path of each file under `data/`, `uploads/` or a run's own `data/`."""
    found = (path for pattern in _PLACES for path in sorted(workspace().glob(pattern)))
    visible = (path for path in found if path.is_file() and not path.name.startswith("."))
    return {path.relative_to(workspace()).as_posix(): short_path(path) for path in visible}


def is_upload(path: str) -> bool:
    return Path(path).absolute().is_relative_to((workspace() / "uploads").absolute())


def pick_data(
    label: str,
    name: str,
    suggested: Sequence[str] = (),
    *,
    layouts: Sequence[str] | None = None,
    blank: str | None = None,
    help: str | None = None,
) -> str | None:
    """What to give a reader, or None. `suggested` are endings of file names, best first.

    The catalogue's data sets are offered too, or those of some `layouts`. With `blank`, the label of no choice, none is
    needed.
    """
    files, asked = workspace_files(), state.get(name)
    likely = [file for ending in suggested for file in files if file.endswith(ending)]
    options = [*likely, *files]
    if is_owner():
        sets = [found for found in data_sets().values() if layouts is None or found.layout in layouts]
        options[len(likely) : len(likely)] = [f"{found.name}:{part}" for found in sets for part in found.parts]
        options += filter(None, [asked])
    options = list(dict.fromkeys([_NONE] * bool(blank) + options))
    chosen = asked if asked in options else likely[0] if likely else _NONE if blank else None

    def shown(option: str) -> str:
        if option in files and option.startswith("uploads/"):
            when = time.strftime("%d %b %H:%M:%S", time.localtime(Path(files[option]).stat().st_mtime))
            return f"{Path(option).name} (uploaded {when})"
        return blank or "" if option == _NONE else option

    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        st.selectbox(
            **controls.labelled(options, shown),
            index=None,
            accept_new_options=is_owner(),
            placeholder="Choose, or type a path" if is_owner() else "Choose a file",
            help=help,
            **controls.bound(label, name, chosen),
        )
        if is_owner():
            _uploader(name, files.get(chosen or ""))
    if said := st.session_state.pop(f"said {name}", None):
        notice(said)
    return None if chosen in (None, _NONE) else Stored(files.get(chosen, chosen))


def _uploader(name: str, before: str | None) -> None:
    uploads = st.session_state.get("_uploads", 0)
    key = f"upload {name} {uploads}"  # a fresh one each time, or it would send the earlier files again

    def store() -> None:
        st.session_state["_uploads"] = uploads + 1
        try:
            paths = _store({file.name: file.getvalue() for file in st.session_state[key]}, before)
        except BertologyError as error:
            st.session_state[f"said {name}"] = str(error)
            return
        path = min(paths, key=lambda path: ("train" in path.name) == bool(re.search("test|dev", name)))
        state.put(**{name: path.relative_to(workspace()).as_posix()})
        if paths[1:]:
            st.session_state[f"said {name}"] = (
                f"Of {len(paths)} files, {path.name!r} is chosen here. All are in the list."
            )

    with st.popover("", icon=":material/upload:", help="Upload a file", key=f"open {key}"):
        label = f"Up to {MAX_UPLOAD_BYTES // 2**20} MB. Add a file of labels, such as WiC's gold, with its data."
        st.file_uploader(label, accept_multiple_files=True, key=key, on_change=store)


def _store(files: dict[str, bytes], before: str | None) -> list[Path]:
    """The files that can be chosen. WiC's two files may also come one after the other."""
    if not files:
        raise BertologyError("No file has arrived. Try again.")
    if before and is_upload(before) and len(files) == 1:
        old = Path(before)
        new = old.with_name(plain_name(next(iter(files))))
        if old != new and (gold_file(old) == new or gold_file(new) == old):
            files = {old.name: old.read_bytes(), **files}
    paths = store_together(files, workspace() / "uploads")
    return [path for path in paths if not any(path in companions(other) for other in paths)]
