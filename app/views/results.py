"""Every saved result, and a form for every analysis."""

import pandas as pd
import streamlit as st

from bertology.app import controls
from bertology.app.charts import table
from bertology.app.forms import Form, offered_analyses, takes_one_text_or_a_file
from bertology.app.messages import explain, literal
from bertology.app.running import run_form
from bertology.app.saved import find_results
from bertology.app.showing import pick_result, show_result
from bertology.app.subject import Subject, current_subject
from bertology.workbench import Result, Study
from bertology.workbench.core.declaration import ANALYSES


def any_analysis(subject: Subject) -> str:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = controls.select(
            "Analysis", "any", sorted(offered_analyses()), "cloze", show=lambda one: one.replace("_", " "), width=240
        )
        ways = {"file": "A file", "text": "One text"}
        one_text = takes_one_text_or_a_file(ANALYSES[name]) and controls.switch("Of", "any-of", ways) == "text"
    st.caption(literal(ANALYSES[name].summary))
    run_form(subject, Form(ANALYSES[name], f"any-{name}", one_text=one_text), "any-result")
    return name


def show() -> None:
    explain(
        "Whatever has been saved, from a page, a command or Python.",
        "a result shows the model and the data as they were when it was made.",
    )
    found = find_results(Result)
    if controls.tabs("results", {"saved": "Saved", "new": "Run any analysis"}) == "new":
        with st.container(border=True):
            name = any_analysis(current_subject())
        found = {
            file: one
            for file, one in found.items()
            if one.result.provenance.get("analysis") == name and not isinstance(one.result, Study)
        }
    elif found:
        rows = [
            (one.name, one.date, "; ".join(map(": ".join, one.settings.items())), file) for file, one in found.items()
        ]
        table(pd.DataFrame(rows, columns=["name", "date", "settings", "file"]), height=min(38 + 35 * len(rows), 320))
    if saved := pick_result("Saved result", "any-result", found):
        show_result(saved, "any-result")


if __name__ == "__main__":
    show()
