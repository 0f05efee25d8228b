"""Which heads and positions does this prediction need?"""

from typing import Any

import streamlit as st

from bertology.app import state
from bertology.app.calls import Call, call
from bertology.app.charts import chart
from bertology.app.inputs import Input, target_input, text_input
from bertology.app.messages import explain, guarded, literal
from bertology.app.saved import over_a_file
from bertology.app.subject import Subject, current_subject
from bertology.model import Head
from bertology.workbench import HeadImportance, HeadSweep, Patching, PruningCurve
from bertology.workbench.demo import EXAMPLES


def switch_off(subject: Subject, given: Input) -> None:
    explain(
        "What the number gains when each head alone is zeroed. Click cells to switch heads off together.",
        "other heads may stand in for one that is off, and zero is a value that the model never sees.",
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        options = target_input(subject, given)
        off = state.several("Heads off", "off", subject.heads, placeholder="Click the map")

    def flip(cell: Any) -> None:
        head = str(Head.at(*cell[:2]))
        state.put(off=[other for other in off if other != head] if head in off else [*off, head], head=head)

    left, right = st.columns(2, gap="medium")
    with left, guarded():  # of the intact model, so that the map stays as it is while heads are clicked
        chart(
            subject.load.then("ablate_heads", given.text, **options),
            "heatmap",
            name="head-sweep",
            half=True,
            clicked=flip,
            outlined=[head.indices for head in subject.wb.parse_heads(off)],
        )
    with right, guarded():
        _show_effect(subject, given, call("ablate", ",".join(off)) if off else None, options)


def other_parts(subject: Subject, given: Input) -> None:
    explain(
        "The prediction with layers, neurons or hidden dimensions zeroed, or with context cut off.",
        "a large change shows that a part is needed, not what it computes.",
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        options = target_input(subject, given)
        context = state.switch(
            "Cut the context", "cut", {"none": "None", "left": "To the left", "right": "To the right"}, "right"
        )
    with st.container(horizontal=True):
        hints = {"layers": "2 or 2:mlp", "neurons": "2:17", "dimensions": "30,31"}
        parts = {
            name: state.text(f"Zero {name}", f"zero-{name}", placeholder=hint) or None for name, hint in hints.items()
        }
    hooks = [call("ablate", **parts)] if any(parts.values()) else []
    hooks += [call("cut", context=context)] if context != "none" else []
    hooks += filter(None, [subject.hooks])
    _show_effect(subject, given, hooks, options)


def _show_effect(subject: Subject, given: Input, hooks: Call | list[Call] | None, options: dict[str, Any]) -> None:
    effect = subject.load.then("intervene", given.text, hooks=hooks or None, **options)
    result = effect.value()
    st.caption(literal(result.explained))
    with st.container(horizontal=True):
        st.metric("Intact", f"{result.intact:.3f}")
        st.metric(
            "With the intervention", f"{result.intervened:.3f}", f"{result.effect:+.3f}" if hooks else None, "off"
        )
    chart(effect, "probability" if result.probabilities.size else "output", name="effect", half=True)


def patching(subject: Subject, given: Input) -> None:
    explain(
        "How much of the prediction returns when one activation of this text is copied into the corrupted run.",
        "it finds only what differs between the two texts, and the gradient is a first-order estimate.",
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        default = EXAMPLES.corrupted if given.text == EXAMPLES.masked else ""
        corrupted = state.text("Corrupted text", "corrupted", default, placeholder="The text with a word changed")
        options = target_input(subject, given)
    with st.container(horizontal=True):
        by = state.switch("Patch", "patch-by", {"position": "Layer × position", "head": "Heads"})
        method = state.switch("Method", "patch-method", {"exact": "Exact", "gradient": "Gradient"})
    if not corrupted:
        st.info("Type the text again with one word changed, so that the prediction changes too.")
        return
    result = subject.ask("patch_activations", given.text, corrupted, by=by, method=method, **options)
    chart(result, name="patching", recovered=True)


def files(subject: Subject) -> None:
    explain(
        "Mean effects over many examples, with intervals.",
        "a head that matters on average may do nothing for a given sentence.",
    )
    name = state.switch("Analysis", "analysis", {"ablate": "Head sweep", "patch": "Patching", "prune": "Pruning curve"})
    types: dict[str, list[type]] = {"ablate": [HeadSweep], "patch": [Patching], "prune": [PruningCurve, HeadImportance]}
    over_a_file(
        subject, name, types[name], ["agreement.tsv"], ["minimal-pairs", "glue"], limit=100, data_flag=name != "prune"
    )


def show() -> None:
    subject = current_subject()
    tab = state.tabs(
        "interventions",
        {"heads": "Switch heads off", "parts": "Other parts", "patching": "Patching", "file": "Over a file"},
    )
    if tab == "file":
        files(subject)
    else:
        {"heads": switch_off, "parts": other_parts, "patching": patching}[tab](subject, text_input(subject))


if __name__ == "__main__":
    show()
