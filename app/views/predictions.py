"""What does the model predict, and in which layer does that form?"""

import streamlit as st

from bertology.app import state
from bertology.app.charts import chart, table
from bertology.app.inputs import Input, set_text, text_input
from bertology.app.messages import explain, guarded, literal
from bertology.app.saved import over_a_file
from bertology.app.subject import Subject, current_subject
from bertology.model.text.tokenizer import MASK
from bertology.workbench import Evaluation, MinimalPairScores, SentenceScores
from bertology.workbench.demo import EXAMPLES
from bertology.workbench.figures.direction import reading

_MOST_BUTTONS = 120


def masked_words(subject: Subject) -> None:
    given = text_input(subject)
    explain(
        "The likeliest words at each [MASK], and how they rise through the layers. Click a word to mask it.",
        "the head was trained on the last layer only, so it reads the lower ones poorly.",
    )
    trace = subject.trace(given.text, given.one_pair)
    _word_buttons(subject, given)
    if not (masks := trace.value().alignment.find(subject.wb.tokenizer.mask_id)):
        st.info("Click a word above, or type [MASK] in the text.")
        return
    with st.container(horizontal=True):
        position = state.select("[MASK] at position", "position", masks, width=170) if len(masks) > 1 else masks[0]
        typed = state.text("Also follow these words", "follow", placeholder="is, are", width=260)
    words = [word.strip() for word in typed.split(",") if word.strip()] or None
    left, right = st.columns(2, gap="medium")
    with left, guarded():
        chart(trace.then("fill_mask", top=8, words=words), name="top-words", half=True, mask=masks.index(position))
    with right, guarded():
        layers = trace.then("predict_by_layer", words=words, position=position)
        chart(layers, "curves", name="words-by-layer", half=True)
    st.markdown(
        "Top word by layer: "
        + " · ".join(
            f"{n} **{literal(word)}**"
            for n, word in enumerate(trace.then("predict_by_layer", position=position).value().best)
        )
    )


def _word_buttons(subject: Subject, given: Input) -> None:
    """A click masks a word, and a click on its [MASK] brings it back."""
    alignment = subject.wb.encode(given.text, given.one_pair)
    hidden: dict[tuple[str, int], str] = st.session_state.setdefault("_masked", {})

    def swap(start: int, end: int) -> None:
        texts, segment = [given.text, given.second], alignment.segments[start]
        first, last = alignment.offsets[start][0], alignment.offsets[end - 1][1]
        word, place = texts[segment][first:last], alignment.word_of[start]
        # Keyed by the number of words, which masking leaves as it is.
        key = (f"{len(alignment.words)} {segment}", place)
        new = hidden.pop(key, MASK) if word == MASK else MASK
        if word != MASK:
            hidden[key] = word
        texts[segment] = texts[segment][:first] + new + texts[segment][last:]
        set_text(*texts)

    spans = alignment.text_word_spans[:_MOST_BUTTONS]
    read = reading([alignment.words[alignment.word_of[start]] for start, _ in spans])
    with st.container(horizontal=True, gap="xsmall", key="from-right" if read.from_right else "from-left"):
        for _, (start, end), word in sorted(zip(read.places, spans, read.labels, strict=True), reverse=read.from_right):
            look = "primary" if alignment.words[alignment.word_of[start]] == MASK else "secondary"
            st.button(literal(word), key=f"word {start}", type=look, on_click=swap, args=(start, end))  # type: ignore[arg-type]
        if len(alignment.text_word_spans) > _MOST_BUTTONS:
            st.caption("Type [MASK] to mask a later word.")


def next_sentence(subject: Subject) -> None:
    given = text_input(subject)
    explain(
        "How likely the model finds it that the second text follows the first.",
        "a shared topic is enough to score high; this says little about logic or order.",
    )
    if not given.one_pair:
        st.info("This needs a second text.")
        st.button("Use an example pair", on_click=set_text, args=EXAMPLES.pair)
        return
    result = subject.trace(given.text, given.one_pair).then("next_sentence")
    st.metric("Probability that it follows", f"{result.value().probability:.3f}")
    chart(result, name="next-sentence")


def replaced_tokens(subject: Subject) -> None:
    given = text_input(subject)
    explain(
        "How likely the model finds it that each token was put in by its generator.",
        "a rare word that is right can look as suspect as a wrong one.",
    )
    result = subject.ask("replaced_tokens", given.text, given.one_pair)
    chart(result, name="replaced")
    table(result.value().frame)


def task(subject: Subject) -> None:
    given = text_input(subject)
    explain(
        "What the fine-tuned head makes of this input.",
        "its probabilities are often more confident than the model is right.",
    )
    no_answer = None
    if subject.wb.config.task == "span":
        ways = {"trained": "As trained", "always": "Always answer", "decline": "May decline (no_answer)"}
        no_answer = {"always": False, "decline": True}.get(state.tabs("answering", ways))
    result = subject.ask("predict_one", given.text, given.pair, no_answer=no_answer)
    left, right = st.columns(2, gap="medium")
    with left:
        table(result.value().frame)
    with right:
        chart(result, name="prediction", half=True)


def minimal_pairs(subject: Subject) -> None:
    exact = subject.wb.config.autoregressive
    how = "predicting" if exact else "masking"
    explain(
        f"Which of two sentences the model finds likelier, by {how} each token in turn.",
        "summed scores favour the shorter sentence, and one pair is an anecdote.",
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        good = state.text("Acceptable", "good", EXAMPLES.masked.replace(MASK, EXAMPLES.target))
        bad = state.text("Unacceptable", "bad", EXAMPLES.masked.replace(MASK, EXAMPLES.foil))
        methods = {"pll": "Plain", "word-l2r": "Word, left to right"}
        method = "pll" if exact else state.switch("Method", "scoring", methods)
    with guarded():
        scores = subject.ask("score", [good, bad], method)
        for number, column in enumerate(st.columns(2, gap="medium")):
            with column:
                st.metric(
                    "Log-probability" if exact else "Pseudo-log-likelihood", f"{scores.value().scores[number]:.2f}"
                )
                chart(scores, "text", name=f"sentence-{number + 1}", half=True, sentence=number)
    st.subheader("A file of pairs")
    over_a_file(
        subject,
        "score",
        [MinimalPairScores, SentenceScores],
        ["agreement.tsv"],
        ["minimal-pairs"],
        limit=30,
        method=method,
    )


def evaluation(subject: Subject) -> None:
    explain("The model's scores on labelled data.", "data that it was trained on gives scores that are too high.")
    over_a_file(subject, "evaluate", [Evaluation], [], ["glue", "squad", "bio", "choices"])


def show() -> None:
    subject = current_subject()
    config = subject.wb.config
    parts = {
        "task": ("Prediction", task, config.task),
        "evaluation": ("Evaluation", evaluation, config.task),
        "words": ("Masked words", masked_words, config.predicts_words),
        "replaced": ("Replaced tokens", replaced_tokens, "replaced" in config.outputs),
        "next": ("Next sentence", next_sentence, "next_sentence" in config.outputs),
        "pairs": ("Minimal pairs", minimal_pairs, config.predicts_words),
    }
    if labels := {name: label for name, (label, _, possible) in parts.items() if possible}:
        parts[state.tabs("predictions", labels)][1](subject)
    else:
        st.info(
            "This model is an encoder with no output head, so it predicts nothing. Attention, Probes and "
            "Representations work with it, and Training can give it a head."
        )


if __name__ == "__main__":
    show()
