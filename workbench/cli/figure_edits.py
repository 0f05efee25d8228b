"""The edits of `bertology figure`, from what was typed to fields of `Style`."""

import re
from typing import Any

from bertology.model.errors import BertologyError


def texts(titles: dict[str, str], names: list[str], maths: bool) -> dict[str, Any]:
    from bertology.workbench.figures import Maths

    if maths and not (titles or names):
        raise BertologyError("--maths is for the titles, names and note that are typed with it, and there are none.")
    text = Maths if maths else str
    renamed = {}
    for pair in names:
        # A new name may be a formula with = in it, so it is the old one that needs an escape.
        if not (match := re.fullmatch(r"(?s)(.+?)(?<!\\)=(.*)", pair)):
            raise BertologyError(rf"--name takes OLD=NEW, not {pair!r}. Write \= for an = in OLD.")
        renamed[match[1].replace(r"\=", "=")] = text(match[2])
    return {option: text(title) for option, title in titles.items()} | ({"names": renamed} if renamed else {})


def colours(typed: list[str]) -> dict[str, Any]:
    named = {name: colour for name, equals, colour in (item.rpartition("=") for item in typed) if equals}
    if named and not all("=" in item for item in typed):
        raise BertologyError("Give every --colour as NAME=COLOUR, or none of them.")
    listed = [colour.strip() for item in typed for colour in item.split(",")]
    return {"colours": named or (listed if len(listed) > 1 else listed[0])} if typed else {}


def limits(typed: dict[str, str]) -> dict[str, Any]:
    found = {}
    for option, text in typed.items():
        try:
            low, high = (float(end) if end.strip() else None for end in re.split("[:,]", text))
        except ValueError:
            raise BertologyError(f"--{option.replace('_', '-')} takes LOW:HIGH, such as 0:1, not {text!r}.") from None
        found[option] = low, high
    return found


def sizes(typed: dict[str, str]) -> dict[str, Any]:
    def size(text: str) -> float | str:
        try:
            return float(text)
        except ValueError:
            return text

    return {option: [size(part) for part in text.split(",")] for option, text in typed.items()}
