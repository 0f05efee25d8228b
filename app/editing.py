"""Whether a new text is the old one edited, and where its words have gone."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from bertology.model import Alignment
from bertology.model.text.tokenizer import MASK


def is_edit(old: str, new: str) -> bool:
    """Most words have stayed, and each [MASK] has kept its place or a word beside it."""
    before, after = (re.findall(rf"{re.escape(MASK)}|\w+", text) for text in (old, new))
    runs = SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    in_place = len(before) == len(after)
    masks = sum(before[a : a + size].count(MASK) for a, b, size in runs if size > 1 or (in_place and a == b))
    most = 2 * sum(size for _, _, size in runs) > min(len(before), len(after))
    return old == new or (most and before.count(MASK) == after.count(MASK) == masks)


def moved(position: int, before: Alignment, after: Alignment) -> int | None:
    """The first token of the word that stands where that of `position` stood."""
    word = _counterpart(before.word_of[position], before.words, after.words) if position < len(before) else None
    return None if word is None else after.word_spans[word][0]


def _counterpart(word: int, before: Sequence[str], after: Sequence[str]) -> int | None:
    for _, start, end, first, last in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if start <= word < end and end - start == last - first:  # kept, or replaced word for word
            return first + word - start
    return None
