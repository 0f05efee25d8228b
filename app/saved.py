"""Results in the workspace: finding them, showing them, and starting the jobs that make more."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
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
from bertology.app.subject import Subject, current_subject, short_path
from bertology.model.errors import BertologyError, notify
from bertology.workbench.workspace import results_folder


@dataclass(frozen=True)
class Saved:
    load: Call
    label: str
    result: Any

    @property
    def weights(self) -> list[str]:
        """The hashes of the models that it was made with."""
        made = self.result.provenance
        return [model.get("weights") for model in made.get("models", [made])]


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
    models = [Path(model["model"]) for model in made.get("models", [made]) if "model" in model]
    runs = dict.fromkeys(
        model.parent.parent.name if model.parent.name == "snapshots" else model.name for model in models
    )
    data = made.get("train") or made.get("data")
    data = data.get("source") if isinstance(data, dict) else data
    parts = [
        ", ".join(runs),
        f"{len(models)} snapshots" if len(models) > len(runs) else None,
        models[0].name if len(models) == 1 and models[0].parent.name == "snapshots" else None,
        *(getattr(result, name, None) for name in ("task", "probe", "method")),
        Path(data).name if isinstance(data, str) and not re.fullmatch("[0-9a-f]{64}", data) else None,
        "with interventions" if made.get("interventions") else None,
        time.strftime("%d %b %H:%M:%S", time.localtime(path.stat().st_mtime)),
    ]
    return " · ".join(part for part in parts if part and isinstance(part, str))


def pick_result(label: str, name: str, results: dict[str, Saved]) -> str:
    """By default the newest result of the model in the sidebar. One of another model is said to be so."""
    weights = None
    with suppress(BertologyError):
        weights = current_subject().wb.checkpoint.fingerprint()
    ours = [file for file, saved in results.items() if weights in saved.weights]
    chosen = state.select(label, name, list(results), next(iter(ours), None), show=lambda file: results[file].label)
    if weights and chosen not in ours:
        st.caption(":orange[This result is not of the model in the sidebar.]")
    return chosen


def show_saved(name: str, *types: type, wanted: Callable[[Any], bool] = lambda _: True) -> None:
    """A picker over the saved results of these types, and the chosen one's figure and table."""
    if not (results := {file: saved for file, saved in find_results(*types).items() if wanted(saved.result)}):
        st.caption("No such result is saved in the workspace yet.")
        return
    saved = results[pick_result("Saved result", name, results)]
    kinds = saved.result.kinds
    kind = state.tabs(f"{name}-figure", {kind: kind.title() for kind in kinds}) if len(kinds) > 1 else None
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
    wanted: Callable[[Any], bool] = lambda _: True,
    **flags: object,
) -> None:
    """Run the command `name` on a file as a job, and show what it and earlier runs saved."""
    key = key or name.split()[-1]
    with st.container(border=True, horizontal=True, vertical_alignment="bottom"):
        data = pick_data("Data", f"{key}-data", suggested, layouts=layouts)
        if limit:
            flags["limit"] = state.number("Most examples", f"{key}-limit", limit, 1, 10**7, width=140)
        inputs = [subject.source] if data_flag else [subject.source, data or ""]
        arguments = command(name, inputs, data=data if data_flag else None, ablate=subject.ablated, **flags)
        result_job_button("Run", f"{name} on {subject.name}", arguments, f"{key}-result", disabled=not data)
    show_saved(f"{key}-result", *types, wanted=wanted)
