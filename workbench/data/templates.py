"""Texts made from the cells of a row: `{column}` stands for a cell, and LAMA's [X] and [Y] for subject and mask.

It is not `str.format`: all that stands between two braces is a column's name, and a cell is never read as a template.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from bertology.model.errors import BertologyError
from bertology.workbench.data.text import compose

SUBJECT = "[X]"
BRACES = "In a template, {NAME} is a column, with no format or attribute, and {{ and }} are braces."

_MARKS = re.compile(r"(\{\{|\}\}|\{[^{}]*\}|[{}]|\[X\]|\[Y\])")
_WRITTEN = {"{{": "{", "}}": "}", "[Y]": "[MASK]"}


class Slot(NamedTuple):
    """The characters of a text that came from one column."""

    name: str
    start: int
    end: int


@dataclass(frozen=True)
class Template:
    written: str
    names: tuple[str, ...]
    between: tuple[str, ...]  # one more than the names

    @classmethod
    def of(cls, written: str) -> "Template":
        if not written.strip():
            raise BertologyError("A template is empty.")
        names, between = [], [""]
        for at, part in enumerate(_MARKS.split(compose(written).strip())):
            if at % 2 == 0 or part in _WRITTEN:
                between[-1] += _WRITTEN.get(part, part)
            elif name := part if part == SUBJECT else part[1:-1].strip():
                names.append(name)
                between.append("")
            else:
                raise BertologyError(f"In the template {written!r:.80}, {part!r} names no column. {BRACES}")
        return cls(written, tuple(names), tuple(between))

    def fill(self, cell: Callable[[str], str]) -> tuple[str, tuple[Slot, ...]]:
        """An empty cell takes one space with it, since RoBERTa reads a second space as a piece."""
        text, slots = self.between[0], []
        for name, after in zip(self.names, self.between[1:], strict=True):
            if not (value := cell(name)):
                if text.endswith(" ") and re.match(r"[ .,;:!?]", after):
                    text = text[:-1]
                elif not text:
                    after = after.lstrip()
            slots.append(Slot(name, len(text), len(text) + len(value)))
            text += value + after
        return text.rstrip(), tuple(slots)
