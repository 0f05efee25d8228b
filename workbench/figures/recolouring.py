"""The user's own colours, for series, colour scales and lines. matplotlib knows their names."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from bertology.model.errors import BertologyError
from bertology.workbench.figures.arrangement import leaves, series_names
from bertology.workbench.figures.descriptions import Bars, ColouredText, Curves, Description, Grid, Heatmap
from bertology.workbench.figures.renaming import listed

Colours = str | Sequence[Any] | Mapping[str, Any]

_STOPS = 33  # of a colour map; an odd number keeps the middle of a diverging one


def as_colours(option: str, colours: Any) -> Colours:
    """The name of a colour map, or else every colour as #rrggbb."""
    import matplotlib.colors

    if isinstance(colours, matplotlib.colors.Colormap):
        known = matplotlib.colormaps.get(colours.name) == colours
        return colours.name if known else tuple(map(_code, colours(np.linspace(0, 1, _STOPS))))
    if isinstance(colours, str) and colours in matplotlib.colormaps:
        return colours
    if isinstance(colours, Mapping):
        return {str(name): _code(colour) for name, colour in colours.items()}
    one = isinstance(colours, str) or not isinstance(colours, Iterable) or matplotlib.colors.is_color_like(colours)
    if not (codes := tuple(map(_code, [colours] if one else colours))):
        raise BertologyError(f"The list of {option} is empty.")
    return codes


def _code(colour: Any) -> str:
    from matplotlib.colors import is_color_like, to_hex, to_rgba

    if not is_color_like(colour) or to_rgba(colour)[3] < 1:
        raise BertologyError(
            f"{colour!r} is not an opaque colour that matplotlib knows, such as 'teal', '#d55e00' or (0.8, 0.4, 0). "
            "A colour map, such as 'viridis', is given alone."
        )
    return to_hex(colour)


def _sampled(name: str, count: int, *, apart: bool = False) -> tuple[str, ...]:
    """Colours along a map. Series, which are `apart`, take the first colours of a palette such as tab10."""
    import matplotlib.colors

    if apart and matplotlib.colors.is_color_like(name):  # "gray" and "pink" are colours as well as maps
        return (_code(name),)
    colours = matplotlib.colormaps[name]
    if apart and count <= colours.N <= 20:
        return tuple(map(_code, colours(np.arange(count))))
    return tuple(map(_code, colours(np.linspace(0.15, 0.85, count) if apart else np.linspace(0, 1, count))))


def recoloured(figure: Description, colours: Colours, names: Mapping[str, str]) -> Description:
    """Among mixed panels, a colour map is for the scales and a list for the series. A dict may use the new `names`."""
    panels = leaves(figure)
    charts = [panel for panel in panels if series_names(panel)]
    scaled = [panel for panel in panels if isinstance(panel, Heatmap | ColouredText)]
    changes: dict[Description, dict[str, Any]]
    if isinstance(colours, Mapping):
        changes = _by_name(charts, colours, names)
    elif scaled and (isinstance(colours, str) or not charts):
        ramp = _sampled(colours, _STOPS) if isinstance(colours, str) else tuple(colours)
        if len(ramp) == 1 and any(panel.signed for panel in scaled):
            raise BertologyError("One colour cannot show a sign. Give three, as in ['teal', 'white', 'red'], or a map.")
        changes = {panel: {"colours": ramp if len(ramp) > 1 else ("#ffffff", *ramp)} for panel in scaled}
    elif charts:
        changes = _in_order(charts, colours)
    else:
        pair = _sampled(colours, 2, apart=True) if isinstance(colours, str) else tuple(colours)
        if len(pair) > 2:
            raise BertologyError(f"Lines and arcs take a colour and perhaps a second for accents, not {len(pair)}.")
        changes = {panel: {"colours": pair} for panel in panels}

    def changed(part: Description) -> Description:
        if isinstance(part, Grid):
            return dataclasses.replace(part, panels=tuple(map(changed, part.panels)))
        return dataclasses.replace(part, **changes.get(part, {}))

    return changed(figure)


def _lone_bars(panel: Description) -> tuple[str, ...]:
    """Bars of a single group can be coloured one by one."""
    return panel.labels if isinstance(panel, Bars) and len(panel.groups) == 1 else ()


def _by_name(
    charts: list[Description], colours: Mapping[str, str], names: Mapping[str, str]
) -> dict[Description, dict[str, Any]]:
    known = [name for panel in charts for name in (*series_names(panel), *_lone_bars(panel))]
    chosen: dict[str, str] = {}
    for name, colour in colours.items():  # of an old name and its new one, the later counts
        olds = [name] if name in known else [old for old, new in names.items() if new == name]
        chosen |= dict.fromkeys(olds, colour)
    if unknown := [name for name in colours if name not in known and name not in map(names.get, known)]:
        if not charts:
            raise BertologyError("This figure has no series to colour by name. Give a list or a colour map's name.")
        raise BertologyError(f"There is no series {unknown[0]!r} to colour. The figure has: {listed(known)}.")

    def picked(keys: Sequence[str], before: Sequence[str]) -> tuple[str, ...]:
        found = tuple(chosen.get(key, old) for key, old in zip(keys, before or [""] * len(keys), strict=True))
        return found if any(found) else ()

    return {
        panel: {"colours": picked(series_names(panel), panel.colours)}
        | ({"label_colours": picked(_lone_bars(panel), panel.label_colours)} if isinstance(panel, Bars) else {})
        for panel in charts
    }


def _in_order(charts: list[Description], colours: str | Sequence[str]) -> dict[Description, dict[str, Any]]:
    """A list may leave out the baselines, which then stay grey."""
    every = list(dict.fromkeys(name for panel in charts for name in series_names(panel)))
    quiet = {one.name for panel in charts if isinstance(panel, Curves) for one in panel.series if one.baseline}
    main = [name for name in every if name not in quiet] or every
    bars = list(dict.fromkeys(label for panel in charts for label in _lone_bars(panel))) if len(every) == 1 else []
    if isinstance(colours, str):
        colours = _sampled(colours, len(bars or main), apart=True)
    for names in (every, main, bars):
        if len(names) == len(colours):
            return _by_name(charts, dict(zip(names, colours, strict=True)), {})
    wanted = f"one, or one for each of {listed(bars)}" if bars else f"{len(main)}, for: {listed(main)}"
    raise BertologyError(f"{len(colours)} colours were given, where the figure takes {wanted}.")
