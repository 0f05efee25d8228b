"""Which words made this prediction?"""

import streamlit as st

from bertology.app import state
from bertology.app.charts import chart, table
from bertology.app.inputs import target_input, text_input
from bertology.app.messages import explain, guarded, literal
from bertology.app.saved import over_a_file
from bertology.app.subject import Subject, current_subject
from bertology.workbench import Faithfulness
from bertology.workbench.analyses.attribution.baselines import BASELINE_NAMES
from bertology.workbench.analyses.attribution.methods import ATTRIBUTION_METHODS

_EXPLANATIONS = {
    "words": (
        "Each word's part in the explained number, by several methods.",
        "the scores depend on the baseline, and methods often disagree.",
    ),
    "faithfulness": (
        "How fast the number falls as each method's top words are deleted, beside a random order.",
        "a text with words deleted is unlike any that the model was trained on.",
    ),
    "conductance": (
        "How much of the attribution passes through each head and each layer.",
        "a head that carries much may still be replaceable; switch it off to see.",
    ),
    "file": (
        "The methods' faithfulness over many texts, with intervals.",
        "a faithful ranking need not be one that people find plausible.",
    ),
}


def one_text(subject: Subject, tab: str) -> None:
    given = text_input(subject)
    explain(*_EXPLANATIONS[tab])
    with st.container(horizontal=True, vertical_alignment="bottom"):
        options = target_input(subject, given)
        options["baseline"] = state.switch(
            "Baseline", "baseline", {name: literal(label) for name, label in BASELINE_NAMES.items()}
        )
        methods = []
        if tab != "conductance":
            default = ["integrated-gradients", "occlusion"]
            methods = state.several(
                "Methods",
                "methods",
                list(ATTRIBUTION_METHODS),
                default,
                show=lambda name: ATTRIBUTION_METHODS[name].title,
            )

    if tab == "conductance":
        flow = subject.ask("conductance", given.text, **options)
        for kind, column in zip(flow.value().kinds, st.columns(2, gap="medium"), strict=True):
            with column:
                chart(flow, kind, name=f"conductance-{kind}", half=True)
    elif not methods:
        st.info("Choose at least one method.")
    elif tab == "faithfulness":
        faithfulness = subject.ask("faithfulness", given.text, methods=methods, **options)
        for kind, column in zip(("deletion", "insertion"), st.columns(2, gap="medium"), strict=True):
            with column:
                chart(faithfulness, kind, name=kind, half=True)
        table(faithfulness.value().frame)
    else:
        words = state.toggle("Add up the pieces of a word", "by-word", True)
        columns = st.columns(min(2, len(methods)), gap="medium")
        for number, method in enumerate(methods):
            with columns[number % 2], st.container(border=True), guarded():
                scores = subject.ask("attribute", given.text, method=method, **options)
                chart(scores, "text", name=method, half=True, words=words)


def show() -> None:
    subject = current_subject()
    tab = state.tabs(
        "attribution",
        {"words": "Words", "faithfulness": "Faithfulness", "conductance": "Heads and layers", "file": "Over a file"},
    )
    if tab == "file":
        explain(*_EXPLANATIONS[tab])
        over_a_file(
            subject,
            "faithfulness",
            [Faithfulness],
            ["agreement.tsv"],
            ["minimal-pairs", "glue"],
            limit=20,
            data_flag=True,
        )
    else:
        one_text(subject, tab)


if __name__ == "__main__":
    show()
