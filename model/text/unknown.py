"""How much of an input the vocabulary lacks. A model reads all such words alike, whatever they were."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from bertology.model.errors import notify
from bertology.model.text.alignment import Alignment

NOTABLE_SHARE = 0.1


@dataclass
class _Tally:
    unknown: int = 0
    pieces: int = 0
    example: str = ""


_tallies: ContextVar[defaultdict[Hashable, _Tally] | None] = ContextVar("tallies", default=None)


def note_unknown_share(
    unknown: int, pieces: int, what: str = "the input", *, example: str = "", above: float = NOTABLE_SHARE
) -> None:
    """A notice if the share is over `above`. One odd piece in a short text gets none, unless it is half of the text."""
    if unknown > above * pieces and (unknown > 1 or pieces <= 2):
        share = f"{100 * unknown / pieces:.1f}".removesuffix(".0")
        such = f", such as {example[:30]!r}" * bool(example)
        notify(
            f"{share}% of the pieces of {what} are unknown to the vocabulary{such}. "
            "The model reads each as [UNK] and cannot tell them apart."
        )


def count_unknown(tokenizer: Hashable, text: Alignment, unk_id: int) -> None:
    """For the tokenizer, which calls it with every text that it reads."""
    if (tallies := _tallies.get()) is not None:
        tally = tallies[tokenizer]
        tally.pieces += text.special.count(False)
        if unk_id in text.ids:
            tally.unknown += text.ids.count(unk_id)
            tally.example = tally.example or text.tokens[text.ids.index(unk_id)]


@contextmanager
def watching_unknown(what: str | None = "the input") -> Iterator[None]:
    """At its end, the share among the texts tokenised in the block, for each vocabulary that read them.

    A block inside another keeps its texts to itself: a small test set is then not lost in a large training set, and
    with None, texts that are no input, or were counted before, are left out.
    """
    tallies = defaultdict[Hashable, _Tally](_Tally)
    token = _tallies.set(tallies if what else None)
    try:
        yield
    finally:
        _tallies.reset(token)
    for tally in tallies.values():
        note_unknown_share(tally.unknown, tally.pieces, str(what), example=tally.example)
