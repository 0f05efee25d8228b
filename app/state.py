"""Widgets whose values live in the address bar, so that they outlast a change of page, a reload or a pasted link."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import streamlit as st

from bertology.model import BertologyError

T = TypeVar("T")
MAX_TEXT_CHARACTERS = 20_000


def _view() -> dict[str, str]:
    view: dict[str, str] = st.session_state.setdefault("_view", st.query_params.to_dict())
    return view


def get(name: str, default: str = "") -> str:
    return _view().get(name, default)


def put(**values: object) -> None:
    """Set values by name; None returns one to its default."""
    for name, value in values.items():
        if value is None:
            _view().pop(name, None)
        else:
            _view()[name] = ",".join(map(str, value)) if isinstance(value, list) else str(value)


def begin(page: str) -> None:
    """Note which text boxes are on the screen already. Those of another page are other widgets."""
    same = st.session_state.get("_page") == page
    st.session_state.update(_boxes_before=st.session_state["_boxes"] if same else set(), _boxes=set(), _page=page)


def write_address() -> None:
    if st.query_params.to_dict() != _view():
        st.query_params.from_dict(_view())


def bound(name: str, value: object, changed: Callable[[], None] | None = None, typed: bool = False) -> dict[str, Any]:
    """The arguments that tie a widget to a name in the address."""

    def store() -> None:
        put(**{name: st.session_state[name]})
        if changed:
            changed()

    # Setting a box's value again would wipe what is being typed into it.
    if not (typed and name in st.session_state["_boxes_before"] and st.session_state.get(name) == value):
        st.session_state[name] = value
    if typed:
        st.session_state["_boxes"].add(name)
    return {"key": name, "on_change": store}


def current(name: str, options: Sequence[T], default: T | None = None) -> T:
    """The address can hold anything, so only a value among `options` counts."""
    fallback = default if default is not None and default in options else options[0]
    return next((option for option in options if str(option) == _view().get(name)), fallback)


def select(
    label: str,
    name: str,
    options: Sequence[T],
    default: T | None = None,
    *,
    show: Callable[[T], str] = str,
    changed: Callable[[], None] | None = None,
    **more: Any,
) -> T:
    value = current(name, options, default)
    st.selectbox(label, options, format_func=show, **bound(name, value, changed), **more)
    return value


def switch(label: str, name: str, options: dict[str, str], default: str | None = None, **more: Any) -> str:
    """A few choices side by side; `options` maps each value to its label."""
    value = current(name, list(options), default)
    st.segmented_control(
        label, list(options), format_func=options.__getitem__, required=True, **bound(name, value), **more
    )
    return value


def tabs(name: str, options: dict[str, str], default: str | None = None) -> str:
    """Unlike `st.tabs`, only the chosen part is computed."""
    return switch("Show", name, options, default, label_visibility="collapsed")


def several(
    label: str,
    name: str,
    options: Sequence[str],
    default: Sequence[str] = (),
    *,
    show: Callable[[str], str] = str,
    **more: Any,
) -> list[str]:
    # Matched as whole items, since a file name may hold a comma itself.
    stored = f",{get(name, ','.join(default))},"
    value = sorted((option for option in options if f",{option}," in stored), key=lambda o: stored.index(f",{o},"))
    st.multiselect(label, options, format_func=show, **bound(name, value), **more)
    return value


def slide(label: str, name: str, options: Sequence[T], default: T, *, show: Callable[[T], str] = str) -> T:
    value = current(name, options, default)
    if len(options) > 1:
        st.select_slider(label, options, format_func=show, **bound(name, value))
    return value


def toggle(label: str, name: str, default: bool = False, **more: Any) -> bool:
    value = current(name, [False, True], default)
    st.toggle(label, **bound(name, value), **more)
    return value


def number(label: str, name: str, default: int, least: int, most: int, **more: Any) -> int:
    value = default
    with suppress(ValueError):
        value = int(get(name))
    value = min(max(value, least), most)
    st.number_input(label, least, most, **bound(name, value), **more)
    return value


def text(label: str, name: str, default: str = "", *, lines: int = 1, **more: Any) -> str:
    value = get(name, default)
    if lines == 1:
        st.text_input(label, **bound(name, value, typed=True), **more)
    else:
        st.text_area(label, height=44 + 24 * lines, **bound(name, value, typed=True), **more)
    if len(value) > MAX_TEXT_CHARACTERS:
        raise BertologyError(f"The app takes {MAX_TEXT_CHARACTERS:,} characters in a box; this one has {len(value):,}.")
    return value
