"""Starting jobs from a page, and watching them there and in the sidebar."""

from collections.abc import Mapping

import streamlit as st

from bertology.app import state
from bertology.app.access import is_owner, visitor
from bertology.app.jobs.process import Job, list_jobs, start_job
from bertology.app.messages import failure, literal, notice

_ICONS = {"done": ":material/check_circle:", "cancelled": ":material/cancel:", "failed": ":material/error:"}
_MOST_ENDED = 4


def start(title: str, program: str, opens: Mapping[str, str]) -> None:
    """`opens` holds the values in the address that show the job's outcome. The page waits for it there."""
    page = str(st.session_state["_page"]).lower()
    tab = {page: state.get(page)} if state.get(page) else {}
    start_job(title, program, page, tab | dict(opens), visitor=visitor())
    state.put(**opens)
    st.rerun()


def own_jobs() -> list[Job]:
    """Newest first."""
    return [job for job in list_jobs() if job.visitor == visitor()]


def job_for(name: str, value: str) -> Job | None:
    """The latest that makes what the address names so."""
    return next((job for job in own_jobs() if job.opens.get(name) == value), None)


def show_state(job: Job) -> None:
    """In the place of what it is to make: how far it is, or why it ended."""

    def show_progress() -> None:
        share, text = job.progress
        st.progress(share, literal(f"{job.title}: {text}"))

    if job.is_live:
        st.fragment(show_progress, run_every=1)()
    elif job.status == "failed":
        _show_failure(job)
    elif job.status == "cancelled":
        st.info(literal(f"{job.title} was cancelled."))


def show_jobs() -> None:
    if jobs := _visible_jobs():
        live = {job.name for job in jobs if job.is_live}
        st.subheader("Jobs")
        st.fragment(_watch, run_every=1 if live else None)(live)


def _visible_jobs() -> list[Job]:
    """The owner also sees the visitors' jobs until they end, and can cancel them."""
    return [job for job in list_jobs() if job.visitor == visitor() or (is_owner() and job.is_live)]


def _watch(were_live: set[str]) -> None:
    jobs = _visible_jobs()
    live = [job for job in jobs if job.is_live]
    if were_live - {job.name for job in live}:
        st.rerun()
    for job in reversed(live):
        with st.container(border=True):
            share, text = job.progress
            st.markdown(literal(job.title + " (a visitor's)" * (job.visitor != visitor())))
            st.progress(share, literal(text))
            st.button("Cancel", key=f"cancel {job.name}", on_click=job.cancel)
    for job in [job for job in jobs if job not in live][:_MOST_ENDED]:
        _show_ended(job)


def _show_ended(job: Job) -> None:
    with st.expander(literal(f"{job.title}: {job.status}"), icon=_ICONS.get(job.status)):
        if job.status == "failed":
            _show_failure(job)
        for said in job.notices:
            notice(said)
        st.code(job.program, language="python", wrap_lines=True)
        with st.container(horizontal=True):
            if st.button("Show", key=f"show {job.name}"):
                state.put(**job.opens)
                st.switch_page(f"views/{job.page}.py")
            if st.button("Dismiss", key=f"dismiss {job.name}"):
                job.dismiss()
                st.rerun()


def _show_failure(job: Job) -> None:
    failure(f"{job.title} failed: {job.error or 'its process ended early.'}")
    if is_owner() and job.log and not job.error:
        st.code(job.log, language=None)
