"""The order in which a sentence's words stand on a line, where some of them are read from right to left.

This is Unicode's bidirectional algorithm (UAX #9) with a word or piece in place of a character. It departs from it in
three ways: the sentence runs the way most of its words do, not the way its first does; special tokens have no
direction, though they are spelled in Latin letters; and each text of a pair has a direction of its own.
"""

import dataclasses
import itertools
import re
import unicodedata
from collections.abc import Sequence

from bertology.workbench.figures.descriptions import Arc, Arcs
from bertology.workbench.figures.text import LATER_PIECE, first_direction

_Level = tuple[int, int | None]  # a depth, with the word's position or None for a space

_SPECIAL = re.compile(r"\[[A-Z]+\]|</?[a-z]+>")
_SEPARATORS = ("[SEP]", "</s>")
_RIGHT_TO_LEFT_MARK = "\u200f"


@dataclasses.dataclass(frozen=True)
class WordOrder:
    labels: tuple[str, ...]  # the words, marked where they would not otherwise be set from right to left
    places: tuple[int, ...]  # of each word, counted from the left
    from_right: bool  # the side on which lines begin


def reading(words: Sequence[str]) -> WordOrder:
    words = [str(word) for word in words]
    kinds = [_kind(word) for word in words]
    if "R" not in kinds:
        return WordOrder(tuple(words), tuple(range(len(words))), False)
    outer = int(_main_direction(words, kinds) == "R")
    levels: list[_Level] = []
    for _, group in itertools.groupby(range(len(words)), lambda index: words[index] in _SEPARATORS):
        text = list(group)
        own = _main_direction([words[index] for index in text], [kinds[index] for index in text]) or "LR"[outer]
        levels += _levels(text, words, kinds, outer + (own != "LR"[outer]))
    # A lone bracket is mirrored, and "##" stands on the right, only in a label that is known to run from the right.
    marked = {index for level, index in levels if index is not None and level % 2 and not first_direction(words[index])}
    for least in range(max(level for level, _ in levels), 0, -1):
        levels = _turn(levels, least)
    places = {index: place for place, index in enumerate(index for _, index in levels if index is not None)}
    return WordOrder(
        tuple(
            _RIGHT_TO_LEFT_MARK * (index in marked and bool(word.strip())) + word for index, word in enumerate(words)
        ),
        tuple(places[index] for index in range(len(words))),
        bool(outer),
    )


def as_read(arcs: Arcs) -> Arcs:
    """The same arcs, with the words listed as they stand from the left."""
    read = reading(arcs.words)

    def moved(side: Sequence[Arc]) -> tuple[Arc, ...]:
        return tuple(dataclasses.replace(arc, start=read.places[arc.start], end=read.places[arc.end]) for arc in side)

    words = tuple(label for _, label in sorted(zip(read.places, read.labels, strict=True)))
    return dataclasses.replace(arcs, words=words, above=moved(arcs.above), below=moved(arcs.below))


def flow(
    widths: Sequence[float], places: Sequence[int], from_right: bool, room: float, gap: float
) -> list[tuple[float, int]]:
    """The left edge and the line of each box. Lines are filled in the order of reading, then set by `places`."""
    lines: list[list[int]] = [[]]
    used = 0.0
    for index, width in enumerate(widths):
        if lines[-1] and used + width > room:
            lines.append([])
            used = 0.0
        lines[-1].append(index)
        used += width + gap
    found = {}
    for number, line in enumerate(lines):
        left = room + gap - sum(widths[index] + gap for index in line) if from_right else 0.0
        for index in sorted(line, key=places.__getitem__):
            found[index] = left, number
            left += widths[index] + gap
    return [found[index] for index in range(len(widths))]


def _kind(word: str) -> str:
    """L or R, N for a number, and "" for what has no direction. In `word/TAG`, the word decides."""
    word = word[:1] + word[1:].partition("/")[0] if not _SPECIAL.fullmatch(word) else ""
    return first_direction(word) or "N" * any(map(str.isdecimal, word))


def _main_direction(words: Sequence[str], kinds: Sequence[str]) -> str:
    """That of most whole words; in a tie, the first."""
    strong = [kind for word, kind in zip(words, kinds, strict=True) if kind in ("L", "R") and word[:2] != LATER_PIECE]
    strong = strong or [kind for kind in kinds if kind in ("L", "R")]
    return max(dict.fromkeys(strong), key=strong.count, default="")


def _levels(text: list[int], words: list[str], kinds: list[str], level: int) -> list[_Level]:
    """How deep each word and space of one text lies in runs of the other direction. Odd runs from the right."""
    own = "LR"[level % 2]
    items: list[tuple[str, int | None]] = []
    strong = own
    for index in text:
        kind = "N" if _inside_number(words, kinds, index) else kinds[index]
        if words[index].startswith(LATER_PIECE) and items:
            kind = kind or items[-1][0]
        elif not (_inside_number(words, kinds, index) or _inside_number(words, kinds, index - 1)):
            items.append(("", None))
        strong = kind if kind in ("L", "R") else strong
        items.append(("L" if kind == "N" and strong == "L" else kind, index))  # as in "Windows 10"
    sides = [kind.replace("N", "R") for kind, _ in items]
    found: list[_Level] = []
    opened: list[str] = []
    for at, (kind, position) in enumerate(items):
        if not kind:
            before, after = (next(filter(None, near), own) for near in (sides[:at][::-1], sides[at:]))
            kind = before if before == after else own
            bracket = "" if position is None or len(words[position]) != 1 else unicodedata.category(words[position])
            if bracket == "Ps":
                opened.append(kind)
            elif bracket == "Pe" and opened and opened.pop() == before:  # it closes in the run where it opened
                kind, found[-1] = before, (level + (before != own), found[-1][1])
        found.append((level + (2 - level % 2 if kind == "N" else kind != own), position))
    return [*found, (level, None)]


def _turn(levels: list[_Level], least: int) -> list[_Level]:
    """Reverse each run that is at least this deep."""
    runs = itertools.groupby(levels, lambda item: item[0] >= least)
    return [item for deep, run in runs for item in list(run)[:: -1 if deep else 1]]


def _inside_number(words: list[str], kinds: list[str], index: int) -> bool:
    """Whether this is the sign in 3.5, 12:30 or 1,000, which tokenizers cut out as a word of its own."""
    if not (0 < index < len(words) - 1 and kinds[index - 1] == kinds[index + 1] == "N"):
        return False
    later = itertools.takewhile(lambda word: word.startswith(LATER_PIECE), words[index + 2 :])
    digits = sum(map(str.isdecimal, words[index + 1] + "".join(later)))
    return words[index] in (".", ":", "/", "\u066b", "\u066c") or (words[index] == "," and digits == 3)
