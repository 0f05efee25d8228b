"""A training run on the page: its curves, and the ways on from it."""

import streamlit as st

from bertology.app import controls, state
from bertology.app.access import is_owner
from bertology.app.calls import call, short_path
from bertology.app.charts import chart, table
from bertology.app.jobs.panel import job_for, own_jobs, show_state, start
from bertology.app.messages import guarded, literal, notice
from bertology.app.subject import model_name
from bertology.model import show_notices
from bertology.workbench.training import run_state
from bertology.workbench.workspace import workspace


def show_run() -> None:
    signs = [path for name in ("metrics.jsonl", "run.json", "unfinished") for path in workspace().glob(f"*/{name}")]
    logs = sorted(signs, key=lambda path: -path.stat().st_mtime)
    started = [job.opens["run"] for job in own_jobs() if "run" in job.opens]
    known = [*started, *(log.parent.name for log in logs)]
    if not (runs := list(dict.fromkeys([*known, *filter(None, [state.get("run")])]))):
        st.info("The workspace has no training run yet.")
        return
    row = st.container(horizontal=True, vertical_alignment="bottom")
    with row:
        run = controls.select("Run", "run", runs, model_name(), width=320)
    if run not in known:
        st.info("The workspace has no run of this name. Choose another above.")
        return
    job, folder = job_for("run", run), workspace() / run
    log = folder / "metrics.jsonl"
    if job:
        show_state(job)
    is_live, stage = bool(job and job.is_live), run_state(folder)
    if stage == "finished" and not is_live and row.button("Open this model", type="primary"):
        state.put(model=run)
        st.switch_page("views/predictions.py")
    if stage == "unfinished" and not is_live and is_owner() and row.button("Go on with this run", type="primary"):
        start(f"Going on with {run}", call("resume", short_path(folder)).script(), {"run": run})
    if stage == "unfinished" and job and job.status == "failed":
        st.caption(
            "If its data has moved, choose that under “Pretrain” or “Fine-tune”, with this name, and resume there."
        )
    if is_live or log.exists():
        st.fragment(_draw_curves, run_every=3 if is_live or stage == "unfinished" else None)(run)


def _draw_curves(run: str) -> None:
    folder = workspace() / run
    if not (log := folder / "metrics.jsonl").exists() or not log.stat().st_size:
        st.info("The run is preparing its data. Its curves appear here as it trains.")
        return
    with show_notices(notice), guarded():  # it also reruns alone
        result = call("read_run" if (folder / "run.json").exists() else "read_finetuning_log", short_path(folder))
        for line in result.value().provenance.get("read", ()):
            st.caption(literal(line))
        kinds = result.value().kinds
        for kind, column in zip(kinds, st.columns(len(kinds), gap="medium"), strict=True):
            with column:
                chart(result, kind, name=f"training-{kind}", half=True)
        table(result.value().frame.tail(20))
