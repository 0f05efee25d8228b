"""The choice of model and snapshot, which every page shares."""

import streamlit as st

from bertology.app import state
from bertology.app.access import is_owner
from bertology.app.jobs.panel import job_button
from bertology.app.messages import literal
from bertology.app.subject import available_models, current_subject, model_name

_OUTPUTS = {
    "masked_word": "masked words",
    "next_word": "the next word",
    "replaced": "replaced tokens",
    "next_sentence": "next sentence",
    "sequence": "a class or number",
    "token": "tags",
    "span": "answers",
    "choice": "a choice",
}


def pick_model() -> None:
    name = model_name()
    options = list(dict.fromkeys([*available_models(), *filter(None, [name])]))
    state.put(model=name)  # a link must name its model even when that was the default
    st.selectbox(
        "Model",
        options,
        index=None,
        format_func=lambda option: option.rpartition("/")[2] if option.count("/") == 1 and option[0] != "/" else option,
        accept_new_options=is_owner(),
        placeholder="Choose a model",
        help="One from the workspace, or type any Hub name or folder." if is_owner() else None,
        **state.bound("model", name, _forget_the_last_model),
    )
    if name is None:
        if is_owner():
            job_button("Build the demo", "The demo", ["demo", "--no-app"], {"model": "demo"})
            st.caption("It trains a small BERT on generated English, with no network, in about two minutes.")
        return

    subject = current_subject()
    if steps := [str(step) for step in subject.snapshots]:
        state.slide("Snapshot (training step)", "snapshot", [*steps, "final"], "final")
    with st.spinner("Loading the model"):
        config = subject.wb.config
    predicts = " and ".join(_OUTPUTS[output] for output in config.outputs)
    st.caption(
        f"{config.layers} layers × {config.heads} heads, {config.parameters / 1e6:.1f} M weights, up to "
        f"{config.max_length} tokens. " + (f"Predicts {predicts}." if predicts else "It has no output head.")
    )
    if subject.is_demo:
        st.caption(
            "**This demo model knows only a small generated English.** For real text, choose bert-base-uncased above, "
            "or train on your own text under Training."
        )
    if subject.heads_off:
        state.toggle(literal(f"Keep {', '.join(subject.heads_off)} off on every page"), "everywhere")


def _forget_the_last_model() -> None:
    state.put(snapshot=None, off=None, everywhere=None, position=None)
