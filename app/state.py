"""The view: every choice on every page, by name. It lives in the address bar, and only this module changes it."""

import streamlit as st

from bertology.app.dependencies import dependants

_RETIRED = ("visitor", "jobs")  # older links may have them, and must not pass them on


def begin() -> None:
    """Take the view from the address, if that is not what was written there: after a reload, Back or Forward.

    A click on another page empties the address, and a changed control may arrive before the last address has.
    """
    session, asked = st.session_state, st.query_params.to_dict()
    if "_view" not in session or (asked and asked != session.get("_written") and not session.get("_unwritten")):
        session.update(_view={name: asked[name] for name in asked if name not in _RETIRED}, _written=asked, _facts={})


def write_address() -> None:
    if st.query_params.to_dict() != _view():
        st.query_params.from_dict(_view())
    st.session_state.update(_written=dict(_view()), _unwritten=False)


def get(name: str, default: str = "") -> str:
    return _view().get(name, default)


def put(**values: object) -> None:
    """Set values by name; None returns one to its default. What depended on the old values is forgotten."""
    view = _view()
    joined = {name: ",".join(map(str, value)) if isinstance(value, list) else value for name, value in values.items()}
    new = {name: None if value is None else str(value) for name, value in joined.items()}
    for name in [name for name, value in new.items() if value != view.get(name)]:
        forget(name)
    for name, value in new.items():
        if value is None:
            view.pop(name, None)
        else:
            view[name] = value


def assume(name: str, value: str) -> None:
    """Write a default down, so that a link has it. That is no change, and nothing is forgotten."""
    _view()[name] = value


def forget(cause: str) -> None:
    """Return whatever depends on `cause` to its default."""
    for name in list(dependants(cause, list(_view()))):
        del _view()[name]
    st.session_state["_unwritten"] = True


def observe(cause: str, value: object) -> None:
    """For a cause that is not in the address: forget what depends on it, if it is not as it was."""
    facts = st.session_state["_facts"]
    if facts.setdefault(cause, value) != value:
        facts[cause] = value
        forget(cause)


def _view() -> dict[str, str]:
    view: dict[str, str] = st.session_state["_view"]
    return view
