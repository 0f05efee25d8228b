"""Which neurons, edges and directions carry it?"""

import re
from dataclasses import replace
from typing import Any

import streamlit as st

from bertology.app import controls, state
from bertology.app.calls import Call
from bertology.app.charts import chart, exportable_table
from bertology.app.forms import Form
from bertology.app.inputs import target_input, text_input
from bertology.app.messages import explain, guarded, literal, quietly
from bertology.app.running import form_of, over_a_file, run_form
from bertology.app.saved import Saved, find_results
from bertology.app.showing import pick_result, show_result
from bertology.app.subject import Subject, current_subject
from bertology.app.tasks import ERASABLE, pick_task
from bertology.app.words import word_buttons
from bertology.probes.occurrences import find_word
from bertology.workbench import Circuit, CircuitCurve, Interchange, NeuronRanking

_LISTED = 8  # neurons
_SIZES = (1, 2, 3, 5, 8, 12, 18, 25, 35, 50, 75, 100, 150, 250, 400, 650, 1000, 2500, 5000)
_MOST_DRAWN = 50  # edges
_CORPUS = {"data": "searched"}  # one for all searches


def neurons(subject: Subject) -> None:
    explain(
        "The neurons that hold a label or make a prediction, and the words of a corpus at which one is highest.",
        "a neuron's top contexts can look like one idea in this corpus and like another in the next.",
    )
    by_label = controls.tabs("ranked-for", {"label": "For a label", "prediction": "For a prediction"}) == "label"
    ranked: list[str] = []
    with guarded():
        ranked = _for_a_label(subject) if by_label else _for_a_prediction(subject)
    st.subheader("Top contexts")
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        hint = "As layer:index, with layers from 1 and indices from 0."
        neuron = controls.text("Neuron", "neuron", next(iter(ranked), "1:0"), help=hint, width=110)
        for name in ranked:
            look: dict[str, Any] = {"type": "primary" if name == neuron else "secondary", "key": f"neuron {name}"}
            st.button(literal(name), on_click=state.put, kwargs={"neuron": name}, **look)
    _search(subject, "top_contexts", "contexts", {"neuron": neuron, "dimension": None, "head": None})


def _for_a_label(subject: Subject) -> list[str]:
    found = find_results(NeuronRanking)
    with st.expander("Rank neurons", expanded=not found):
        task = pick_task("neurons-task", ERASABLE, "Number")
        form = form_of(
            "rank_neurons",
            "neurons",
            task.file,
            layouts=[task.layout],
            fixed={"task": task.name},
            front={"layers": None},
        )
        run_form(subject, form)
    if not (saved := pick_result("Saved ranking", "neurons-result", found)):
        return []
    ranking: NeuronRanking = saved.result
    with st.container(horizontal=True):
        layer = controls.select("Layer", "neurons-result-layer", ranking.layers, ranking.layers[-1], width=110)
        label = controls.select("Label", "neurons-result-label", ranking.labels, width=170)
    left, right = st.columns([2, 3], gap="medium")
    with left, guarded():
        chart(saved.load, "bars", name="neurons", half=True, layer=layer, label=label, top=_LISTED)
    with right, guarded():
        chart(saved.load, "checks", name="neuron-checks", half=True, layer=layer)
    return ranking.top(_LISTED, layer=layer, label=label) if subject.made(ranking) else []


def _for_a_prediction(subject: Subject) -> list[str]:
    given = text_input(subject)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        scores = subject.ask("attribute_neurons", given.text, **target_input(subject, given))
    for kind, column in zip(("bars", "check"), st.columns(2, gap="medium"), strict=True):
        with column:
            chart(scores, kind, name=f"neuron-{kind}", half=True)
    return list(scores.value().ranking[:_LISTED])


def neighbours(subject: Subject) -> None:
    given = text_input(subject, second=False)
    explain(
        "Click a word for the words of a corpus whose vectors lie nearest to its own.",
        "where all vectors point one way, any word has a high cosine; compare with the random ones.",
    )
    with quietly():
        alignment = subject.wb.tokenizer.encode(given.text)
    if not (spans := dict(alignment.text_word_spans)):
        st.info("This text has no word.")
        return
    start = controls.current("near", list(spans), list(spans)[min(1, len(spans) - 1)])
    word_buttons(alignment, [start], lambda first, _: state.put(near=first))
    word = alignment.words[alignment.word_of[start]]
    places = [place.tokens[0] for place in find_word(alignment, word)]
    occurrence = places.index(start) + 1 if start in places and places[1:] else None
    layers = subject.wb.config.layers
    layer = None if state.get("near-head") else controls.slide("Layer", "layer", range(layers + 1), layers)
    _search(subject, "neighbours", "near", {"text": given.text, "word": word, "occurrence": occurrence, "layer": layer})


