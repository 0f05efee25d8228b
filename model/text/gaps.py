"""A [MASK] in the text of a left-to-right model, which has no such token. Its word is predicted one token earlier."""

from collections.abc import Iterable

from bertology.model.errors import notify
from bertology.model.text.alignment import Alignment

GAP_ID = -1


def reader_of(text: Alignment, position: int) -> int:
    """The token at which the word at this position is predicted."""
    return position - (text.ids[position] == GAP_ID)


def note_edited_gap(text: Alignment, positions: Iterable[int]) -> None:
    for at in positions:
        if text.ids[at] == GAP_ID:
            notify(f"Token {at} is a gap, whose word is predicted at token {at - 1}. No change at {at} can reach that.")


def note_read_gap(texts: Iterable[Alignment], stand_in: str) -> None:
    """Where the values at a gap, or after it, are shown."""
    if any(GAP_ID in text.ids for text in texts):
        notify(f"This model has no [MASK] token, and reads {stand_in} in its place.")
