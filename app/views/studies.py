"""Does it hold over several models and seeds, and is the difference real?"""

from contextlib import suppress
from typing import Any

import streamlit as st

from bertology.app import advice, controls, state
from bertology.app.calls import Call
from bertology.app.charts import chart, exportable_table, table
from bertology.app.messages import explain, guarded, quietly
from bertology.app.saved import find_results
from bertology.app.showing import pick_result
from bertology.app.study_form import new_study
from bertology.app.subject import current_subject
from bertology.model import BertologyError
from bertology.workbench import Study

_NAME = "study-result"


def results(load: Call) -> None:
    study: Study = load.value()
    if len(study.failures):
        st.error("This study is not complete. These parts failed:")
        table(study.failures.dropna(axis="columns", how="all"))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        measure = controls.select("Measure", f"{_NAME}-measure", study.measures, width=190)
        columns = _groupings(study, measure)
        by = controls.several("Split by", f"{_NAME}-split", columns, study.by, width=260) if columns else []
        where = _where(study, measure)
    options: dict[str, Any] = {"measure": measure, "by": by, "where": where or None}
    with guarded():
        st.subheader("Figure")
        kinds = {kind: kind.title() for kind in study.kinds if _can_draw(load, kind, options)}
        kind = (
            controls.tabs(f"{_NAME}-figure", kinds, study._default_kind) if len(kinds) > 1 else next(iter(kinds), None)
        )
        chart(load, kind, name="study", **options)

    st.subheader("Table")
    step = _step(study)
    with guarded():
        _table(load, options, step)
    st.subheader("Test")
    with guarded():
        _test(load, options | {"where": where | step or None})


def _groupings(study: Study, measure: str) -> list[str]:
    found, others = study.measurement(0, measure), getattr(study.results[0], "others", None)
    usual = [name for name in ("phenomenon", "paradigm") if name in found.rows and name not in found.keys]
    return list(dict.fromkeys([*study.by, *usual, *(() if others is None else map(str, others.columns))]))


def _can_draw(load: Call, kind: str, options: dict[str, Any]) -> bool:
    with quietly(), suppress(BertologyError):
        return bool(load.then("describe", kind, **options).value())
    return False


def _step(study: Study) -> dict[str, list[int]]:
    """The one step that the table and the test are of. By default the last, if all the models end there."""
    if not study.has_snapshots:
        return {}
    steps = sorted({int(step) for step in study.places["step"].dropna()})
    ends = study.places.loc[study.places["final"], "step"]
    last = str(steps[-1]) if (ends == steps[-1]).fillna(False).all() else ""
    labels = {"": "Last in the table, all in the test"} | {str(step): str(step) for step in steps}
    step = controls.select(
        "Step of the table and the test", f"{_NAME}-step", list(labels), last, show=labels.__getitem__, width=280
    )
    return {"step": [int(step)]} if step else {}


def _where(study: Study, measure: str) -> dict[str, Any]:
    found, where = study.measurement(0, measure), dict[str, Any]()
    for key in found.keys:
        if 1 < len(values := list(dict.fromkeys(found.rows[key].dropna().tolist()))) <= 200:
            advice.offer(label := f"Only this {key}", "where")
            chosen = controls.optional(label, f"{_NAME}-only{key}", values, "All", width=150)
            where |= {} if chosen is None else {key: chosen}
    return where


def _table(load: Call, options: dict[str, Any], step: dict[str, list[int]]) -> None:
    study: Study = load.value()
    by, where, sides = options["by"], options["where"] or {}, _sides(study)
    varying = list(dict.fromkeys(column for side in sides.values() for column in side)) or ["group"]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        offered = ["group", "condition", "model", *["step"] * study.has_snapshots, *by]
        across = controls.several("Columns", f"{_NAME}-columns", offered, varying, width=300)
        advice.offer("Mark differences from", "against")
        against = controls.optional("Mark differences from", f"{_NAME}-against", list(sides), "None", width=220)
        digits = {"percent": True, "digits": 1} if controls.toggle("Percent", f"{_NAME}-percent") else {}
    keys = study.measurement(0, options["measure"]).keys
    step = {} if "step" in across else step  # else it heads the rows, so that the table says which it is
    rows = [name for name in (*step, *varying, *keys, *by) if name not in across and name not in where]
    shared = {"measure": options["measure"], "where": where | step or None, "against": sides.get(against or "")}
    pivoted = load.then("table", rows=rows, columns=across, **digits, **shared)
    exportable_table(pivoted, "study-table")


def _test(load: Call, options: dict[str, Any]) -> None:
    if not (sides := _sides(load.value())):
        st.info("A test needs two groups or two conditions, and this study has one of each.")
        return
    with st.container(horizontal=True):
        first = controls.select("First", f"{_NAME}-first", list(sides), list(sides)[1], width=240)
        alike = [name for name in sides if name != first and sides[name].keys() == sides[first].keys()]
        second = controls.select("Second", f"{_NAME}-second", alike, width=240)
    at = "".join(f" at step {step}" for step in (options["where"] or {}).get("step", ()))
    note = f"{first} less {second}{at}, by the Multi-Bootstrap over seeds and items. p has Holm's correction."
    exportable_table(load.then("test", sides[first], sides[second], **options), "study-test", note)


def _sides(study: Study) -> dict[str, dict[str, str]]:
    """The groups and the conditions, where there are several, by their labels."""
    sides: dict[str, dict[str, str]] = {}
    for column in ("group", "condition"):
        if len(names := study.places[column].unique()) > 1:
            sides |= {f"{name} ({column})" if name in sides else name: {column: name} for name in names}
    return sides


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