def _search(subject: Subject, analysis: str, key: str, fixed: dict[str, object]) -> None:
    form = form_of(analysis, key, "test.conllu", "sentences.txt", layouts=["conllu"], fixed=fixed, names=_CORPUS)
    if (options := form.show(subject)) is None:
        st.info("Choose a corpus to search.")
        return
    found = subject.ask(analysis, **options)
    left, right = st.columns(2, gap="medium")
    with left:
        chart(found, "text", name=analysis, half=True)
    with right:
        chart(found, "tags" if found.value().hit_tags else "distribution", name=f"{analysis}-summary", half=True)
    exportable_table(found.part("frame"), f"{analysis}-table")


def _over_pairs(analysis: str, key: str, part: str, **front: object) -> Form:
    return form_of(analysis, key, f"contrasts-{part}.tsv", layouts=["minimal-pairs"], front={"limit": 100, **front})


def circuit(subject: Subject) -> None:
    explain(
        "The edges that carry the difference between clean and corrupted texts. Click a head for its attention.",
        "the scores are estimates; only the test on other pairs shows what a circuit of this size recovers.",
    )
    found = find_results(Circuit)
    with st.expander("Find a circuit", expanded=not found):
        run_form(subject, _over_pairs("find_circuit", "circuit", "train"))
    if not (saved := pick_result("Saved circuit", "circuit-result", found)):
        return
    whole: Circuit = saved.result
    sizes = sorted({*(size for size in _SIZES if size < len(whole.scores)), max(whole.size, 1)})
    size = controls.slide("Edges", "circuit-result-edges", sizes, max(min(whole.size, 25), 1))
    kept, drawn = saved.load.then("top", size), min(size, _MOST_DRAWN)
    nodes = kept.then("describe", edges=drawn).value().nodes
    heads = {at: head[0] for at, node in enumerate(nodes) if (head := re.search(r"\d+-\d+", node))}

    def open_head(hit: list[int]) -> None:
        if hit[0] in heads:
            state.put(head=heads[hit[0]])

    left, right = st.columns(2, gap="medium")
    with left, guarded():
        chart(kept, name="circuit", half=True, clicked=open_head, edges=drawn)
    with right, guarded():
        if subject.made(whole):
            _attention_of_a_head(subject, next(iter(heads.values()), None))
        else:
            st.info("Open the model of this circuit to see its heads' attention.")
    _test_of(subject, saved, kept)


def _attention_of_a_head(subject: Subject, default: str | None) -> None:
    given = text_input(subject, second=False)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        head = controls.select("Layer-head", "head", subject.heads, default, width=110)
        if st.button("Open on the Attention page", type="tertiary", icon=":material/grid_view:"):
            state.put(head=head, attention="heads")
            st.switch_page("views/attention.py")
    chart(subject.trace(given.text).then("attention_map", head), name=f"head-{head}", half=True)


def _test_of(subject: Subject, found: Saved, kept: Call) -> None:
    st.subheader("What it recovers on other pairs")
    form = replace(_over_pairs("test_circuit", "circuit-result-test", "test"), fixed={"circuit": kept})
    over_a_file(subject, form, CircuitCurve, wanted=lambda curve: found.result._digest in curve.provenance["circuit"])


def interchange(subject: Subject) -> None:
    explain(
        "How often the corrupted text gets the clean text's answer when a direction is swapped in, by layer and place.",
        "a direction that is searched for can also force an answer; compare with the controls.",
    )
    found = find_results(Interchange)
    with st.expander("Make a map", expanded=not found):
        front = {"layers": None, "position": ["changed", "mask"], "method": "mean-difference"}
        run_form(subject, _over_pairs("interchange", "interchange", "train", **front))
    if saved := pick_result("Saved map", "interchange-result", found):
        show_result(saved, "interchange-result", "heatmap")


def show() -> None:
    parts = {"neurons": neurons, "neighbours": neighbours, "circuit": circuit, "interchange": interchange}
    subject = current_subject()
    parts[controls.tabs("inside", {name: name.title() for name in parts})](subject)


if __name__ == "__main__":
    show()
