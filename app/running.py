"""An analysis over a file: its form, the job that runs it, and what that and earlier jobs saved."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from bertology.app.calls import Call, call, short_path
from bertology.app.forms import Form
from bertology.app.jobs.panel import start
from bertology.app.messages import guarded
from bertology.app.saved import Saved, new_result
from bertology.app.showing import show_saved
from bertology.app.subject import Subject
from bertology.workbench.core.declaration import ANALYSES


def form_of(analysis: str, key: str, *suggested: str, **more: Any) -> Form:
    return Form(ANALYSES[analysis], key, suggested, **more)


def run_button(title: str, analysis: str, work: Call | None, shown_as: str) -> None:
    """Start a job that saves the value of `work`, which the page then shows under the name `shown_as`."""
    if st.button("Run", type="primary", disabled=work is None, key=f"start {analysis}") and work:
        path = new_result(analysis)
        start(title, work.script(call("result.save", short_path(path))), {shown_as: path.name})


def run_form(subject: Subject, form: Form, shown_as: str = "", hooks: Call | list[Call] | None = None) -> None:
    """`hooks` stand in for the subject's own."""
    name, hooks = form.declared.name, hooks or subject.hooks
    with guarded():
        options = form.show(subject)
        work = None if options is None else Call(name, (), options | ({"hooks": hooks} if hooks else {}), subject.load)
        title = " ".join(filter(None, [name.replace("_", " "), (options or {}).get("task"), "on", subject.name]))
        run_button(title, name, work, shown_as or f"{form.key}-result")


def over_a_file(
    subject: Subject,
    form: Form,
    *types: type,
    wanted: Callable[[Any], bool] = lambda _: True,
    hooks: Call | list[Call] | None = None,
) -> Saved | None:
    with st.container(border=True):
        run_form(subject, form, hooks=hooks)
    return show_saved(f"{form.key}-result", *types, wanted=wanted)
