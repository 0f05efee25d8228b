"""Widgets whose values live in the view, so that they outlast a change of page, a reload or a pasted link.

The address can hold anything, so each takes from it only a value that it could have had.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import streamlit as st

from bertology.app import advice, state
from bertology.model import BertologyError

T = TypeVar("T")
MAX_TEXT_CHARACTERS = 20_000
_LARGEST = 2**53 - 1  # whole number that a browser holds


def begin(page: str) -> None:
    """Note which text boxes are on the screen already. Those of another page are other widgets."""
    same = st.session_state.get("_page") == page
    st.session_state.update(_boxes_before=st.session_state["_boxes"] if same else {}, _boxes={}, _page=page)


def bound(label: str, name: str, value: object) -> dict[str, Any]:
    """The arguments that tie a widget to a name in the view."""

    def store() -> None:
        state.put(**{name: "" if (new := st.session_state[name]) is None else new})  # emptied is not the default

    st.session_state[name] = value
    advice.offer(label)
    return {"label": label, "key": name, "on_change": store}


def labelled(options: Sequence[T], show: Callable[[T], str]) -> dict[str, Any]:
    """The arguments for a list of choices. Streamlit knows a choice by its label, so no two may have the same."""
    labels, seen = dict[T, str](), Counter[str]()
    for option in options:
        seen[label := show(option)] += 1
        labels[option] = label if seen[label] == 1 else f"{label} ({seen[label]})"
    return {"options": options, "format_func": lambda option: labels.get(option, str(option))}


def current(name: str, options: Sequence[T], default: T | None = None) -> T:
    fallback = default if default is not None and default in options else options[0]
    asked = state.get(name, str(fallback))
    return next((option for option in options if str(option) == asked), fallback)


def select(
    label: str,
    name: str,
    options: Sequence[T],
    default: T | None = None,
    *,
    show: Callable[[T], str] = str,
    **more: Any,
) -> T:
    value = current(name, options, default)
    st.selectbox(**labelled(options, show), **bound(label, name, value), **more)
    return value


def optional(label: str, name: str, options: Sequence[T], blank: str, **more: Any) -> T | None:
    """`blank` is the label of no choice, which is the default."""
    named = {str(option): option for option in options}
    return named.get(select(label, name, ["", *named], show=lambda one: one or blank, **more))


def select_or_type(label: str, name: str, options: dict[str, str], default: str | None = None, **more: Any) -> str:
    """`options` maps each value to its label. Any other value may be typed."""
    options = options | {typed: typed for typed in [state.get(name)] if typed and typed not in options}
    return select(
        label, name, list(options), default, show=lambda one: options.get(one, one), accept_new_options=True, **more
    )


def switch(label: str, name: str, options: dict[str, str], default: str | None = None, **more: Any) -> str:
    """A few choices side by side; `options` maps each value to its label."""
    value = current(name, list(options), default)
    st.segmented_control(
        options=list(options), format_func=options.__getitem__, required=True, **bound(label, name, value), **more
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
    stored = f",{state.get(name, ','.join(default))},"
    value = sorted((option for option in options if f",{option}," in stored), key=lambda o: stored.index(f",{o},"))
    st.multiselect(**labelled(options, show), **bound(label, name, value), **more)
    return value


def slide(label: str, name: str, options: Sequence[T], default: T, *, show: Callable[[T], str] = str) -> T:
    value = current(name, options, default)
    if len(options) > 1:
        st.select_slider(**labelled(options, show), **bound(label, name, value))
    return value


def toggle(label: str, name: str, default: bool = False, **more: Any) -> bool:
    value = current(name, [False, True], default)
    st.toggle(**bound(label, name, value), **more)
    return value


def number(label: str, name: str, default: int, least: int, most: int, **more: Any) -> int:
    value = default
    with suppress(ValueError):
        value = int(state.get(name))
    value = min(max(value, least), most)
    st.number_input(min_value=least, max_value=most, **bound(label, name, value), **more)
    return value


def any_number(label: str, name: str, kind: type[int | float], default: float | None, **more: Any) -> Any:
    """One that may be left empty, which gives None."""
    value = None
    with suppress(ValueError, OverflowError):
        value = kind(state.get(name, str(default)))
    value = value if value is not None and abs(value) <= _LARGEST else None
    look: dict[str, Any] = {"step": 1} if kind is int else {"step": 0.1, "format": "%g"}
    st.number_input(value=None, **look, **bound(label, name, value), **more)
    return value


def text(
    label: str,
    name: str,
    default: str = "",
    *,
    lines: int = 1,
    changed: Callable[[str], None] | None = None,
    **more: Any,
) -> str:
    """`changed` stores what was typed, in place of `state.put`."""
    session, value = st.session_state, state.get(name, default)

    def store() -> None:
        if session["_boxes"].get(name):  # this may have crossed the value that was sent to the box
            del session["_boxes"][name]
        (changed or (lambda new: state.put(**{name: new})))(session[name])

    # Sending a box its value again would wipe what is being typed. As its default, the value still reaches a box that
    # the browser has only now made.
    tied: dict[str, Any] = {"label": label, "key": name, "on_change": store}
    session["_boxes"][name] = is_sent = name not in session["_boxes_before"] or session.get(name) != value
    if is_sent:
        session[name] = value
    else:
        tied["value"] = value
    advice.offer(label)
    if lines == 1 and "\n" not in value:
        st.text_input(**tied, **more)
    else:
        st.text_area(height=44 + 24 * max(lines, 2), **tied, **more)
    if len(value) > MAX_TEXT_CHARACTERS:
        raise BertologyError(f"The app takes {MAX_TEXT_CHARACTERS:,} characters in a box; this one has {len(value):,}.")
    return value
