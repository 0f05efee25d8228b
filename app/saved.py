"""Results in the workspace: finding them, showing them, and starting the jobs that make more."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import streamlit as st

from bertology.app import state
from bertology.app.calls import Call, call
from bertology.app.charts import chart, table
from bertology.app.files import pick_data
from bertology.app.jobs.panel import command, result_job_button
from bertology.app.messages import guarded, quietly
from bertology.app.subject import Subject, short_path
from bertology.model.errors import BertologyError, notify
from bertology.workbench.workspace import results_folder


@dataclass(frozen=True)
class Saved:
    load: Call
    label: str
    result: Any


def find_results(*types: type) -> dict[str, Saved]:
    """By file name, newest first."""
    found = {}
    paths = [path for path in results_folder().glob("[!.]*") if path.suffix in (".json", ".parquet")]
    for path in sorted(paths, key=lambda path: -path.stat().st_mtime):
        load = call("load_result", short_path(path))
        try:
            with quietly():
                result = load.value()
        except BertologyError as error:
            notify(str(error))
            continue
        if isinstance(result, types):
            found[path.name] = Saved(load, _label(result, path), result)
    return found


def _label(result: Any, path: Path) -> str:
    made = result.provenance
    models = [made["model"]] if "model" in made else result.frame["model"].unique()
    parts = [
        ", ".join(Path(str(model)).name for model in models),
        *(getattr(result, name, None) for name in ("task", "probe", "method")),
        "with interventions" if made.get("interventions") else None,
        time.strftime("%d %b %H:%M:%S", time.localtime(path.stat().st_mtime)),
    ]
    return " · ".join(part for part in parts if isinstance(part, str))


def show_saved(name: str, *types: type) -> None:
    """A picker over the saved results of these types, and the chosen one's figure and table."""
    if not (results := find_results(*types)):
        st.caption("No such result is saved in the workspace yet.")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        saved = results[state.select("Saved result", name, list(results), show=lambda file: results[file].label)]
        kinds = saved.result.kinds
        kind = (
            state.switch("Figure", f"{name}-figure", {kind: kind.title() for kind in kinds}) if len(kinds) > 1 else None
        )
    with guarded():
        chart(saved.load, kind, name=name)
    with st.expander("The numbers, and how they were made"):
        table(saved.result.frame)
        st.json(dict(saved.result.provenance), expanded=1)


def over_a_file(
    subject: Subject,
    name: str,
    types: Sequence[type],
    suggested: Sequence[str],
    layouts: Sequence[str] = (),
    *,
    limit: int | None = None,
    data_flag: bool = False,
    key: str | None = None,
    **flags: object,
) -> None:
    """Run the command `name` on a file as a job, and show what it and earlier runs saved."""
    key = key or name
    with st.container(border=True, horizontal=True, vertical_alignment="bottom"):
        data = pick_data("Data", f"{key}-data", suggested, layouts=layouts)
        if limit:
            flags["limit"] = state.number("Most examples", f"{key}-limit", limit, 1, 10**7, width=140)
        inputs = [subject.source] if data_flag else [subject.source, data or ""]
        arguments = command(name, inputs, data=data if data_flag else None, ablate=subject.ablated, **flags)
        result_job_button("Run", f"{name} on {subject.name}", arguments, f"{key}-result", disabled=not data)
    show_saved(f"{key}-result", *types)
