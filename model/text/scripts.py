"""What differs between writing systems: marks that are letters, and words with no spaces between them."""

import unicodedata
from collections.abc import Iterable, Mapping

# The first word of a character's name in Unicode
_UNSPACED = ("CJK", "IDEOGRAPHIC", "FULLWIDTH", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
_ACCENTED = ("LATIN", "GREEK", "COMBINING", "VARIATION")
_VIETNAMESE = frozenset("ƠơƯư") | {chr(point) for point in range(0x1EA0, 0x1EFA)}
_NOTABLE = 0.001  # of the characters. English that quotes a few names in other scripts stays far below it.


def is_letter_mark(character: str) -> bool:
    """Whether stripping accents would lose a letter here: a vowel of Hindi or Thai, が, й, or a Vietnamese tone."""
    if not any(unicodedata.category(part) == "Mn" for part in unicodedata.normalize("NFD", character)):
        return False
    return character in _VIETNAMESE or not unicodedata.name(character, "").startswith(_ACCENTED)


def marks_are_letters(counts: Mapping[str, int]) -> bool:
    """Whether a text with these counts of characters needs its marks."""
    marks = sum(count for character, count in counts.items() if is_letter_mark(character))
    return marks > _NOTABLE * sum(counts.values())


def is_in_word(character: str) -> bool:
    """A letter, a digit or a mark. False for an empty string."""
    return bool(character) and unicodedata.category(character)[0] in "LNM"


def space_between(before: str, after: str) -> str:
    """What parts two words: a space, or nothing where either is in a script such as Chinese or Thai."""
    edges = before[-1:] + after[:1]
    return " " * (len(edges) == 2 and not any(unicodedata.name(edge, "").startswith(_UNSPACED) for edge in edges))


def continues(label: str) -> bool:
    """Whether a piece's label is that of a word's later piece. "###" is one, and "##" is not."""
    return label.startswith("##") and len(label) > 2


def join_pieces(labels: Iterable[str]) -> str:
    """Pieces' labels as running text. The first keeps its "##", since its word began before it."""
    text = ""
    for label in labels:
        text += label[2:] if text and continues(label) else space_between(text, label) + label
    return text
