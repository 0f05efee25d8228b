"""Every chart, with the same export control."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from bertology.app import state
from bertology.app.calls import Call, call
from bertology.app.messages import guarded
from bertology.workbench import Result, figures

_FORMATS = {"pdf": "PDF", "svg": "SVG", "png": "PNG", "html": "HTML", "tikz": "TikZ"}
_MOST_CELLS = 2_000_000  # of a table offered for download
_PLOTLY = {"displayModeBar": False}


def chart(
    source: Call, kind: str | None = None, *, name: str, clicked: Callable[[Any], None] | None = None, **options: Any
) -> None:
    """Draw a result. `name` is unique on the page and names the download; `clicked` gets the cell or panel hit."""
    drawing = source.then("describe", *filter(None, [kind]), **options)
    description, dark = drawing.value(), st.context.theme.type == "dark"
    if isinstance(description, figures.Lines):  # Streamlit's charts report no hover
        height = min(figures.html_height(description), 900)
        st.iframe(figures.to_html(description, dark=dark), height=height)
    elif clicked is None:
        st.plotly_chart(
            call("figures.to_plotly", drawing, dark=dark).value(), key=f"chart {name}", theme=None, config=_PLOTLY
        )
    else:
        # A fresh key after each click clears the selection, so the same cell can be clicked again.
        clicks = st.session_state.get("_clicks", 0)
        key = f"chart {name} {clicks}"

        def on_select() -> None:
            for point in st.session_state[key].selection.points[:1]:
                clicked(point["customdata"])
            st.session_state["_clicks"] = clicks + 1

        figure = call("figures.to_plotly", drawing, dark=dark, clickable=True).value()
        st.plotly_chart(figure, key=key, theme=None, config=_PLOTLY, on_select=on_select, selection_mode="points")
    if st.button("Export", key=f"export {name}", icon=":material/download:"):
        _export(source, drawing, name)


@st.dialog("Export", width="large")
def _export(source: Call, drawing: Call, name: str) -> None:
    result: Result = source.value()
    description = drawing.value()
    formats = {
        key: label
        for key, label in _FORMATS.items()
        if key != "tikz" or isinstance(description, figures.Heatmap | figures.Lines)
    }
    controls, preview = st.columns([2, 3], gap="large")
    with controls:
        suffix = state.switch("Format", "format", formats)
        widths = list(figures.PAGE_WIDTHS)
        width = state.select("Page width", "width", [*widths, "other"], show=_width_label)
        if width == "other":
            width = state.text("Width", "length", "12cm", help="In cm, mm, in or pt.")
        font = state.switch("Type", "font", {"serif": "Times-like", "sans": "Sans"})
    with preview, guarded():
        style = figures.Style(width=width, font=font)
        picture = figures.render(description, "png", figures.Style(width=width, font=font, dpi=160))
        st.image(picture, caption="The paper figure")
        content = partial(figures.render, description, suffix, style)
        controls.download_button(
            f"Download {formats[suffix]}", content, f"{name}.{suffix}", type="primary", on_click="ignore"
        )
    if getattr(getattr(result, "weights", None), "size", 0) <= _MOST_CELLS:
        controls.download_button(
            "Download the data (CSV)", lambda: figures.to_csv(result.frame), f"{name}.csv", on_click="ignore"
        )
    else:
        controls.caption("This table is too large for a browser: save it with the lines below, as .parquet.")
    saving = Call(
        "result.save", (f"{name}.{suffix}", *drawing.arguments), {**drawing.options, "width": width, "font": font}
    )
    st.caption("To make it again:")
    st.code(source.script(saving), language="python", wrap_lines=True)


def _width_label(name: str) -> str:
    return f"{name} ({figures.PAGE_WIDTHS[name]})" if name in figures.PAGE_WIDTHS else name


def table(frame: Any, **more: Any) -> None:
    """Text in a data frame is always literal."""
    decimals = {name: st.column_config.NumberColumn(format="%.3f") for name in frame.select_dtypes("float")}
    st.dataframe(frame, hide_index=True, column_config=decimals, placeholder="", **more)
