"""Which words made this prediction?"""

import streamlit as st

from bertology.app import controls
from bertology.app.charts import chart, exportable_table
from bertology.app.inputs import target_input, text_input
from bertology.app.messages import explain, guarded, literal
from bertology.app.running import form_of, over_a_file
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


def _settings(tab: str) -> tuple[str, list[str]]:
    """The baseline and the methods, which hold for one text and for a file alike."""
    baseline = controls.switch("Baseline", "baseline", {name: literal(label) for name, label in BASELINE_NAMES.items()})
    if tab == "conductance":
        return baseline, []
    titles = {name: method.title for name, method in ATTRIBUTION_METHODS.items()}
    default = ["integrated-gradients", "occlusion"]
    return baseline, controls.several("Methods", "methods", list(titles), default, show=titles.__getitem__)


def files(subject: Subject) -> None:
    explain(*_EXPLANATIONS["file"])
    with st.container(horizontal=True, vertical_alignment="bottom"):
        baseline, methods = _settings("file")
    if not methods:
        st.info("Choose at least one method.")
        return
    fixed = {"baseline": baseline, "methods": methods}
    form = form_of(
        "faithfulness",
        "faithfulness",
        "agreement.tsv",
        layouts=["minimal-pairs", "glue"],
        fixed=fixed,
        front={"limit": 20},
    )
    over_a_file(subject, form, Faithfulness)


def one_text(subject: Subject, tab: str) -> None:
    given = text_input(subject)
    explain(*_EXPLANATIONS[tab])
    with st.container(horizontal=True, vertical_alignment="bottom"):
        options = target_input(subject, given)
        options["baseline"], methods = _settings(tab)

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
        exportable_table(faithfulness.part("frame"), "faithfulness")
    else:
        words = controls.toggle("Add up the pieces of a word", "by-word", True)
        columns = st.columns(min(2, len(methods)), gap="medium")
        for number, method in enumerate(methods):
            with columns[number % 2], st.container(border=True), guarded():
                scores = subject.ask("attribute", given.text, method=method, **options)
                chart(scores, "text", name=method, half=True, words=words)


def show() -> None:
    subject = current_subject()
    tab = controls.tabs(
        "attribution",
        {"words": "Words", "faithfulness": "Faithfulness", "conductance": "Heads and layers", "file": "Over a file"},
    )
    if tab == "file":
        files(subject)
    else:
        one_text(subject, tab)


if __name__ == "__main__":
    show()
