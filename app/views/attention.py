"""Where does each head look?"""

from typing import Any

import streamlit as st

from bertology.app import state
from bertology.app.calls import Call
from bertology.app.charts import chart
from bertology.app.inputs import text_input
from bertology.app.messages import explain, guarded, literal, quietly
from bertology.app.saved import find_results, over_a_file
from bertology.app.subject import Subject, current_subject
from bertology.model import Alignment
from bertology.workbench import HeadClusters, HeadRelations, HeadStatistics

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
    "obj": "Object to verb",
    "nsubj": "Subject to verb",
    "det": "Determiner to noun",
    "amod": "Adjective to noun",
    "case": "Preposition to noun",
}
_LONG_TEXT = 32  # tokens; beyond this, one head opens on a range of them


def heads(subject: Subject, trace: Call) -> None:
    alignment = trace.value().alignment
    _guesses(subject, trace)
    options = _view_options(alignment)
    overview, detail = st.columns(2, gap="medium")
    names = subject.heads
    with detail, guarded():  # first, since it is what a click waits for
        with st.container(horizontal=True, vertical_alignment="bottom"):
            head = state.select("Layer-head", "head", names, width=110)
            kind = state.switch("Drawn as", "drawn", {"heatmap": "Heatmap", "lines": "Lines", "arcs": "Arcs"})
        tokens = None
        if len(alignment) > _LONG_TEXT and not options["block"]:
            with st.container(horizontal=True):
                first = state.number("From token", "from", 0, 0, len(alignment) - 1)
                tokens = range(first, first + state.number("Tokens", "tokens", _LONG_TEXT, 1, len(alignment)))[
                    : len(alignment) - first
                ]
        chart(trace.then("attention_map", head, tokens=tokens, **options), kind, name=f"head-{head}", half=True)
    with overview, guarded():
        _ranking(subject, trace)
        every = trace.then("attention_map", "all", **options)
        chart(
            every,
            "grid",
            name="all-heads",
            half=True,
            clicked=lambda panel: state.put(head=names[_first(panel)]),
            outlined=[head.indices for head in subject.wb.parse_heads(state.current("head", names))],
            shared_scale=False,
        )


def _guesses(subject: Subject, trace: Call) -> None:
    alignment = trace.value().alignment
    if subject.wb.config.predicts_words and alignment.find(subject.wb.tokenizer.mask_id):
        for _, rows in trace.then("fill_mask").value().frame.groupby("position"):
            guesses = " · ".join(f"**{literal(row.word)}** {row.probability:.2f}" for row in rows.itertuples())
            st.markdown(f"[MASK] at position {rows.position.iloc[0]}: {guesses}")


def _first(clicked: Any) -> int:
    return int(clicked[0] if isinstance(clicked, list) else clicked)


def _view_options(alignment: Alignment) -> dict[str, Any]:
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        views = {"raw": "Raw", "norm": "Norm-weighted", "rollout": "Rollout"}
        view = state.switch("View", "view", views, label_visibility="collapsed")
        words = state.switch("Units", "units", {"pieces": "Pieces", "words": "Words"}, label_visibility="collapsed")
        block = "all"
        if len(alignment.texts) > 1:
            blocks = {"all": "All"} | {name: "→".join(name) for name in ("AA", "AB", "BA", "BB")}
            block = state.switch("Block", "block", blocks, label_visibility="collapsed")
        hidden = state.toggle("Hide special tokens", "hide")
        renormalise = (hidden or block != "all") and state.toggle("Renormalise rows", "renormalise")
    return {
        "view": None if view == "raw" else view,
        "words": words == "words" or None,
        "hide_special": hidden or None,
        "renormalise": renormalise or None,
        "block": None if block == "all" else block,
    }


def _ranking(subject: Subject, trace: Call) -> None:
    """The top heads on this text, or by dependency relation if a corpus run of these very weights is saved."""
    weights = subject.wb.checkpoint.fingerprint()
    ways = {name: trace.then("head_statistics").then("rank", name) for name in _STATISTICS}
    for saved in find_results(HeadRelations).values():
        made = saved.result.provenance
        if (
            made.get("weights") == weights
            and not made.get("interventions")
            and "coreference" not in saved.result.relations
        ):
            for relation in saved.result.relations:
                ways.setdefault(relation, saved.load.then("rank", relation, "dependent-to-head"))
    labels = _STATISTICS | {name: f"{label} ({name})" for name, label in _RELATIONS.items()}
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        hint = "On this text. Run a treebank under “Over a corpus” to rank by relations, such as object to verb."
        way = state.select(
            "Rank heads by", "rank", list(ways), show=lambda name: labels.get(name, name), help=hint, width=190
        )
        with quietly():
            best = ways[way].value().head(4)
        for row in best.itertuples():
            st.button(
                row.name, key=f"rank {row.name}", help=f"{row.value:.2f}", on_click=state.put, kwargs={"head": row.name}
            )


def query_and_key(subject: Subject, trace: Call) -> None:
    tokens = trace.value().tokens
    with st.container(horizontal=True):
        head = state.select("Layer-head", "head", subject.heads, width=110)
        query, key = (
            state.select(
                name.title(), name, range(len(tokens)), default, show=lambda at: f"{tokens[at]} ({at})", width=200
            )
            for name, default in (("query", 2), ("key", 1))
        )
    terms = trace.then("query_key", head, query, key)
    score, weight = terms.value().score, terms.value().weight
    st.markdown(f"The terms add up to a score of **{score:.2f}**, which gives a weight of **{weight:.3f}**.")
    chart(terms, "keys", name="query-keys")
    chart(terms, "bars", name="query-key-terms")


def over_a_corpus(subject: Subject) -> None:
    tables = {
        "relations": "Dependency relations",
        "statistics": "Statistics",
        "clusters": "Clusters",
        "coreference": "Coreference",
    }
    chosen = state.switch("Measure", "measure", tables)
    kind = {"statistics": HeadStatistics, "clusters": HeadClusters}.get(chosen, HeadRelations)
    suggested, layout = ("coreference-test.tsv", "gap") if chosen == "coreference" else ("test.conllu", "conllu")

    def wanted(result: object) -> bool:  # relations and coreference come as the same type
        return not isinstance(result, HeadRelations) or ("coreference" in result.relations) == (chosen == "coreference")

    over_a_file(subject, "heads", [kind], [suggested], [layout], limit=2000, key=chosen, wanted=wanted, table=chosen)


def show() -> None:
    subject = current_subject()
    tab = state.tabs("attention", {"heads": "Heads", "terms": "Query × key", "corpus": "Over a corpus"})
    if tab == "corpus":
        explain(
            "What each head does over many sentences, beside the best fixed offset.",
            "the best of many heads, scored on the data that chose it, is flattered.",
        )
        over_a_corpus(subject)
        return
    given = text_input(subject)
    trace = subject.trace(given.text, given.one_pair)
    if tab == "heads":
        explain(
            "How much each token (row) draws on each other (column); click a head.",
            "a large weight does not prove that the prediction needs it.",
        )
        heads(subject, trace)
    else:
        explain(
            "What each dimension of one query adds to its score with each key.",
            "a single dimension has no fixed meaning; only the sum matters to the model.",
        )
        query_and_key(subject, trace)


if __name__ == "__main__":
    show()
