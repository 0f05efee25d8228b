"""The controls for a figure's titles, names, colours and limits."""

import hashlib
from typing import Any

import streamlit as st

from bertology.app import advice
from bertology.app.calls import call
from bertology.app.messages import literal
from bertology.workbench.cli import figure_edits as typed_as
from bertology.workbench.figures import Description
from bertology.workbench.figures.edits import axis_edits

_LABELS = {
    "title": "Title",
    "note": "Note",
    "x_title": "Title of the x axis",
    "y_title": "Title of the y axis",
    "value_title": "Title of the values",
    "label_title": "Title of the labels",
    "x_limits": "Limits of the x axis",
    "y_limits": "Limits of the y axis",
    "limits": "Limits of the values",
}
_COLOURS = "One a line, as NAME=COLOUR or in order. For a map, the name of a matplotlib colour map."


def edit_controls(figure: Description, identity: str) -> dict[str, Any]:
    """The fields of `Style` that were changed. They are kept for this very figure, and reach no other."""
    prefix = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:12]

    def box(label: str, option: str, default: str = "", widget: Any = st.text_input, **more: Any) -> str:
        advice.offer(label, option)
        return str(widget(label, default, key=f"edit {option} {prefix}", persist_state="session", **more))

    titles, limits = dict[str, str](), dict[str, str]()
    with st.expander("Edit the figure"):
        for option in ("title", "note"):
            if (text := box(_LABELS[option], option, own := getattr(figure, option))) != own:
                titles[option] = text
        for option in axis_edits(figure):
            is_title = option.endswith("title")
            if text := box(_LABELS[option], option, placeholder="As it is" if is_title else "Such as 0:1"):
                (titles if is_title else limits)[option] = text
        names = box("New names", "name", widget=st.text_area, height=68, placeholder="OLD=NEW, one a line")
        colours = box("Colours", "colour", widget=st.text_area, height=68, help=_COLOURS)
        height = box("Height", "height", placeholder="Such as 5cm")
        maths = st.toggle(
            literal("Read $…$ in these texts as maths"), key=f"edit maths {prefix}", persist_state="session"
        )

    edits = typed_as.texts(titles, _lines(names), maths=False)
    if maths:
        edits = {option: _as_maths(text) for option, text in edits.items()}
    return edits | typed_as.limits(limits) | typed_as.colours(_lines(colours)) | ({"height": height} if height else {})


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _as_maths(given: str | dict[str, str]) -> Any:
    if isinstance(given, dict):
        return {old: _as_maths(new) for old, new in given.items()}
    return call("figures.Maths", given)
