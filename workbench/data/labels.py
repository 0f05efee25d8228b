"""Labels as classes or as numbers, refusing what could be read in two ways."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

from bertology.model.errors import BertologyError
from bertology.workbench.data.text import shorten

Located = tuple[str, str]  # text, source

_NUMBER = re.compile(r"[-+−]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9][0-9]{0,2},[0-9]{3}")


def check_spelling(labels: Iterable[Located], what: str = "labels") -> None:
    """Refuse `pos` beside `Pos`, or `1` beside `1.0`: one class spelt twice would be scored as two."""
    first: dict[str, Located] = {}
    for label, source in labels:
        whole = re.fullmatch(r"(-?[0-9]+)[.,]0+", label)
        plain = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")
        other, where = first.setdefault(whole[1] if whole else plain, (label, source))
        if other != label:
            how = "case" if other.casefold() == label.casefold() else "spelling"
            raise BertologyError(
                f"{source}: the {what} {label!r} and {other!r} ({where}) differ only in {how}. Spell them alike."
            )


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def whole_number(text: str) -> int | None:
    """Also as a spreadsheet may have rewritten it: `26.0` or `2.6E+01`."""
    number = float(text.replace(",", ".").replace("−", "-")) if is_number(text) else math.nan
    return int(number) if number.is_integer() and not _MAYBE_THOUSANDS.fullmatch(text) else None


def has_fraction(text: str) -> bool:
    return is_number(text) and whole_number(text) is None


def parse_numbers(cells: Sequence[Located]) -> list[float]:
    """A column of numbers, with a decimal point or a decimal comma throughout."""
    numbers = []
    for text, source in cells:
        number = float(text.replace(",", ".").replace("−", "-")) if is_number(text) else math.nan
        if not math.isfinite(number):
            raise BertologyError(
                f"{source}: {shorten(text)} is not a number. Write it without units or thousands separators, "
                "or read the labels as classes."
            )
        numbers.append(number)
    commas = [cell for cell in cells if "," in cell[0]]
    points = [cell for cell in cells if "." in cell[0]]
    if commas and points:
        raise BertologyError(
            f"{commas[0][1]}: {commas[0][0]!r} has a comma and {points[0][0]!r} ({points[0][1]}) has a point. "
            "Use one decimal mark and no thousands separators."
        )
    if commas and all(_MAYBE_THOUSANDS.fullmatch(text) for text, _ in commas):
        text, source = commas[0]
        raise BertologyError(
            f"{source}: {text!r} could be {text.replace(',', '.')} or {text.replace(',', '')}. Write one of those."
        )
    return numbers
