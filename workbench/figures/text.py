"""Users' text and numbers, made fit to print."""

import unicodedata
from collections.abc import Iterable

_UNPRINTABLE = ("Cc", "Cs", "Zl", "Zp")


def visible(text: object) -> str:
    """The text as typed, with escapes for control characters and for a label that would otherwise show nothing."""
    text = str(text)
    if text.isascii() and text.isprintable():
        return text
    blank = all(unicodedata.category(character) in ("Cf", "Zs") for character in text)
    return "".join(
        character.encode("unicode_escape").decode()
        if blank or unicodedata.category(character) in _UNPRINTABLE or character in "\ufffe\uffff"
        else character
        for character in text
    )


def name_characters(characters: Iterable[str]) -> str:
    ordered = sorted(set(characters))
    named = ", ".join(f"{character} (U+{ord(character):04X})" for character in ordered[:40])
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
