"""Starting jobs from a page, and watching them in the sidebar."""

import secrets
import shlex
import time
from collections.abc import Mapping, Sequence

import streamlit as st

from bertology.app import state
from bertology.app.access import is_owner
from bertology.app.jobs.process import Job, list_jobs, start_job
from bertology.app.messages import literal
from bertology.workbench.workspace import results_folder

_TRAINING = ("pretrain", "finetune")
_ICONS = {"done": ":material/check_circle:", "cancelled": ":material/cancel:", "failed": ":material/error:"}


def command(name: str, inputs: Sequence[str], **flags: object) -> list[str]:
    """Arguments for `bertology`. Written so that nothing a user types can be read as a flag."""
    arguments = name.split()
    for flag, given in flags.items():
        flag = "--" + flag.replace("_", "-")
        for value in given if isinstance(given, list) else [given]:
            if value not in (None, "") and value is not False:
                arguments.append(flag if value is True else f"{flag}={value}")
    return [*arguments, "--", *inputs]


def job_button(
    label: str, title: str, arguments: list[str], opens: Mapping[str, str], *, disabled: bool = False
) -> None:
    """`opens` holds the values in the address that show the job's outcome."""
    if st.button(label, type="primary", disabled=disabled, key=f"start {arguments[0]}"):
        if not is_owner() and not state.get("visitor"):
            state.put(visitor=secrets.token_urlsafe(8))
        job = start_job(title, arguments, dict(opens), visitor=state.get("visitor"))
        state.put(jobs=[*filter(None, [state.get("jobs")]), job.name])
        if arguments[0] in _TRAINING:  # its curves can be watched at once
            state.put(**opens)
        st.rerun()


def result_job_button(label: str, title: str, arguments: list[str], shown_as: str, *, disabled: bool = False) -> None:
    """A job that saves a result in the workspace, which the page then shows under the name `shown_as`."""
    name = f"{arguments[0]}-{time.strftime('%Y%m%d-%H%M%S')}-{time.time_ns() // 10**6 % 1000:03d}.parquet"
    end = arguments.index("--")
    saving = [*arguments[:end], f"--output={results_folder() / name}", *arguments[end:]]
    job_button(label, title, saving, {shown_as: name}, disabled=disabled)


def collect_finished_jobs() -> None:
    """Show what this browser's jobs have made. The address lists them, so that a reload forgets none."""
    awaited = [(job, job.status) for job in _visible_jobs() if job.name in state.get("jobs").split(",")]
    for job, status in awaited:
        if status == "done":
            state.put(**job.opens)
    state.put(jobs=[job.name for job, status in awaited if status == "running"] or None)


def show_jobs() -> None:
    if jobs := _visible_jobs():
        running = {job.name for job in jobs if job.status == "running"} | set(
            filter(None, state.get("jobs").split(","))
        )
        st.subheader("Jobs")
        st.fragment(_watch, run_every=1 if running else None)(running)


def _visible_jobs() -> list[Job]:
    """The owner sees every job, and a visitor their own."""
    return [job for job in list_jobs() if is_owner() or (job.visitor and job.visitor == state.get("visitor"))]


def _watch(were_running: set[str]) -> None:
    jobs = [(job, job.status) for job in _visible_jobs()]
    if any(job.name in were_running and status != "running" for job, status in jobs):
        st.rerun()
    for place, (job, status) in enumerate(jobs):
        name = job.name
        if status == "running":
            with st.container(border=True):
                share, text = job.progress
                st.markdown(literal(job.title))
                st.progress(share, literal(text))
                st.button("Cancel", key=f"cancel {name}", on_click=job.cancel)
        elif place < 4:
            with st.expander(literal(f"{job.title}: {status}"), expanded=status == "failed", icon=_ICONS[status]):
                errors = [line for line in job.log.splitlines() if line.startswith("Error: ")]
                if errors:
                    st.error(literal(errors[-1].removeprefix("Error: ")))
                elif status == "failed":
                    st.code(job.log if is_owner() and job.log else "The process was stopped.", language=None)
                st.code(shlex.join(["bertology", *job.arguments]), language=None, wrap_lines=True)
                with st.container(horizontal=True):
                    if status == "done" and st.button("Show", key=f"show {name}"):
                        state.put(**job.opens)
                        st.rerun()
                    if st.button("Dismiss", key=f"dismiss {name}"):
                        job.dismiss()
                        st.rerun()
