"""How do the word vectors lie in their space?"""

from dataclasses import replace
from typing import Any

import streamlit as st

from bertology.app import controls
from bertology.app.charts import chart, table
from bertology.app.files import pick_data
from bertology.app.messages import explain
from bertology.app.preview import pick_columns
from bertology.app.readers import TEXT_READER
from bertology.app.running import form_of, over_a_file
from bertology.app.subject import Subject, current_subject
from bertology.app.vocabulary import knows_only_the_demo
from bertology.workbench import Anisotropy, LayerSimilarity, SnapshotSimilarity
from bertology.workbench.demo import EXAMPLES

_QUICK_WORDS = 2000
_SAMPLED = f"From at most {_QUICK_WORDS:,} words. For more, see “Over a corpus”."
_SENTENCES = [
    "She paid the cheque into the bank on Monday.",
    "The bank raised its interest rates again.",
    "He asked the bank for a small loan.",
    "Robbers broke into the bank during the night.",
    "My sister works at a bank in the city.",
    "The bank closed my account without warning.",
    "We had a picnic on the bank of the river.",
    "The boat drifted towards the muddy bank.",
    "Willows grew along the bank of the stream.",
    "He climbed the steep bank and left the water behind.",
    "A heron stood on the far bank of the lake.",
    "The flood washed away part of the bank.",
]


def pick_texts(subject: Subject) -> dict[str, Any]:
    """The options that say what is read."""
    suggested = ["sentences.txt"] if subject.is_demo else []
    if chosen := pick_data("Sentences", "sentences", suggested, layouts=["conllu"], blank="A few built-in examples"):
        return {"texts": chosen, "columns": pick_columns("sentences", chosen, TEXT_READER, {}) or None}
    return {"texts": list(EXAMPLES.two_sense_sentences) if knows_only_the_demo(subject) else _SENTENCES}


def senses(subject: Subject) -> None:
    explain(
        "Each point is one occurrence of the word; hover to read its sentence.",
        "two dimensions hide most of the space, and t-SNE can draw clusters that are not there.",
    )
    texts, layers = pick_texts(subject), subject.wb.config.layers
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        word = controls.text("Word", "word", EXAMPLES.two_sense_word, width=140)
        method = controls.switch("Projection", "projection", {"pca": "PCA", "tsne": "t-SNE"})
        layer = controls.slide("Layer", "layer", range(layers + 1), layers)
    only = [layer] if method == "tsne" else None
    points = subject.ask("project_word", word, **texts, method=method, max_occurrences=200, layers=only)
    chart(points, "scatter", name="senses", layer=layer)


def similarity(subject: Subject) -> None:
    explain(
        "How alike two layers arrange the same words (linear CKA), in one model or between two.",
        "a few directions of large variance dominate it, and a few sentences give a rough estimate.",
    )
    texts, others = pick_texts(subject), subject.relatives
    labels = {"itself": "Itself, layer by layer"} | {name: name for name in others}
    labels |= {subject.name: f"{subject.name}, finished and with all its heads"}
    if subject.source == subject.run and not subject.off:
        del labels[subject.name]
    other = controls.select("Compare with", "other", list(labels), show=labels.__getitem__, width=320)
    compared = others[other].load if other in others else None
    chart(subject.ask("cka", **texts, other=compared, max_words=_QUICK_WORDS), name="cka")
    st.caption(_SAMPLED)


def anisotropy(subject: Subject) -> None:
    explain(
        "The mean cosine of any two words, and of a word with itself in other sentences.",
        "where all vectors point one way, a high cosine between two of them means little.",
    )
    result = subject.ask("anisotropy", **pick_texts(subject), max_words=_QUICK_WORDS)
    chart(result, name="anisotropy")
    st.caption(_SAMPLED)
    table(result.value().frame)


def outliers(subject: Subject) -> None:
    advice = "zero a dimension under Interventions to see whether it matters."
    if subject.wb.config.pre_norm:
        explain("Hidden dimensions whose activations lie far from the others'.", advice)
        result = subject.ask("outlier_dimensions", **pick_texts(subject), max_words=_QUICK_WORDS)
    else:
        explain(
            "Hidden dimensions whose LayerNorm weights lie far from the others'.",
            f"this comes from the weights alone; {advice}",
        )
        result = subject.load.then("outlier_dimensions")
    chart(result, name="outliers")
    table(result.value().frame.head(10))


def over_a_corpus(subject: Subject) -> None:
    explain("CKA and anisotropy on a larger sample, saved in the workspace.", "both depend on the kind of text.")
    measures = {"cka": "CKA", "anisotropy": "Anisotropy"} | (
        {"snapshots": "CKA over training"} if subject.snapshots else {}
    )
    chosen = controls.switch("Measure", "geometry", measures)
    kind = {"cka": LayerSimilarity, "anisotropy": Anisotropy, "snapshots": SnapshotSimilarity}[chosen]
    analysis, studied = (
        ("snapshot_cka", replace(subject, source=subject.run)) if chosen == "snapshots" else (chosen, subject)
    )
    front, names = {"max_words": 10_000, "other": None}, {"max_words": "most-words"}
    over_a_file(studied, form_of(analysis, chosen, "sentences.txt", layouts=["conllu"], front=front, names=names), kind)


def show() -> None:
    parts = {
        "senses": ("A word's senses", senses),
        "cka": ("CKA", similarity),
        "anisotropy": ("Anisotropy", anisotropy),
        "outliers": ("Outlier dimensions", outliers),
        "corpus": ("Over a corpus", over_a_corpus),
    }
    subject = current_subject()
    parts[controls.tabs("representations", {name: label for name, (label, _) in parts.items()})][1](subject)


if __name__ == "__main__":
    show()
