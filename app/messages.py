"""Notices, errors and progress on the page. Users' text is shown literally, never as Markdown."""

import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import streamlit as st

from bertology.app.advice import for_this_page
from bertology.model.errors import BertologyError, show_notices
from bertology.model.progress import show_progress
from bertology.workbench.figures.text import isolated

_SECONDS_BETWEEN_UPDATES = 0.4


def literal(text: str) -> str:
    """Markdown that shows `text` as it is."""
    # Streamlit turns :name: into emoji and -> into arrows even when escaped; a word joiner parts them.
    joined = re.sub(r":(?=[\w+/-]+:)|(?<!\S)[-<>~](?=[-=>]{1,2}(?!\S))", lambda match: match[0] + "\u2060", text)
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", isolated(joined))


def notice(message: str) -> None:
    st.warning(literal(for_this_page(message)), icon=":material/info:")


def failure(message: object) -> None:
    st.error(literal(for_this_page(str(message))))


def quietly() -> AbstractContextManager[None]:
    """For looking through results: their notices belong beside them, once they are shown."""
    return show_notices(lambda _: None)


def explain(shows: str, limit: str) -> None:
    """What a view shows, and what it does not prove."""
    st.caption(f"{shows} **Take care:** {limit}")


@contextmanager
def guarded() -> Iterator[None]:
    """Show progress for what takes a while, and a user's mistake as a message. The rest of the page goes on."""
    bar, last = st.empty(), time.monotonic()

    def update(task: str, done: float, total: float, detail: str) -> None:
        nonlocal last
        if done < total and time.monotonic() - last > _SECONDS_BETWEEN_UPDATES:
            last = time.monotonic()
            bar.progress(done / total, literal(f"{task} {detail}"))

    try:
        with show_progress(update):
            yield
    except BertologyError as error:
        failure(error)
    bar.empty()
