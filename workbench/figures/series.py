"""One look for each named series, in however many panels it appears."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle, zip_longest
from typing import TypeVar

from bertology.workbench.figures.arrangement import leaves, series_names
from bertology.workbench.figures.colours import Palette
from bertology.workbench.figures.descriptions import Bars, Curves, Description, Scatter

# On and off by turns, in line widths. Each repeats within a legend's sample, and there is one fewer than there are
# colours, so that the pairs do not come round together.
BASELINE_DASHES = ((5, 2.5), (1, 1.8), (6, 1.8, 1, 1.8), (2.5, 4), (11, 2), (4, 1.5, 1, 1.5, 1, 1.5))

_Choice = TypeVar("_Choice")
_Key = tuple[str, bool, int]  # the name, whether it is a baseline, and which of a panel's namesakes it is


@dataclass(frozen=True)
class Pen:
    colour: str
    number: int  # baselines are numbered apart

    def pick(self, choices: Sequence[_Choice]) -> _Choice:
        """Its marker, dashes or hatch."""
        return choices[self.number % len(choices)]


class Pens:
    """The pens of a whole figure: for its curves, its groups of bars and its groups of points."""

    def __init__(self, figure: Description, palette: Palette, taken: Iterable[str] = ()) -> None:
        """`taken` has the colours of what the user's axes hold already."""
        panels = [_keys(panel) for panel in leaves(figure)]
        keys = list(dict.fromkeys(key for panel in panels for key in panel))
        main, baselines = ([key for key in keys if key[1] == baseline] for baseline in (False, True))
        numbers = _numbers(main, panels, len(palette.categories))
        colours = palette.distinct(max(numbers.values(), default=0) + 1)
        # A colour that the user gave to one series is no longer another's.
        chosen = {colour for panel in leaves(figure) if series_names(panel) for colour in panel.colours} | {*taken}
        spare = [colour for colour in palette.categories if colour not in {*chosen, *colours}]
        colours = [spare.pop(0) if colour in chosen and spare else colour for colour in colours]
        self._pens = {key: Pen(colours[number], number) for key, number in numbers.items()}
        muted = zip(baselines, cycle(palette.baselines))
        self._pens |= {key: Pen(colour, number) for number, (key, colour) in enumerate(muted)}

    def of(self, panel: Curves | Bars | Scatter) -> list[Pen]:
        pens = [self._pens[key] for key in _keys(panel)]
        return [Pen(own or pen.colour, pen.number) for pen, own in zip_longest(pens, panel.colours)]


def _keys(panel: Description) -> list[_Key]:
    named = [
        (name, isinstance(panel, Curves) and panel.series[at].baseline) for at, name in enumerate(series_names(panel))
    ]
    return [(*one, named[:index].count(one)) for index, one in enumerate(named)]


def _numbers(keys: list[_Key], panels: list[list[_Key]], most: int) -> dict[_Key, int]:
    """Numbers under `most`, which repeat only when all are taken and never within a panel; else one for each key."""
    numbers: dict[_Key, int] = {}
    for key in keys:
        beside = {numbers.get(other) for panel in panels if key in panel for other in panel}
        if not (free := [number for number in range(most) if number not in beside]):
            return {key: number for number, key in enumerate(keys)}
        numbers[key] = min(free, key=Counter(numbers.values()).__getitem__)
    return numbers
