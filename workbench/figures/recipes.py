"""A figure's numbers and a small recipe, from which it is drawn again without the model."""

import dataclasses
import json
import zlib
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bertology.model.errors import BertologyError
from bertology.model.storage import PathLike, check_format_version, expand_home, write_text
from bertology.workbench.codec import decode, encode
from bertology.workbench.figures import descriptions
from bertology.workbench.figures.checks import check
from bertology.workbench.figures.descriptions import Description
from bertology.workbench.figures.maths import Maths
from bertology.workbench.figures.style import Style

FORMAT_VERSION = 1

_RECIPE = "bertology-figure-recipe"
_NUMBERS = "bertology-figure-numbers"


def write_recipe(description: Description, figure: Path, style: Style, provenance: Mapping[str, Any] | None) -> None:
    numbers = figure.with_suffix(".numbers.json")
    document = {"format": _NUMBERS, "format_version": FORMAT_VERSION, "figure": encode(description)}
    write_text(numbers, json.dumps(document, allow_nan=False) + "\n")
    recipe = {
        "format": _RECIPE,
        "format_version": FORMAT_VERSION,
        "file": figure.name,
        "numbers": numbers.name,
        "style": {name: encode(value) for name, value in vars(style).items() if value is not None},
        "drawn_with": {name: version(name) for name in ("bertology", "matplotlib", "plotly")},
        "provenance": encode(provenance or {}),
    }
    write_text(figure.with_suffix(".recipe.json"), json.dumps(recipe, indent=1) + "\n")


def read_recipe(path: PathLike) -> tuple[Description, Style, Path]:
    """What a recipe shows, its style, and the file that it was written for."""
    path = expand_home(path)
    try:
        recipe = _read(path, _RECIPE, "a figure recipe (NAME.recipe.json)")
        # Only the names count, so a recipe from elsewhere reads and writes nothing outside its own folder.
        numbers, figure = (path.with_name(Path(recipe[key]).name) for key in ("numbers", "file"))
        description = decode(_read(numbers, _NUMBERS, "the numbers of a figure")["figure"], _find_type)
        check(description)
        return description, Style(**decode(recipe["style"], _find_type)), figure
    except BertologyError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, zlib.error) as error:
        raise BertologyError(f"{path} or its numbers file is damaged: {error!r}") from error


def _read(path: Path, format: str, what: str) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise BertologyError(f"Cannot read {path}: {error.strerror or error}.") from error
    except ValueError as error:
        raise BertologyError(f"{path} is not {what}: {error}") from error
    if not isinstance(document, dict) or document.get("format") != format:
        raise BertologyError(f"{path} is not {what}.")
    check_format_version(document.get("format_version"), FORMAT_VERSION, path)
    return document


def _find_type(name: str) -> type:
    found = Maths if name == "Maths" else getattr(descriptions, name, None)
    if not (isinstance(found, type) and dataclasses.is_dataclass(found)):
        raise BertologyError(f"This release does not know figures of type {name!r}. Upgrade bertology.")
    return found
