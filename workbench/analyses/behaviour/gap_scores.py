"""The scores of words in a gap. A word of n pieces gets n masks, which are filled from the left, a pass for each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bertology.model.errors import BertologyError
from bertology.model.hooks import Hooks
from bertology.model.progress import report
from bertology.model.text.alignment import Alignment
from bertology.model.text.fitting import truncate
from bertology.workbench.analyses.behaviour.masked import masked_logits
from bertology.workbench.core.loaded import LoadedModel
from bertology.workbench.core.targets.gaps import Gap, Pieces
from bertology.workbench.core.targets.words import piece_outcome

_GAPS_AT_ONCE = 1024
_SCORES_AT_ONCE = 2**20  # of candidates, which may be most of the vocabulary


class Step(NamedTuple):
    """One pass: a gap of so many pieces, of which the first are filled in."""

    length: int
    filled: Pieces


@dataclass(frozen=True)
class Words:
    """Words that compete for a gap. Those that begin alike share their passes."""

    pieces: tuple[Pieces, ...]
    names: tuple[str, ...] = ()

    @cached_property
    def steps(self) -> dict[Step, NDArray[np.int64]]:
        """(2, words): which words a step scores, and the piece of each."""
        found: dict[Step, list[tuple[int, int]]] = {}
        for number, word in enumerate(self.pieces):
            for at, piece in enumerate(word):
                found.setdefault(Step(len(word), word[:at]), []).append((number, piece))
        return {step: np.array(asked).T for step, asked in found.items()}

    @cached_property
    def numbers(self) -> dict[Pieces, int]:
        return {word: number for number, word in enumerate(self.pieces)}

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.array([len(word) for word in self.pieces])


class Scored(NamedTuple):
    logit: float  # NaN for several pieces
    score: float  # the target's log-probability
    foil_score: float
    rank: int  # behind all that it ties with
    is_tied: bool
    prediction: str


def score_gaps(
    wb: LoadedModel, gaps: Sequence[Gap], candidates: Sequence[Words] | None, hooks: Hooks, *, mean: bool
) -> Iterator[Scored]:
    """`candidates` has those of each gap. With `mean`, a word's score is the mean over its pieces and not the sum."""
    size = max(1, min(_GAPS_AT_ONCE, _SCORES_AT_ONCE // max(1, len(candidates[0].pieces) if candidates else 1)))
    for start in range(0, len(gaps), size):
        report("Filling gaps", start, len(gaps))
        some = slice(start, start + size)
        yield from _score(wb, gaps[some], candidates[some] if candidates else None, hooks, mean)
    report("Filling gaps", len(gaps), len(gaps))


def _score(
    wb: LoadedModel, gaps: Sequence[Gap], candidates: Sequence[Words] | None, hooks: Hooks, mean: bool
) -> Iterator[Scored]:
    lists = [[Words(gap.words), *([candidates[at]] if candidates else [])] for at, gap in enumerate(gaps)]
    scores = [[np.zeros(len(words.pieces)) for words in own] for own in lists]
    logit, rank, tied = np.full(len(gaps), np.nan), np.ones(len(gaps), int), np.zeros(len(gaps), bool)
    guesses: dict[int, Pieces] = {}
    asked = ((at, step) for at, own in enumerate(lists) for step in {**own[0].steps, **own[-1].steps})
    for at, step, logits, normaliser in _answers(wb, gaps, asked, hooks):
        for words, sums in zip(lists[at], scores[at], strict=True):
            if step in words.steps:
                numbers, pieces = words.steps[step]
                sums[numbers] += logits[pieces].astype(np.float64) - normaliser
        target = gaps[at].words[0]
        if step == (len(target), target[: len(step.filled)]):
            own = logits[target[len(step.filled)]]
            place = np.count_nonzero(logits >= own)
            rank[at], tied[at] = max(rank[at], place), tied[at] or (place > 1 and own == logits.max())
            logit[at] = own if len(target) == 1 else np.nan
            if not step.filled:
                guesses[at] = (int(logits.argmax()),)
    if not candidates:
        _finish_guesses(wb, gaps, guesses, hooks)

    for at, gap in enumerate(gaps):
        given, *listed = (
            sums / (words.lengths if mean else 1) for words, sums in zip(lists[at], scores[at], strict=True)
        )
        if candidates:
            words, among = candidates[at], listed[0]
            own = among[words.numbers[gap.words[0]]]
            rank[at] = np.count_nonzero(among >= own)
            tied[at], prediction = rank[at] > 1 and own == among.max(), words.names[among.argmax()]
        else:
            prediction = piece_outcome(wb.tokenizer, gap.text, [gap.position] * len(guesses[at]), guesses[at]).name
        foil = given[1] if len(given) > 1 else np.nan
        is_tied = given[0] == foil if len(given) > 1 else tied[at]
        yield Scored(logit[at], given[0], foil, rank[at], bool(is_tied), prediction)


def _finish_guesses(wb: LoadedModel, gaps: Sequence[Gap], guesses: dict[int, Pieces], hooks: Hooks) -> None:
    """The model's own word of as many pieces as the target, each time with its likeliest."""
    lengths = [len(gap.words[0]) for gap in gaps]
    while asked := [(at, Step(lengths[at], so_far)) for at, so_far in guesses.items() if len(so_far) < lengths[at]]:
        for at, _, logits, _ in _answers(wb, gaps, asked, hooks):
            guesses[at] += (int(logits.argmax()),)


def _answers(
    wb: LoadedModel, gaps: Sequence[Gap], asked: Iterable[tuple[int, Step]], hooks: Hooks
) -> Iterator[tuple[int, Step, NDArray[np.float32], float]]:
    """For each gap and step, the logits of the next piece and their logsumexp. Only one batch is held at a time."""
    questions = ((*_widened(wb, gaps[at], step), (at, step)) for at, step in asked)
    for askers, logits in masked_logits(wb, questions, hooks):
        for own, row, normaliser in zip(askers, logits.cpu().numpy(), logits.logsumexp(-1).tolist(), strict=True):
            yield from ((at, step, row, normaliser) for at, step in own)


def _widened(wb: LoadedModel, gap: Gap, step: Step) -> tuple[Alignment, int]:
    """The text for a step, and the position of its first mask."""
    if step.length == 1:
        return gap.text, gap.position
    places = [*range(gap.position), *[gap.position] * step.length, *range(gap.position + 1, len(gap.text))]
    text = truncate(gap.text.select(places), wb.config.max_length)
    if len(masks := text.find(wb.tokenizer.mask_id)) < step.length:
        raise BertologyError(
            f"A word of {step.length} pieces at the [MASK] reaches beyond the model's {len(text)} tokens. "
            f"Shorten the text {gap.text.texts[0]!r:.60}."
        )
    return text.with_ids(dict(zip(masks, step.filled, strict=False))), masks[len(step.filled)]
