"""The Export panel: a figure as it will stand in the paper, or a table, and the Python that makes it again."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import pypdfium2
import streamlit as st

from bertology.app import advice
from bertology.app.calls import Call, call, evaluated
from bertology.app.figure_edits import edit_controls
from bertology.app.messages import guarded, notice, quietly
from bertology.model import show_notices
from bertology.workbench import Faithfulness, Result, SentenceScores, figures

_FORMATS = {"pdf": "PDF", "svg": "SVG", "png": "PNG", "html": "HTML", "tikz": "TikZ"}
_MOST_CELLS = 2_000_000  # of a table offered for download
_PREVIEW_PIXELS = 1400
_FITTING = "An ACL column if the labels fit, or else two"
_KEPT: dict[str, Any] = {"persist_state": "session"}  # the page settings hold for all figures of one paper
_pdfium = threading.Lock()  # it serves one thread at a time


@st.dialog("Export", width="large")
def export_figure(source: Call, drawing: Call, own: dict[str, Any], name: str) -> None:
    """`own` are the edits that the page has made."""
    # The dialog reruns alone, outside the page's own handling of notices.
    with quietly():
        result, description = source.value(), drawing.value()
    takes_tikz = isinstance(description, figures.Heatmap | figures.Lines | figures.LayeredGraph)
    formats = [key for key in _FORMATS if key != "tikz" or takes_tikz]
    controls, preview = st.columns([2, 3], gap="large")
    with controls:
        suffix = st.segmented_control(
            "Format", formats, default="pdf", format_func=_FORMATS.__getitem__, required=True, key="format"
        )
        style = own | _page_controls()
        downloads, edits = st.container(horizontal=True), st.container()
    with preview, show_notices(notice), guarded():
        with edits:
            style |= edit_controls(description.edited(**own), drawing.expression())
        chosen, _ = figures.Style.split(evaluated(style))
        pdf = figures.render(description, "pdf", chosen)
        _show_pdf(pdf)
        content = pdf if suffix == "pdf" else figures.render(description, suffix, chosen)
        downloads.download_button(
            f"Download {_FORMATS[suffix]}", content, f"{name}.{suffix}", type="primary", on_click="ignore"
        )
    with downloads:
        _offer_numbers(result, description, name)
    saving = Call("result.save", (f"{name}.{suffix}", *(drawing.arguments or ())), {**drawing.options, **style})
    _show_program(source, saving)


@st.dialog("Export", width="large")
def export_table(source: Call, name: str, note: str) -> None:
    with quietly():
        found = source.value()
    writers: dict[str, Callable[[], str]]
    if isinstance(found, pd.DataFrame):
        comment = "".join(f"% {line}\n" for line in note.splitlines())
        writers = {"tex": lambda: comment + figures.to_booktabs(found), "csv": partial(figures.to_csv, found)}
        last = call("print", call("figures.to_booktabs", source))
    else:
        writers = {"tex": found.to_latex, "md": found.to_markdown, "csv": found.to_csv}
        last = call("result.save", f"{name}.tex")
    with st.container(horizontal=True):
        for suffix, write in writers.items():
            label = {"tex": "LaTeX", "md": "Markdown", "csv": "CSV"}[suffix]
            st.download_button(f"Download {label}", write, f"{name}.{suffix}", on_click="ignore")
    if len(getattr(found, "rows", found)) <= 100:
        st.code(writers["tex"](), language="latex")
    _show_program(source, last)


def _page_controls() -> dict[str, Any]:
    widths = {_FITTING: _FITTING} | {name: f"{name} ({length})" for name, length in figures.PAGE_WIDTHS.items()}
    look: dict[str, Any] = {"accept_new_options": True, "help": "Or type a length, in cm, mm, in or pt."}
    advice.offer("Page width", "width")
    width = st.selectbox(
        "Page width", widths, format_func=lambda one: widths.get(one, one), key="width", **look, **_KEPT
    )
    with st.container(horizontal=True):
        fonts = {"serif": "Times-like", "sans": "Sans"}
        font = st.segmented_control(
            "Type", list(fonts), default="serif", format_func=fonts.__getitem__, required=True, key="font", **_KEPT
        )
        size = st.number_input("Size (pt)", 4.0, 48.0, 8.0, 0.5, format="%g", key="font size", **_KEPT)
    chosen = {"width": None if width == _FITTING else width, "font": font, "font_size": size}
    return {name: value for name, value in chosen.items() if value != getattr(figures.Style, name)}


def _show_pdf(pdf: bytes) -> None:
    with _pdfium, pypdfium2.PdfDocument(pdf) as document:
        width, height = document[0].get_size()
        picture = document[0].render(scale=min(_PREVIEW_PIXELS / width, 4 * _PREVIEW_PIXELS / height)).to_pil().copy()
    st.image(picture, caption=f"The PDF itself: {width / 72 * 2.54:.1f} × {height / 72 * 2.54:.1f} cm")


def _offer_numbers(result: Result, description: figures.Description, name: str) -> None:
    def numbers() -> str:
        if isinstance(result, SentenceScores) and isinstance(description, figures.ColouredText):
            return figures.to_csv(
                pd.DataFrame({"token": description.words, description.value_title: description.values})
            )
        if isinstance(result, Faithfulness) and isinstance(description, figures.Curves):
            return figures.to_csv(result.curves)
        return figures.to_csv(result.frame)

    if getattr(getattr(result, "weights", None), "size", 0) <= _MOST_CELLS:
        st.download_button("Download the data (CSV)", numbers, f"{name}.csv", on_click="ignore")
    else:
        st.caption('The numbers are too many for a browser. After the lines below, `result.save("all.json")`.')


def _show_program(source: Call, last: Call) -> None:
    st.caption("To make it again:")
    st.code(source.anywhere().script(last.anywhere()), language="python", wrap_lines=True)
