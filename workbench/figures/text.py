"""Users' text and numbers, made fit to print."""

import re
import unicodedata
from collections.abc import Iterable

from bertology.workbench.figures.maths import FENCED, has_formula

LATER_PIECE = "##"

_UNPRINTABLE = ("Cc", "Cs", "Zl", "Zp")
_STRONG = ("L", "R", "AL")
_DOTTED_CIRCLE = "\u25cc"
_ARABIC_LETTER_MARK = "\u061c"
_AM = "\u0e33\u0eb3"  # Thai and Lao vowels that count as letters, but begin with a mark


def visible(text: object) -> str:
    """The text as typed, with escapes for control characters and for a label that would otherwise show nothing.

    A mark that has lost its letter, as at the start of a piece, is set on a dotted circle, as dictionaries do.
    """
    text = str(text)
    if text.isascii() and text.isprintable():
        return text
    body = text.removeprefix(LATER_PIECE)
    blank = all(is_unseen(character) or unicodedata.category(character) == "Zs" for character in body)
    shown, bare = [text[: len(text) - len(body)]], True
    for character in body:
        category = unicodedata.category(character)
        if blank or category in _UNPRINTABLE or character in "\ufffe\uffff":
            shown.append(character.encode("unicode_escape").decode())
        elif bare and _is_mark(character) and category != "Me":
            # Unless the circle is known to be read from the right, a Hebrew or Arabic mark lands beside it.
            shown.append(_ARABIC_LETTER_MARK * ("\u0590" <= character <= "\u08ff") + _DOTTED_CIRCLE + character)
        else:
            shown.append(character)
        bare = bare if is_unseen(character) else category[0] in "PZ" or category == "Cc" or character == "▁"
    return "".join(shown)


def is_unseen(character: str) -> bool:
    """Joiners, marks of direction and variation selectors have nothing to show."""
    return unicodedata.category(character) == "Cf" or "\ufe00" <= character <= "\ufe0f"


def _is_mark(character: str) -> bool:
    return (unicodedata.category(character)[0] == "M" or character in _AM) and not is_unseen(character)


def clusters(text: str) -> list[str]:
    """Each character with the marks and joiners after it. They are set in one font, and never parted.

    Nor is a formula.
    """
    found: list[str] = []
    for character in (m[0] for m in re.finditer(f"(?s){FENCED.pattern}|.", text)) if has_formula(text) else text:
        if found and len(character) == 1 and (_is_mark(character) or is_unseen(character)):
            found[-1] += character
        else:
            found.append(character)
    return found


def first_direction(text: str) -> str:
    """L or R, by the first character that has a direction; "" if none has."""
    return next((kind[0].replace("A", "R") for kind in map(unicodedata.bidirectional, text) if kind in _STRONG), "")


def isolated(text: str) -> str:
    """For a browser, which would else put a right-to-left word's "##" on the wrong side and swap it with neighbours."""
    return f"\u2067{text}\u2069" if first_direction(text) == "R" else text


def name_characters(characters: Iterable[str]) -> str:
    ordered = sorted(set(characters))
    named = ", ".join(f"{one} ({' '.join(f'U+{ord(character):04X}' for character in one)})" for one in ordered[:40])
    return named + (f" and {len(ordered) - 40} more" if len(ordered) > 40 else "")


def cell_format(values: Iterable[float]) -> str:
    """One format for the numbers printed in a map's cells: counts whole, the rest to about two digits."""
    numbers = [abs(float(value)) for value in values]
    largest = max(numbers, default=0.0)
    if largest >= 100 or all(number.is_integer() for number in numbers):
        return ".0f"
    return ".1f" if largest >= 10 else ".2f" if largest >= 0.1 else ".3f" if largest >= 0.01 else ".0e"


def number(value: float, format: str) -> str:
    return f"{value:z{format}}".replace("-", "−")


def letter(index: int) -> str:
    """a, b, ..., z, aa, ab, ..."""
    return (letter(index // 26 - 1) if index >= 26 else "") + chr(ord("a") + index % 26)
