"""The heads that do most of one thing: on the text, or in a saved run over a treebank."""

import streamlit as st

from bertology.app import controls, state
from bertology.app.calls import Call
from bertology.app.messages import quietly
from bertology.app.saved import Saved, find_results
from bertology.app.subject import Subject
from bertology.workbench import HeadRelations

_STATISTICS = {
    "previous": "Previous token",
    "next": "Next token",
    "self": "The token itself",
    "cls": "[CLS]",
    "sep": "[SEP]",
    "punctuation": "Punctuation",
    "entropy": "Broadest (entropy)",
    "distance": "Farthest reach",
}
_RELATIONS = {
    "obj": "Object and verb",
    "nsubj": "Subject and verb",
    "det": "Determiner and noun",
    "amod": "Adjective and noun",
    "case": "Preposition and noun",
}


def rank_heads(subject: Subject, trace: Call) -> None:
    runs = {file: saved for file, saved in find_results(HeadRelations).items() if _suits(subject, trace, saved)}
    relations = dict.fromkeys(relation for saved in runs.values() for relation in saved.result.relations)
    labels = _STATISTICS | {name: f"{_RELATIONS[name]} ({name})" if name in _RELATIONS else name for name in relations}
    hint = "Run a treebank under “Over a corpus” to rank by relations too, such as object and verb."
    row = st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall")
    with row:
        way = controls.select("Rank heads by", "rank", list(labels), show=labels.__getitem__, help=hint, width=190)
    if way in _STATISTICS:
        ranking, basis = trace.then("head_statistics").then("rank", way), "On this text"
    else:
        having = [file for file, saved in runs.items() if way in saved.result.relations]
        run = runs[controls.select("In the run", "rank-run", having, show=lambda file: runs[file].label)]
        ways = {name: name.replace("-", " ").capitalize() for name in run.result.directions}
        direction = controls.switch("Attention from", "rank-direction", ways)
        ranking, basis = run.load.then("rank", way, direction), f"Accuracy in that run, {ways[direction].lower()}"
    with quietly():
        best = ranking.value().head(4)
    for head in best.itertuples():
        row.button(head.name, key=f"rank {head.name}", on_click=state.put, kwargs={"head": head.name})
    st.caption(f"{basis}: " + ", ".join(f"{head.name} has {head.value:.2f}" for head in best.itertuples()) + ".")


def _suits(subject: Subject, trace: Call, saved: Saved) -> bool:
    """Of these very weights, with the same heads off."""
    same = list(saved.result.provenance.get("interventions") or ()) == list(trace.value().provenance["interventions"])
    return same and subject.made(saved.result) and "coreference" not in saved.result.relations
