"""How a figure is set on the page, apart from what it shows."""

import dataclasses
import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Literal, Self

from bertology.model.errors import BertologyError, check_choice
from bertology.workbench.figures.descriptions import Description

PAGE_WIDTHS: Mapping[str, str] = MappingProxyType(
    {"acl-column": "7.7cm", "acl-text": "16cm", "neurips": "5.5in", "icml-column": "3.25in", "icml-text": "6.75in"}
)

_POINTS_PER_UNIT = {"pt": 1.0, "in": 72.0, "cm": 72 / 2.54, "mm": 72 / 25.4}


def points(length: str, what: str = "width") -> float:
    """A page name or a length with its unit, in PDF points (1/72 inch)."""
    text = str(length).strip().lower()
    if what == "width":
        text = PAGE_WIDTHS.get(text, text)
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *(pt|in|cm|mm)", text)
    if not match:
        names = f"one of {', '.join(PAGE_WIDTHS)}, or " if what == "width" else ""
        raise BertologyError(f"The {what} {length!r} must be {names}a length such as 8cm, 80mm, 3.2in or 230pt.")
    value = float(match[1]) * _POINTS_PER_UNIT[match[2]]
    if not 72 <= value <= 7200:
        raise BertologyError(f"The {what} {length!r} must lie between 1in and 100in.")
    return value


@dataclasses.dataclass(frozen=True, kw_only=True)
class Style:
    """The page settings of an exported figure.

    `width` is a name in `PAGE_WIDTHS` or a length such as "8cm". Left out, it is acl-column where the labels fit and
    acl-text otherwise. `height` follows from the content unless it is given. Tick labels and notes are one point
    smaller than `font_size`. `title` and `note` replace the figure's own, and "" removes them.
    """

    width: str | None = None
    height: str | None = None
    font: Literal["serif", "sans"] = "serif"
    font_size: float = 8.0
    dpi: int = 300
    title: str | None = None
    note: str | None = None

    def __post_init__(self) -> None:
        if self.width is not None:
            points(self.width)
        if self.height is not None:
            points(self.height, "height")
        check_choice("font", self.font, ("serif", "sans"))
        for name, value, low, high in (("font size", self.font_size, 4, 48), ("dpi", self.dpi, 30, 2400)):
            if not isinstance(value, int | float) or not low <= value <= high:
                raise BertologyError(f"The {name} must be a number from {low} to {high}, not {value!r}.")

    @classmethod
    def split(cls, options: Mapping[str, Any]) -> tuple[Self, dict[str, Any]]:
        """The style among mixed keyword options, and the options that remain. None stands for the default."""
        names = {field.name for field in dataclasses.fields(cls)}
        style = cls(**{name: value for name, value in options.items() if name in names and value is not None})
        return style, {name: value for name, value in options.items() if name not in names}

    def applied_to(self, description: Description) -> Description:
        """The description with this style's title and note, where it has them."""
        return dataclasses.replace(
            description,
            title=description.title if self.title is None else self.title,
            note=description.note if self.note is None else self.note,
        )
