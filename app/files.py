"""Choosing data: a file in the workspace, and for the owner also a data set, a path or an upload."""

from collections.abc import Sequence

import streamlit as st

from bertology.app import state
from bertology.app.access import is_owner
from bertology.app.calls import Stored
from bertology.app.messages import guarded
from bertology.app.subject import short_path
from bertology.workbench.data import MAX_UPLOAD_BYTES, data_sets, store_upload
from bertology.workbench.workspace import workspace

_NONE = "(none)"


def workspace_files() -> dict[str, str]:
    """By name in the workspace, the path of each file under `data/`, `uploads/` or a run's own `data/`."""
    found = (path for pattern in ("data/**/*", "*/data/*", "uploads/*") for path in sorted(workspace().glob(pattern)))
    visible = (path for path in found if path.is_file() and not path.name.startswith("."))
    return {path.relative_to(workspace()).as_posix(): short_path(path) for path in visible}


def pick_data(
    label: str, name: str, suggested: Sequence[str], *, layouts: Sequence[str] = (), blank: str | None = None
) -> str | None:
    """What to give a reader, or None. `suggested` are endings of file names, best first.

    The catalogue's data sets of these `layouts` are offered too. With `blank`, the label of no choice, none is needed.
    """
    files, asked = workspace_files(), state.get(name)
    likely = [file for ending in suggested for file in files if file.endswith(ending)]
    options = [*likely, *files]
    if is_owner():
        sets = [found for found in data_sets().values() if found.layout in layouts]
        options[len(likely) : len(likely)] = [f"{found.name}:{part}" for found in sets for part in found.parts]
        options += filter(None, [asked])
    options = list(dict.fromkeys([_NONE] * bool(blank) + options))
    chosen = asked if asked in options else likely[0] if likely else _NONE if blank else None

    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        st.selectbox(
            label,
            options,
            index=None,
            format_func=lambda option: blank or "" if option == _NONE else option,
            accept_new_options=is_owner(),
            placeholder="Choose, or type a path" if is_owner() else "Choose a file",
            **state.bound(name, chosen),
        )
        if is_owner():
            with st.popover("", icon=":material/upload:", help="Upload a file"):
                key = f"upload {name}"
                st.file_uploader(f"Up to {MAX_UPLOAD_BYTES // 2**20} MB", key=key, on_change=_store, args=(key, name))
    return None if chosen in (None, _NONE) else Stored(files.get(chosen, chosen))


def _store(key: str, name: str) -> None:
    if (upload := st.session_state[key]) is None:
        return
    with guarded():
        path = store_upload(upload.name, upload.getvalue(), workspace() / "uploads")
        state.put(**{name: path.relative_to(workspace()).as_posix()})
