"""A text as a row of buttons, one a word."""

from collections.abc import Callable, Collection

import streamlit as st

from bertology.app.messages import literal
from bertology.model import Alignment
from bertology.workbench.figures.direction import reading

_MOST_BUTTONS = 120


def word_buttons(alignment: Alignment, marked: Collection[int], clicked: Callable[[int, int], None]) -> None:
    """`marked` has the first token of some words. `clicked` gets the first token of one, and the token after it."""
    spans = alignment.text_word_spans[:_MOST_BUTTONS]
    read = reading([alignment.words[alignment.word_of[start]] for start, _ in spans])
    with st.container(horizontal=True, gap="xsmall", key="from-right" if read.from_right else "from-left"):
        for _, span, word in sorted(zip(read.places, spans, read.labels, strict=True), reverse=read.from_right):
            look = "primary" if span[0] in marked else "secondary"
            st.button(literal(word), key=f"word {span[0]}", type=look, on_click=clicked, args=span)  # type: ignore[arg-type]
    if len(alignment.text_word_spans) > _MOST_BUTTONS:
        st.caption(f"Only the first {_MOST_BUTTONS} words can be clicked.")
