"""How do the word vectors lie in their space?"""

import streamlit as st

from bertology.app import state
from bertology.app.calls import call
from bertology.app.charts import chart, table
from bertology.app.files import pick_data
from bertology.app.inputs import knows_only_the_demo
from bertology.app.messages import explain
from bertology.app.subject import Subject, available_models, current_subject
from bertology.workbench.demo import EXAMPLES

Texts = str | list[str]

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


def pick_texts(subject: Subject) -> Texts:
    suggested = ["sentences.txt"] if subject.is_demo else []
    chosen = pick_data("Sentences", "sentences", suggested, layouts=["conllu"], blank="A few built-in examples")
    return chosen or (list(EXAMPLES.two_sense_sentences) if knows_only_the_demo(subject) else _SENTENCES)


def senses(subject: Subject) -> None:
    explain(
        "Each point is one occurrence of the word; hover to read its sentence.",
        "two dimensions hide most of the space, and t-SNE can draw clusters that are not there.",
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        texts = pick_texts(subject)
        word = state.text("Word", "word", EXAMPLES.two_sense_word, width=140)
        method = state.switch("Projection", "projection", {"pca": "PCA", "tsne": "t-SNE"})
    layers = subject.wb.config.layers
    layer = state.slide("Layer", "layer", range(layers + 1), layers)
    chart(
        subject.ask(
            "project_word",
            word,
            texts,
            method=method,
            max_occurrences=200,
            layers=[layer] if method == "tsne" else None,
        ),
        "scatter",
        name="senses",
        layer=layer,
    )


def _sample(subject: Subject) -> tuple[Texts, int]:
    return pick_texts(subject), state.number("Most words", "most-words", 2000, 100, 20_000, step=500, width=150)


def similarity(subject: Subject) -> None:
    explain(
        "How alike two layers arrange the same words (linear CKA), in one model or between two.",
        "a few directions of large variance dominate it, and a few sentences give a rough estimate.",
    )
    others = {"itself": None} | available_models()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        texts, most = _sample(subject)
        other = state.select(
            "Compare with", "other", [*others, *["its snapshots"] * bool(subject.snapshots)], width=280
        )
    if other not in others:
        result = call("Workbench.load", subject.run).then("snapshot_cka", texts, max_words=most, hooks=subject.hooks)
    else:
        result = subject.ask(
            "cka", texts, other=others[other] and call("Workbench.load", others[other]), max_words=most
        )
    chart(result, name="cka")


def anisotropy(subject: Subject) -> None:
    explain(
        "The mean cosine of any two words, and of a word with itself in other sentences.",
        "where all vectors point one way, a high cosine between two of them means little.",
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        texts, most = _sample(subject)
    result = subject.ask("anisotropy", texts, max_words=most)
    chart(result, name="anisotropy")
    table(result.value().frame)


def outliers(subject: Subject) -> None:
    explain(
        "Hidden dimensions whose LayerNorm weights lie far from the others'.",
        "this comes from the weights alone; zero a dimension under Interventions to see whether it matters.",
    )
    result = subject.load.then("outlier_dimensions")
    chart(result, name="outliers")
    table(result.value().frame.head(10))


def show() -> None:
    subject = current_subject()
    tab = state.tabs(
        "representations",
        {"senses": "A word's senses", "cka": "CKA", "anisotropy": "Anisotropy", "outliers": "Outlier dimensions"},
    )
    {"senses": senses, "cka": similarity, "anisotropy": anisotropy, "outliers": outliers}[tab](subject)


if __name__ == "__main__":
    show()
