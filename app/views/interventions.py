"""Which heads and positions does this prediction need? The heads that are off are off in every part of this page."""

import math
from typing import Any

import streamlit as st

from bertology.app import controls, state
from bertology.app.calls import Call, call
from bertology.app.charts import chart
from bertology.app.inputs import Input, second_lines, target_input, text_input
from bertology.app.messages import explain, guarded, literal, notice
from bertology.app.running import form_of, over_a_file
from bertology.app.showing import show_saved
from bertology.app.subject import Subject, current_subject
from bertology.model import Head
from bertology.workbench import Effect, HeadImportance, HeadSweep, MeanEffect, Patching, PruningCurve, SideEffects
from bertology.workbench.demo import EXAMPLES

_OVER_FILES: dict[str, tuple[str, str, list[type]]] = {
    "ablate": ("Head sweep", "ablate_heads", [HeadSweep]),
    "intervene": ("Heads and other parts", "intervene", [MeanEffect]),
    "side": ("Side effects", "side_effects", [SideEffects]),
    "patch": ("Patching", "patch_activations", [Patching]),
    "prune": ("Pruning curve", "prune_heads", [PruningCurve, HeadImportance]),
}


def switch_off(subject: Subject, given: Input) -> None:
    explain(
        "What the number gains when one more head is zeroed. Click cells to switch heads off together.",
        "other heads may stand in for one that is off, and zero is a value that the model never sees.",
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        options = target_input(subject, given)
        _heads_off(subject, "Click the map")

    def flip(cell: list[int]) -> None:
        head, off = str(Head.at(*cell[:2])), subject.off
        state.put(off=[other for other in off if other != head] if head in off else [*off, head], head=head)

    above, effect = st.container(), None
    left, right = st.columns(2, gap="medium")
    with right, guarded():  # first, since it takes two passes and the map many
        effect = _show_effect(subject, given, subject.hooks, options)
    with left, guarded():
        outlined = [head.indices for head in subject.wb.parse_heads(list(subject.off))]
        sweep = subject.ask("ablate_heads", given.text, **options)
        chart(sweep, "heatmap", name="head-sweep", half=True, clicked=flip, outlined=outlined)
        if effect and not math.isclose(sweep.value().output, effect.intervened, rel_tol=1e-3, abs_tol=1e-3):
            with above:
                notice(
                    f"These heads change the top prediction. The map explains the new one, {sweep.value().explained}, "
                    f"and the numbers beside it the intact model's, {effect.explained}. “Target” sets one for both."
                )


def other_parts(subject: Subject, given: Input) -> None:
    explain(
        "The prediction with layers, neurons or hidden dimensions zeroed, or with context cut off.",
        "a large change shows that a part is needed, not what it computes.",
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        options = target_input(subject, given)
        _heads_off(subject)
    _show_effect(subject, given, _changed_parts(subject), options)


def patching(subject: Subject, given: Input) -> None:
    explain(
        "How much of the prediction returns when one activation of this text is copied into the corrupted run.",
        "it finds only what differs between the two texts, and the gradient is a first-order estimate.",
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        default = EXAMPLES.corrupted if given.text == EXAMPLES.masked else ""
        corrupted = controls.text("Corrupted text", "corrupted", default, placeholder="The text with a word changed")
        second = None
        if given.pair and not given.choices:
            typed = controls.text("Corrupted second text", "corrupted-pair", given.second, lines=second_lines(subject))
            second = typed if typed.strip() and typed != given.second else None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        options = target_input(subject, given) | _patched()
        _heads_off(subject)
    if not (corrupted or second):
        st.info("Type the text again with one word changed, so that the prediction changes too.")
        return
    patched = subject.ask("patch_activations", given.text, corrupted or given.text, corrupted_pair=second, **options)
    chart(patched, name="patching", recovered=True)


def files(subject: Subject) -> None:
    explain(
        "Mean effects over many examples, with intervals.",
        "a head that matters on average may do nothing for a given sentence.",
    )
    name = controls.switch("Analysis", "analysis", {name: label for name, (label, _, _) in _OVER_FILES.items()})
    _, analysis, types = _OVER_FILES[name]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        fixed = _patched() if name == "patch" else {}
        _heads_off(subject)
    hooks = _changed_parts(subject) if name in ("intervene", "side") else None
    if name in ("intervene", "side") and not hooks:
        st.info("Choose heads to switch off, a part to zero or a context to cut.")
        show_saved(f"{name}-result", *types)
        return
    suggested, layouts = (
        ("sentences.txt", ["conllu"]) if name == "side" else ("agreement.tsv", ["minimal-pairs", "glue"])
    )
    form = form_of(analysis, name, suggested, layouts=layouts, fixed=fixed, front={"limit": 100})
    over_a_file(subject, form, *types, hooks=hooks)


def _heads_off(subject: Subject, placeholder: str = "None") -> None:
    controls.several("Heads off", "off", subject.heads, placeholder=placeholder)


def _changed_parts(subject: Subject) -> list[Call]:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        hints = {"layers": "2 or 2:mlp", "neurons": "2:17", "dimensions": "30,31"}
        parts = {
            name: controls.text(f"Zero {name}", f"zero-{name}", placeholder=hint) or None
            for name, hint in hints.items()
        }
        context = controls.switch(
            "Cut the context", "cut", {"none": "None", "left": "To the left", "right": "To the right"}
        )
    hooks = [
        subject.hooks,
        any(parts.values()) and call("ablate", **parts),
        context != "none" and call("cut", context=context),
    ]
    return [hook for hook in hooks if hook]


def _patched() -> dict[str, Any]:
    return {
        "by": controls.switch("Patch", "patch-by", {"position": "Layer × position", "head": "Heads"}),
        "method": controls.switch("Method", "patch-method", {"exact": "Exact", "gradient": "Gradient"}),
    }


def _show_effect(subject: Subject, given: Input, hooks: Call | list[Call] | None, options: dict[str, Any]) -> Effect:
    effect = subject.load.then("intervene", given.text, hooks=hooks or None, **options)
    result: Effect = effect.value()
    st.caption(literal(result.explained))
    with st.container(horizontal=True):
        st.metric("Intact", f"{result.intact:.3f}")
        label = "With the intervention" if hooks else "With nothing changed yet"
        st.metric(label, f"{result.intervened:.3f}", f"{result.effect:+.3f}" if hooks else None, "off")
    chart(effect, "probability" if result.probabilities.size else "output", name="effect", half=True)
    return result


def show() -> None:
    subject = current_subject().with_heads_off()
    tabs = {"heads": "Switch heads off", "parts": "Other parts", "patching": "Patching", "file": "Over a file"}
    if (tab := controls.tabs("interventions", tabs)) == "file":
        files(subject)
    else:
        {"heads": switch_off, "parts": other_parts, "patching": patching}[tab](subject, text_input(subject))


if __name__ == "__main__":
    show()
