"""The text under study and what is explained about it. Both carry over from page to page."""

from dataclasses import dataclass
from typing import Any

import streamlit as st

from bertology.app import advice, controls, state
from bertology.app.editing import is_edit, moved
from bertology.app.messages import literal, quietly
from bertology.app.subject import Subject
from bertology.app.vocabulary import knows_only_the_demo, warn_of_spelled_words
from bertology.model.errors import BertologyError
from bertology.workbench.core.targets.outcomes import next_sentence_labels
from bertology.workbench.demo import EXAMPLES

Sample = tuple[str, str]  # text and pair

_GENERATED: dict[str | None, list[Sample]] = {
    None: [(EXAMPLES.masked, ""), (EXAMPLES.sentence, ""), (EXAMPLES.pronoun, ""), EXAMPLES.pair],
    "span": [("Who likes the cats?", EXAMPLES.sentence)],
    "choice": [(EXAMPLES.pair[0], f"{EXAMPLES.pair[1]}\n{EXAMPLES.pronoun}")],
}
_NATURAL: dict[str | None, list[Sample]] = {
    None: [
        (EXAMPLES.masked, ""),
        ("The trophy did not fit in the suitcase because it was too big.", ""),
        ("The capital of France is [MASK].", ""),
        ("She opened the door.", "The room was dark and cold."),
    ],
    "sequence": [("The plot was slow, but the acting was wonderful.", ""), ("Who wrote it?", "Mary Shelley wrote it.")],
    "token": [("Ada Lovelace met Charles Babbage in London.", "")],
    "span": [("Where did Ada meet Babbage?", "Ada Lovelace met Charles Babbage at a party in London in 1833.")],
    "choice": [("She put the kettle on the stove.", "She waited for the water to boil.\nShe swam across the lake.")],
}


@dataclass(frozen=True)
class Input:
    text: str
    second: str  # the pair; for a multiple-choice model, a choice a line
    choices: bool

    @property
    def pair(self) -> str | list[str] | None:
        """As the analyses of a prediction take it."""
        return [line for line in self.second.splitlines() if line.strip()] if self.choices else self.second or None

    @property
    def one_pair(self) -> str | None:
        """As one forward pass takes it: the first of several choices."""
        return self.second.strip().partition("\n")[0] or None if self.choices else self.second or None


def examples(subject: Subject) -> list[Sample]:
    task = subject.wb.config.task
    return _GENERATED.get(task, _GENERATED[None][1:]) if knows_only_the_demo(subject) else _NATURAL[task]


def text_input(subject: Subject, *, second: bool = True, by_words: bool = False) -> Input:
    """`by_words` says that the page can show words in place of pieces."""
    offered, task = examples(subject), subject.wb.config.task
    first_label, second_label = {"span": ("Question", "Passage"), "choice": ("Context", "Choices, one a line")}.get(
        task or "", ("Text", "Second text (optional)")
    )
    text, needs_both = state.get("text", offered[0][0]), task in ("span", "choice")
    # An example's pair goes with its text only, except where the model cannot do without one.
    pair = state.get("pair", offered[0][1] if needs_both or text == offered[0][0] else "") if second else ""
    given = Input(text, pair if pair.strip() else "", task == "choice")

    row = st.container(horizontal=True, vertical_alignment="bottom")
    left, *right = row.columns([11, 7] if second else 1, vertical_alignment="bottom")
    with left:
        controls.text(first_label, "text", text, changed=lambda new: _edit(subject, given, text=new))
    if second:
        with right[0]:
            advice.offer(second_label, "pair")
            lines = second_lines(subject)
            controls.text(second_label, "pair", pair, lines=lines, changed=lambda new: _edit(subject, given, pair=new))
    with row.popover("Examples"):
        for number, (one, other) in enumerate(offered):
            label = literal(" ‖ ".join(filter(None, (one, *other.splitlines()))))
            st.button(label, key=f"example {number}", type="tertiary", on_click=set_text, args=(one, other))
    if not text.strip() or (second and needs_both and not given.second):
        raise BertologyError(f"Fill in “{second_label if text.strip() else first_label}”, or pick an example.")
    warn_of_spelled_words(subject, given.text, given.one_pair, by_words=by_words)
    return given


