"""From a user's `target` and `foil` to the logits that they mean, for every kind of output head."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
import torch

from bertology.model.errors import BertologyError, notify, unknown
from bertology.model.finetuning.answers import LONGEST_ANSWER, null_position, span_scores
from bertology.model.finetuning.encoding import Passage
from bertology.model.hooks import Hooks
from bertology.model.text.alignment import Alignment
from bertology.model.text.tokenizer import truncate
from bertology.workbench.targets.target import Cell, Outcome, Target, all_logits
from bertology.workbench.targets.words import choose_masks, piece_outcome, word_outcome

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench

Pair: TypeAlias = str | Sequence[str] | None  # a second text; for a multiple-choice model, the choices
Name: TypeAlias = str | int | None

NEXT_SENTENCE_LABELS = ("next", "random")


class _Request(NamedTuple):
    wb: "Workbench"
    output: str
    rows: tuple[Alignment, ...]
    target: Name
    position: Name
    hooks: Hooks

    def logits(self, positions: Sequence[int] | None = None) -> torch.Tensor:
        return all_logits(self.wb, self.output, self.rows, self.hooks, positions)


class _Outcomes(NamedTuple):
    named: Callable[[str | int], Outcome]
    top: Callable[[], Outcome]
    place: str = ""


def resolve_target(
    wb: "Workbench",
    text: str | Sequence[str],
    pair: Pair = None,
    target: Name = None,
    foil: Name = None,
    position: Name = None,
    output: str | None = None,
    hooks: Hooks = None,
    *,
    quiet: bool = False,
) -> Target:
    """Without `target`, it is the model's own top prediction under `hooks`. `quiet` is that of `encode_rows`."""
    output = output or default_output(wb, text, pair, target)
    wb.model.require(output)
    rows = encode_rows(wb, output, text, pair, quiet=quiet)
    if position is not None and output not in ("masked_word", "token", "span"):
        raise BertologyError(f"The {output} head reads the whole text, so it takes no position or word.")
    is_number = output == "sequence" and len(wb.config.labels) == 1 and not wb.config.multi_label
    if is_number and (foil is not None or target not in (None, *wb.config.labels)):
        raise BertologyError("This model predicts one number, so it takes no target or foil.")

    outcomes = _KINDS[output](_Request(wb, output, rows, target, position, hooks))
    outcome = outcomes.top() if target is None else outcomes.named(target)
    other = None if foil is None else outcomes.named(foil)
    if other and (other.cells, other.row) == (outcome.cells, outcome.row):
        why = "the model's own prediction" if target is None else f"the target {outcome.name!r}"
        raise BertologyError(f"The foil {other.name!r} is the same as {why}, so their difference is always 0.")
    return Target(output, rows, outcome, other, outcomes.place, is_number)


def fit(wb: "Workbench", text: str | Sequence[str], pair: str | None = None) -> Alignment:
    """`wb.encode` for a row of a file: a cut gets no notice here, since `corpus.note_cuts` counts them all."""
    whole = wb.tokenizer.encode(text, pair) if isinstance(text, str) else wb.tokenizer.encode_words([text])[0]
    return truncate(whole, wb.config.max_length)


def encode_rows(
    wb: "Workbench", output: str, text: str | Sequence[str], pair: Pair, *, quiet: bool = False
) -> tuple[Alignment, ...]:
    """The inputs that this head takes. With `quiet` they are cut by `fit`."""
    encode = partial(fit, wb) if quiet else wb.encode
    if output == "choice":
        if pair is None or isinstance(pair, str) or len(pair) < 2:
            raise BertologyError("A multiple-choice model needs two choices or more: pair=[...], or --choice for each.")
        return tuple(encode(text, choice) for choice in pair)
    if not (pair is None or isinstance(pair, str)):
        raise BertologyError(f"Choices need a multiple-choice model; the {output} head takes one second text.")
    if pair is None and output == "next_sentence":
        raise BertologyError("Next-sentence prediction needs a second text as the pair.")
    if pair is None and output == "span":
        raise BertologyError("An answer span needs the question as the text and the passage as the pair.")
    return (encode(text, pair),)


def warn_of_limits(wb: "Workbench", targets: Sequence[Target]) -> None:
    """What makes an explanation mean less than it seems to."""
    unk = wb.tokenizer.unk_id
    if words := {row.tokens[at]: None for target in targets for row in target.rows for at in row.find(unk)}:
        listed = ", ".join(map(repr, list(words)[:8])) + f" and {len(words) - 8} more" * (len(words) > 8)
        notify(f"Not in this model's vocabulary, and read as {wb.tokenizer.piece(unk)}: {listed}.")
    if wb.model.dtype != torch.float32:
        notify("In bfloat16 a logit has two or three digits, so small scores and effects are rounding. Use float32.")


def default_output(wb: "Workbench", text: str | Sequence[str], pair: Pair, target: Name) -> str:
    outputs = wb.config.outputs
    if wb.config.task:
        return wb.config.task
    if "next_sentence" in outputs and "masked_word" not in outputs:
        return "next_sentence"
    if "next_sentence" in outputs and isinstance(text, str) and isinstance(pair, str):
        masked = wb.tokenizer.mask_id in wb.tokenizer.encode(text, pair).ids
        if not masked and target in (None, *NEXT_SENTENCE_LABELS):
            return "next_sentence"
    return "masked_word"


def _masked_word(request: _Request) -> _Outcomes:
    tokenizer, alignment = request.wb.tokenizer, request.rows[0]
    masks = choose_masks(tokenizer, alignment, request.position)

    def top() -> Outcome:
        return piece_outcome(tokenizer, alignment, masks, request.logits(masks)[0].argmax(-1).tolist())

    place = f"token {masks[0]}" if len(alignment.find(tokenizer.mask_id)) > len(masks) else ""
    return _Outcomes(lambda word: word_outcome(tokenizer, alignment, masks, word), top, place)


