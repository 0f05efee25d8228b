"""One look for each named series, in however many panels it appears."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from bertology.workbench.figures.arrangement import group_names
from bertology.workbench.figures.colours import Palette
from bertology.workbench.figures.descriptions import Bars, Curves, Description, Grid, Scatter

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

    def __init__(self, figure: Description, palette: Palette) -> None:
        panels = [_keys(panel) for panel in _leaves(figure)]
        keys = list(dict.fromkeys(key for panel in panels for key in panel))
        main, baselines = ([key for key in keys if key[1] == baseline] for baseline in (False, True))
        numbers = _numbers(main, panels, len(palette.categories))
        colours = palette.distinct(max(numbers.values(), default=0) + 1)
        self._pens = {key: Pen(colours[number], number) for key, number in numbers.items()}
        self._pens |= {key: Pen(palette.quiet, number) for number, key in enumerate(baselines)}

    def of(self, panel: Curves | Bars | Scatter) -> list[Pen]:
        return [self._pens[key] for key in _keys(panel)]


def _leaves(figure: Description) -> Iterator[Description]:
    if isinstance(figure, Grid):
        for panel in figure.panels:
            yield from _leaves(panel)
    else:
        yield figure


def _keys(panel: Description) -> list[_Key]:
    match panel:
        case Curves():
            named = [(series.name, series.baseline) for series in panel.series]
        case Bars():
            named = [(name, False) for name in panel.groups]
        case Scatter():
            named = [(name, False) for name in group_names(panel) or [""]]
        case _:
            named = []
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
