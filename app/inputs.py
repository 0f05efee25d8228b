"""The text under study and what is explained about it. Both carry over from page to page."""

from dataclasses import dataclass
from typing import Any

import streamlit as st

from bertology.app import state
from bertology.app.subject import Subject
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
_SMALL_VOCABULARY = 1500  # pieces; such a model comes from the demo's grammar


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


def knows_only_the_demo(subject: Subject) -> bool:
    return subject.wb.config.vocab_size < _SMALL_VOCABULARY


def examples(subject: Subject) -> list[Sample]:
    task = subject.wb.config.task
    return _GENERATED.get(task, _GENERATED[None][1:]) if knows_only_the_demo(subject) else _NATURAL[task]


def text_input(subject: Subject) -> Input:
    offered, task = examples(subject), subject.wb.config.task
    first, second = {"span": ("Question", "Passage"), "choice": ("Context", "Choices, one a line")}.get(
        task or "", ("Text", "Second text (optional)")
    )
    left, right, menu = st.columns([11, 7, 3], vertical_alignment="bottom")
    with left:
        text = state.text(first, "text", offered[0][0])
    with right:
        # An example's pair goes with its text only, except where the model cannot do without one.
        default = offered[0][1] if task in ("span", "choice") or text == offered[0][0] else ""
        pair = state.text(second, "pair", default, lines=2 if task == "choice" else 1)
    with menu.popover("Examples", width="stretch"):
        for number, (one, other) in enumerate(offered):
            label = " ‖ ".join(filter(None, (one, *other.splitlines())))
            st.button(label, key=f"example {number}", type="tertiary", on_click=set_text, args=(one, other))
    if not text.strip():
        raise BertologyError("Type a text, or pick an example.")
    return Input(text, pair if pair.strip() else "", task == "choice")


def set_text(text: str, pair: str) -> None:
    state.put(text=text, pair=pair, target=None, foil=None, position=None)


def target_input(subject: Subject, given: Input) -> dict[str, Any]:
    """The options that say which prediction is explained. Call it inside a horizontal container."""
    wb = subject.wb
    if not wb.config.outputs:
        raise BertologyError("This model is an encoder with no output head, so it has no prediction to explain.")
    task, alignment = wb.config.task, wb.encode(given.text, given.one_pair)
    options: dict[str, Any] = {"pair": given.pair}
    masks, words = alignment.find(wb.tokenizer.mask_id), [start for start, _ in alignment.text_word_spans]

    def position(places: list[int]) -> Any:
        return state.select(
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
            options[name] = state.select(name.title(), name, list(shown), show=shown.__getitem__, width=170) or None
    elif not labels:
        defaults = (EXAMPLES.target, EXAMPLES.foil) if given.text == EXAMPLES.masked else ("", "")
        options["target"] = state.text("Target", "target", defaults[0], placeholder="Top prediction", width=140) or None
        hint = "Explain logit(target) − logit(foil)."
        options["foil"] = state.text("Foil", "foil", defaults[1], placeholder="None", help=hint, width=140) or None
    return options
