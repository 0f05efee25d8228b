"""The choice of model and snapshot, which every page shares."""

import streamlit as st

from bertology.app import controls, state
from bertology.app.access import is_owner
from bertology.app.calls import call
from bertology.app.jobs.panel import start
from bertology.app.messages import literal, notice
from bertology.app.subject import HUB_MODELS, available_models, current_subject, model_name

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
    if name:
        state.assume("model", name)
    models = list(dict.fromkeys([*available_models(), *filter(None, [name])]))
    st.selectbox(
        **controls.labelled(models, lambda model: model.rpartition("/")[2] if model in HUB_MODELS else model),
        index=None,
        accept_new_options=is_owner(),
        placeholder="Choose a model",
        help="One from the workspace, or type any Hub name or folder." if is_owner() else None,
        **controls.bound("Model", "model", name),
    )
    if name is None:
        if is_owner():
            _offer_the_demo()
        return

    subject = current_subject()
    if steps := [str(step) for step in subject.snapshots]:
        controls.slide("Snapshot (training step)", "snapshot", [*steps, "final"], "final")
    with st.spinner("Loading the model"):
        config = subject.wb.config
    state.observe("answers", (config.predicts_words, config.task, config.labels))
    predicts = " and ".join(_OUTPUTS[output] for output in config.outputs)
    st.caption(
        f"{config.layers} layer{'s' * (config.layers > 1)} × {config.heads} head{'s' * (config.heads > 1)}, "
        f"{config.parameters:,} weights, up to {config.max_length} tokens. "
        + (f"Predicts {predicts}." if predicts else "It has no output head.")
    )
    if subject.is_demo:
        st.caption("**This demo model knows only a small generated English.**")
    off = ", ".join(subject.with_heads_off().off)
    if off and controls.toggle(literal(f"Keep {off} off on every page"), "everywhere"):
        notice(f"These heads are switched off in what is computed now: {off}.")


def _offer_the_demo() -> None:
    if st.button("Build the demo", type="primary"):
        start("The demo", call("build_demo").script(), {})
    st.caption("It trains a small BERT on generated English, with no network, in two to three minutes.")
