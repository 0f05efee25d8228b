"""What does the model predict, and in which layer does that form?"""

from functools import partial

import streamlit as st

from bertology.app import advice, controls, state
from bertology.app.calls import Call
from bertology.app.charts import chart, table
from bertology.app.inputs import Input, set_text, text_input
from bertology.app.messages import explain, guarded, literal, notice
from bertology.app.running import form_of, over_a_file
from bertology.app.subject import Subject, current_subject
from bertology.app.vocabulary import warn_of_spelled_words
from bertology.app.words import word_buttons
from bertology.model import Alignment, BertologyError
from bertology.model.text.tokenizer import MASK
from bertology.workbench import Evaluation, MinimalPairScores, SentenceScores
from bertology.workbench.demo import EXAMPLES

_UNDER = ("under", "under-pair")  # in the view: the words under each text's masks, each after its number


def masked_words(subject: Subject) -> None:
    given = text_input(subject)
    explain(
        "The likeliest words at each [MASK], and how they rise through the layers. Click a word to mask it.",
        "the head was trained on the last layer only, so it reads the lower ones poorly.",
    )
    trace = subject.trace(given.text, given.one_pair)
    alignment = trace.value().alignment
    masks = alignment.find(subject.wb.tokenizer.mask_id)
    word_buttons(alignment, masks, partial(_mask_or_unmask, given, alignment, [state.get(name) for name in _UNDER]))
    if not masks:
        st.info("Click a word above, or type [MASK] in the text.")
        return
    with st.container(horizontal=True):
        position = controls.select("[MASK] at position", "position", masks, width=170) if masks[1:] else masks[0]
        typed = controls.text("Also follow these words", "follow", placeholder="is, are", width=260)
    words = [word for word in map(str.strip, typed.split(",")) if word and _can_follow(trace, position, word)] or None
    titled = {"title": f"[MASK] at position {position}"} if masks[1:] else {}
    left, right = st.columns(2, gap="medium")
    with left, guarded():
        top = trace.then("fill_mask", top=8, words=words)
        chart(top, name="top-words", half=True, edits=titled, mask=masks.index(position))
    with right, guarded():
        layers = trace.then("predict_by_layer", words=words, position=position)
        chart(layers, "curves", name="words-by-layer", half=True)
    best = trace.then("predict_by_layer", position=position).value().best
    st.markdown("Top word by layer: " + " · ".join(f"{n} **{literal(word)}**" for n, word in enumerate(best)))


def _can_follow(trace: Call, position: int, word: str) -> bool:
    try:
        trace.then("predict_by_layer", words=[word], position=position).value()
    except BertologyError:
        notice(f"{word!r} is not one piece of this model's vocabulary, so it cannot be followed.")
        return False
    return True


def _mask_or_unmask(given: Input, alignment: Alignment, hidden: list[str], start: int, end: int) -> None:
    texts, segment = [given.text, given.second], alignment.segments[start]
    place = str(alignment.word_of[start] - alignment.word_of[alignment.segments.index(segment)])
    first, last = alignment.offsets[start][0], alignment.offsets[end - 1][1]
    under = dict(entry.partition(":")[::2] for entry in hidden[segment].split())
    if (word := texts[segment][first:last]) != MASK:
        under[place], new = word, MASK
    elif (new := under.pop(place, MASK)) == MASK:  # one that was typed hides no word
        state.put(position=start)
        return
    texts[segment] = texts[segment][:first] + new + texts[segment][last:]
    kept = dict(zip(_UNDER, hidden, strict=True)) | {_UNDER[segment]: " ".join(map(":".join, under.items()))}
    kept["follow"] = state.get("follow")
    set_text(
        texts[0],
        texts[1],
        **{name: text or None for name, text in kept.items()},
        position=start if new == MASK else None,
    )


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
        ways = {"trained": "As trained", "always": "Always answer", "decline": "May decline"}
        advice.offer("May decline", "no_answer")
        no_answer = {"always": False, "decline": True}.get(controls.tabs("answering", ways))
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
        good = controls.text("Acceptable", "good", EXAMPLES.masked.replace(MASK, EXAMPLES.target))
        bad = controls.text("Unacceptable", "bad", EXAMPLES.masked.replace(MASK, EXAMPLES.foil))
        methods = {"pll": "Plain", "word-l2r": "Word, left to right"}
        method = "pll" if exact else controls.switch("Method", "scoring", methods)
    with guarded():
        warn_of_spelled_words(subject, f"{good} {bad}")
        scores = subject.ask("score", [good, bad], method)
        for number, column in enumerate(st.columns(2, gap="medium")):
            with column:
                st.metric(
                    "Log-probability" if exact else "Pseudo-log-likelihood", f"{scores.value().scores[number]:.2f}"
                )
                chart(scores, "text", name=f"sentence-{number + 1}", half=True, sentence=number)
    st.subheader("Over a file")
    fixed, front = {"method": method}, {"limit": 30}
    of_pairs = controls.tabs("scored", {"pairs": "Pairs", "sentences": "Single sentences"}) == "pairs"
    if of_pairs:
        form = form_of("score_pairs", "score", "agreement.tsv", layouts=["minimal-pairs"], fixed=fixed, front=front)
    else:
        form = form_of("score", "sentences", "sentences.txt", layouts=["conllu"], fixed=fixed, front=front)
    over_a_file(subject, form, MinimalPairScores, SentenceScores)


def evaluation(subject: Subject) -> None:
    explain("The model's scores on labelled data.", "data that it was trained on gives scores that are too high.")
    over_a_file(subject, form_of("evaluate", "evaluate", layouts=["glue", "squad", "bio", "choices"]), Evaluation)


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
        parts[controls.tabs("predictions", labels)][1](subject)
    else:
        st.info(
            "This model is an encoder with no output head, so it predicts nothing. Attention, Probes and "
            "Representations work with it, and Training can give it a head."
        )


if __name__ == "__main__":
    show()