def second_lines(subject: Subject) -> int:
    return {"span": 4, "choice": 2}.get(subject.wb.config.task or "", 1)


def set_text(text: str, pair: str, **more: object) -> None:
    """Another text, about which nothing has been asked yet."""
    state.forget("topic")
    state.put(text=text, pair=pair or None, **more)


def _edit(subject: Subject, old: Input, **typed: str) -> None:
    """What was asked stays through a small change, and so does the word that it was asked of."""
    old = Input(state.get("text", old.text), state.get("pair", old.second), old.choices)  # both may change at once
    new = Input(typed.get("text", old.text), typed.get("pair", old.second), old.choices)
    kept: dict[str, object] = {name: state.get(name, usual) for name, usual in _asked_about(subject, old.text).items()}
    stays = is_edit(old.text, new.text) and (is_edit(old.second, new.second) or not (old.second and new.second))
    is_of_a_word = subject.wb.config.task == "token" and (state.get("target") or state.get("foil"))
    if stays and (state.get("position").isdecimal() or is_of_a_word):
        with quietly():
            before, after = (subject.wb.tokenizer.encode(one.text, one.one_pair) for one in (old, new))
        place = state.get("position")
        kept["position"] = moved(int(place) if place.isdecimal() else min(before.body, default=0), before, after)
    if not stays or None in kept.values():
        state.forget("topic")
        kept = {}
    state.put(**typed, **kept)


def _asked_about(subject: Subject, text: str) -> dict[str, str]:
    is_example = text == EXAMPLES.masked and subject.wb.config.predicts_words
    return {"target": EXAMPLES.target, "foil": EXAMPLES.foil} if is_example else {}


def target_input(subject: Subject, given: Input) -> dict[str, Any]:
    """The options that say which prediction is explained. Call it inside a horizontal container."""
    wb = subject.wb
    if not wb.config.outputs:
        raise BertologyError("This model is an encoder with no output head, so it has no prediction to explain.")
    task, alignment = wb.config.task, wb.encode(given.text, given.one_pair)
    options: dict[str, Any] = {"pair": given.pair}
    masks, words = alignment.find(wb.tokenizer.mask_id), [start for start, _ in alignment.text_word_spans]

    def position(places: list[int]) -> Any:
        advice.offer("Word", "position")
        return controls.select(
            "Word", "position", places, show=lambda at: f"{alignment.words[alignment.word_of[at]]} ({at})", width=170
        )

    if wb.config.main_output == "replaced":
        return options | {"position": position(words)}
    if task is None and not masks:
        if not (given.pair and "next_sentence" in wb.config.outputs):
            raise BertologyError(
                "Put [MASK] in place of a word, or click one on the Predictions page, to have a prediction to explain."
            )
        labels: list[str] = list(next_sentence_labels(wb.config))
    else:
        labels = list(given.pair or ()) if task == "choice" else list(wb.config.labels)

    if task == "token" or (task is None and len(masks) > 1):
        options["position"] = position(words if task else masks)
    if len(labels) > 1:
        for name, blank in (("target", "Top prediction"), ("foil", "None")):
            shown = {"": blank} | {label: label for label in labels}
            options[name] = controls.select(name.title(), name, list(shown), show=shown.__getitem__, width=170) or None
    elif not labels:
        usual, hint = _asked_about(subject, given.text), "Explain logit(target) − logit(foil)."
        for name, blank in (("target", "Top prediction"), ("foil", "None")):
            typed = controls.text(name.title(), name, usual.get(name, ""), placeholder=blank, help=hint, width=140)
            options[name] = typed or None
    return options
