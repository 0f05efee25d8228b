"""Lengths, and how the columns and rows of a grid share the room."""

import math
import numbers
import re
from collections.abc import Sequence

from bertology.model.errors import BertologyError

Size = float | str  # a share of the room, or a length such as "4cm"

_POINTS_PER_UNIT = {"pt": 1.0, "in": 72.0, "cm": 72 / 2.54, "mm": 72 / 25.4}


def length(size: object) -> float | None:
    """In PDF points (1/72 inch), if this is a number with its unit."""
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *(pt|in|cm|mm)", str(size).strip().lower())
    return float(match[1]) * _POINTS_PER_UNIT[match[2]] if match else None


def check_sizes(name: str, sizes: Sequence[object]) -> None:
    for size in sizes:
        if not 0 < (float(size) if isinstance(size, numbers.Real) else length(size) or 0) < math.inf:
            raise BertologyError(f"Each of the {name} must be a number above 0 or a length such as 4cm, not {size!r}.")


def divide(sizes: Sequence[Size], room: float) -> list[float]:
    """Each length in points. The plain numbers share what is left of `room`."""
    left = room - sum(length(size) or 0.0 for size in sizes)
    shares = sum(float(size) for size in sizes if not length(size))
    return [length(size) or left * float(size) / shares for size in sizes]
