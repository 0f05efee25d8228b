"""A list of words that alone compete for each gap."""

import re
from collections.abc import Sequence
from contextlib import suppress

from bertology.model.errors import BertologyError, notify
from bertology.workbench.analyses.behaviour.gap_scores import Words
from bertology.workbench.core.loaded import LoadedModel
from bertology.workbench.core.targets.gaps import Gap, Pieces
from bertology.workbench.core.targets.words import text_before, word_pieces


def candidates_at(wb: LoadedModel, gaps: Sequence[Gap], words: Sequence[str], *, one_piece: bool) -> list[Words]:
    """The candidates as each gap has them. Words that the model reads alike are one, under the first spelling."""
    by_place: dict[str, Words] = {}
    distinct: dict[Words, Words] = {}  # in a script without spaces, every text is a place of its own
    unusable: dict[str, None] = {}
    places = list(map(_place, gaps))
    for place, gap in zip(places, gaps, strict=True):
        if place in by_place:
            continue
        found: dict[Pieces, str] = {}
        for word in words:
            pieces: Pieces = ()
            with suppress(BertologyError):  # it merges with the text before the gap
                pieces = word_pieces(wb.tokenizer, gap.text, gap.position, word)
            if len(pieces) == 1 or (pieces and not one_piece):
                found.setdefault(pieces, word)
            else:
                unusable[word] = None
        listed = Words(tuple(found), tuple(found.values()))
        by_place[place] = distinct.setdefault(listed, listed)
    if unusable:
        notify(
            f"{len(unusable)} of the {len({*words})} candidates were left out where they are not "
            f"{'one piece of' if one_piece else 'in'} the vocabulary, such as {next(iter(unusable))!r:.60}."
        )
    return [by_place[place] for place in places]


def _place(gap: Gap) -> str:
    """As much of the text before a gap as can bear on a word's pieces. No piece reaches back over a space."""
    before = text_before(gap.text, gap.position)
    return " " if re.search(r"\S \Z", before[-2:]) else before[max(0, before.rstrip().rfind(" ")) :]
