"""Does it hold over several models and seeds, and is the difference real?"""

from typing import Any

import streamlit as st

from bertology.app import advice, controls, state
from bertology.app.calls import Call
from bertology.app.charts import chart, exportable_table, table
from bertology.app.messages import explain, guarded
from bertology.app.saved import find_results
from bertology.app.showing import pick_result
from bertology.app.study_form import new_study
from bertology.app.subject import current_subject
from bertology.workbench import Study

_NAME = "study-result"


def results(load: Call) -> None:
    study: Study = load.value()
    if len(study.failures):
        st.error("This study is not complete. These parts failed:")
        table(study.failures.dropna(axis="columns", how="all"))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        measure = controls.select("Measure", f"{_NAME}-measure", study.measures, width=190)
        others = getattr(study.results[0], "others", None)
        columns = list(dict.fromkeys([*study.by, *(() if others is None else map(str, others.columns))]))
        by = controls.several("Split by", f"{_NAME}-split", columns, study.by, width=260) if columns else []
        options: dict[str, Any] = {"measure": measure, "where": _where(study, measure) or None}

    left, right = st.columns(2, gap="medium")
    with left, guarded():
        st.subheader("Figure")
        keys = {*study.measurement(0, measure).keys}
        possible = {"bars": True, "curves": study.has_snapshots or keys, "heads": keys >= {"layer", "head"}}
        kinds = {kind: kind.title() for kind in study.kinds if possible[kind]}
        kind = controls.tabs(f"{_NAME}-figure", kinds, study._default_kind)
        chart(load, kind, name="study", half=True, by=by, **options)
    sides = [
        name for column in ("group", "condition") if len(found := study.places[column].unique()) > 1 for name in found
    ]
    with right, guarded():
        st.subheader("Table")
        _table(load, by, sides, options)
    with guarded():
        st.subheader("Test")
        _test(load, by, options)


def _where(study: Study, measure: str) -> dict[str, Any]:
    found, where = study.measurement(0, measure), dict[str, Any]()
    for key in found.keys:
        if 1 < len(values := list(dict.fromkeys(found.rows[key].dropna().tolist()))) <= 200:
            advice.offer(label := f"Only this {key}", "where")
            chosen = controls.optional(label, f"{_NAME}-only{key}", values, "All", width=150)
            where |= {} if chosen is None else {key: chosen}
    return where


def _table(load: Call, by: list[str], sides: list[str], options: dict[str, Any]) -> None:
    study: Study = load.value()
    varying = [name for name in ("group", "condition") if study.places[name].nunique() > 1] or ["group"]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        across = controls.several(
            "Columns", f"{_NAME}-columns", ["group", "condition", "model", "step", *by], varying, width=240
        )
        advice.offer("Mark differences from", "against")
        against = controls.optional("Mark differences from", f"{_NAME}-against", sides, "None", width=170)
        percent = controls.toggle("Percent", f"{_NAME}-percent")
    keys = study.measurement(0, options["measure"]).keys
    rows = [name for name in (*varying, *keys, *by) if name not in across and name not in (options["where"] or ())]
    digits = {"percent": True, "digits": 1} if percent else {}
    exportable_table(load.then("table", rows=rows, columns=across, against=against, **digits, **options), "study-table")


def _test(load: Call, by: list[str], options: dict[str, Any]) -> None:
    places = load.value().places
    sides: dict[str, Any] = {}
    for column in ("group", "condition"):
        sides |= {
            f"{column} {name}": {column: name} for name in places[column].unique() if places[column].nunique() > 1
        }
    if not sides:
        st.info("A test needs two groups or two conditions, and this study has one of each.")
        return
    with st.container(horizontal=True):
        first = controls.select("First", f"{_NAME}-first", list(sides), list(sides)[1], width=240)
        alike = [name for name in sides if name != first and sides[name].keys() == sides[first].keys()]
        second = controls.select("Second", f"{_NAME}-second", alike, width=240)
    st.caption("The first less the second, by the Multi-Bootstrap over seeds and items. p has Holm's correction.")
    exportable_table(load.then("test", sides[first], sides[second], by=by, **options), "study-test")


def show() -> None:
    explain(
        "One analysis over groups of models, their snapshots and conditions, with a figure, a table and a test.",
        "with one seed a group, the test is about these models, and not about the way they were trained.",
    )
    found = find_results(Study)
    tab = controls.tabs("studies", {"results": "Results", "new": "New study"})
    if tab == "new" or not (found or state.get(_NAME)):
        with st.container(border=True), guarded():
            new_study(current_subject())
    if saved := pick_result("Saved study", _NAME, found):
        results(saved.load)


if __name__ == "__main__":
    show()