def _label_number(labels: Sequence[str], name: str | int, what: str) -> int:
    if str(name) in labels:
        return labels.index(str(name))
    alike = [number for number, label in enumerate(labels) if label.casefold() == str(name).casefold()]
    if len(alike) == 1:
        return alike[0]
    if not isinstance(name, str) and name in range(len(labels)):
        return int(name)
    raise unknown(what, name, labels)


def _classes(request: _Request, labels: Sequence[str], position: int = 0, place: str = "") -> _Outcomes:
    def outcome(number: int) -> Outcome:
        return Outcome(labels[number], (Cell(position, number),))

    return _Outcomes(
        lambda name: outcome(_label_number(labels, name, "label")),
        lambda: outcome(int(request.logits()[0, position].argmax())),
        place,
    )


def _sequence(request: _Request) -> _Outcomes:
    return _classes(request, request.wb.config.labels)


def _next_sentence(request: _Request) -> _Outcomes:
    return _classes(request, NEXT_SENTENCE_LABELS)


def _token(request: _Request) -> _Outcomes:
    alignment, labels, position = request.rows[0], request.wb.config.labels, request.position
    starts = [start for start, _ in alignment.text_word_spans]  # a word's tag is read at its first piece
    if not starts:
        raise BertologyError("The text has no word to tag.")
    if position is None:  # the word that most surely has the target's tag, or any tag but O
        shares = request.logits()[0, starts].softmax(-1)
        wanted = [number for number, label in enumerate(labels) if label != "O" or len(labels) == 1]
        wanted = wanted if request.target is None else [_label_number(labels, request.target, "label")]
        position = starts[int(shares[:, wanted].amax(-1).argmax())]
    elif isinstance(position, str):
        found = [start for start in starts if alignment.words[alignment.word_of[start]] == position]
        if not found:
            raise unknown("word", position, dict.fromkeys(alignment.words[alignment.word_of[at]] for at in starts))
        if len(found) > 1:
            listed = ", ".join(map(str, found))
            raise BertologyError(f"{position!r} occurs {len(found)} times. Give its position: one of {listed}.")
        position = found[0]
    elif position not in starts:
        listed = ", ".join(map(str, starts))
        raise BertologyError(f"No word starts at token {position}. Tags are read at a word's first piece: {listed}.")
    return _classes(request, labels, position, f"{alignment.words[alignment.word_of[position]]!r} (token {position})")


def _choice(request: _Request) -> _Outcomes:
    choices = [row.texts[1] for row in request.rows]

    def outcome(number: int) -> Outcome:
        return Outcome(choices[number], (Cell(0, 0),), number)

    def named(name: str | int) -> Outcome:
        if isinstance(name, str) and name.isdecimal() and name not in choices:
            name = int(name)
        return outcome(_label_number(choices, name, "choice"))

    return _Outcomes(named, lambda: outcome(int(request.logits().argmax())))


def _span(request: _Request) -> _Outcomes:
    alignment = request.rows[0]
    passage = alignment.texts[1]
    inside = [at for at in range(len(alignment)) if alignment.segments[at] and not alignment.special[at]]
    if not inside:
        raise BertologyError("The passage is empty.")
    logits, null = request.logits()[0], null_position(len(alignment), request.wb.config.causal)
    starts, ends = logits.T.tolist()

    def best(spans: Sequence[tuple[int, int]]) -> Outcome:
        first, last = max(spans, key=lambda span: starts[span[0]] + ends[span[1]])
        words = passage[alignment.offsets[first][0] : alignment.offsets[last][1]]
        return Outcome(f"{words} [{first}:{last + 1}]", (Cell(first, 0), Cell(last, 1)))

    def starting_there(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
        if not (kept := [span for span in spans if request.position in (None, span[0])]):
            raise BertologyError(f"No such answer starts at token {request.position!r}.")
        return kept

    def named(answer: str | int) -> Outcome:
        if not isinstance(answer, str):
            raise BertologyError(f"An answer must be words of the passage, or '' for no answer, not {answer!r}.")
        if not answer.strip():
            return Outcome("no answer", (Cell(null, 0), Cell(null, 1)))
        first_at = {alignment.offsets[at][0]: at for at in reversed(inside)}
        last_at = {alignment.offsets[at][1]: at for at in inside}
        found = [match.span(1) for match in re.finditer(f"(?=({re.escape(answer.strip())}))", passage)]
        if not (spans := [(first_at[a], last_at[b]) for a, b in found if a in first_at and b in last_at]):
            raise BertologyError(f"{answer!r} is not a run of whole tokens in the passage as the model reads it.")
        return best(starting_there(spans) if answer == request.target else spans)

    def top() -> Outcome:
        scores = span_scores(Passage(alignment, [list(range(len(alignment)))]), [logits.numpy()], LONGEST_ANSWER)
        spans = [(first, first + after) for first, after in np.argwhere(scores != -np.inf).tolist()]
        outcome = best(starting_there(spans))
        if starts[null] + ends[null] > starts[outcome.cells[0].position] + ends[outcome.cells[1].position]:
            notify("The model scores 'no answer' above the best span, which is explained. Its target is ''.")
        return outcome

    return _Outcomes(named, top)


_KINDS: dict[str, Callable[[_Request], _Outcomes]] = {
    "masked_word": _masked_word,
    "next_sentence": _next_sentence,
    "sequence": _sequence,
    "token": _token,
    "span": _span,
    "choice": _choice,
}
