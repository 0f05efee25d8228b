"""A function's parameters as its annotations describe them, and the check of what is passed for each."""

import inspect
import math
import os
import random
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import numpy as np
import pandas as pd
import torch

from bertology.model.errors import BertologyError, check_choice, check_count, notify
from bertology.model.hooks import describe_hooks
from bertology.workbench.core.loaded import LoadedModel
from bertology.workbench.core.options import DataOption, Option
from bertology.workbench.data.sources import looks_like_file

Control = Literal["switch", "whole", "number", "text", "choice", "mapping", "data", "model", "hooks"]

_CONTROLS: dict[Any, Control] = {
    bool: "switch",
    int: "whole",
    float: "number",
    Mapping: "mapping",
    LoadedModel: "model",
}
_NOUNS = {
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    str: "a string",
    Literal: "a string",
    Mapping: "a dict",
    os.PathLike: "a path",
}


@dataclass(frozen=True)
class Parameter:
    name: str
    annotation: Any  # without the `Option`
    option: Option
    default: Any  # None if it is required
    required: bool
    positional: bool  # on the command line

    @classmethod
    def of(cls, parameter: inspect.Parameter) -> "Parameter":
        annotation, option = Any if parameter.annotation is parameter.empty else parameter.annotation, Option("")
        if get_origin(annotation) is Annotated:
            annotation, option = get_args(annotation)
        elif parameter.name == "hooks":
            option = Option("Heads to switch off first, such as 8-11,7-6.", flag="--ablate")
        first = _members(annotation)[0]
        if get_origin(first) is Literal:
            option = replace(option, choices=get_args(first))
        elif get_origin(first) is list and not option.typed_as:
            option = replace(option, typed_as=first)
        has_default = parameter.default is not parameter.empty
        required = not has_default and not (option.positional and NoneType in _members(annotation))
        positional = option.positional or (required and parameter.kind != parameter.KEYWORD_ONLY and not option.flag)
        return cls(parameter.name, annotation, option, parameter.default if has_default else None, required, positional)

    @property
    def control(self) -> Control:
        """How a person gives it, in a form or on the command line."""
        if isinstance(self.option, DataOption):
            return "data"
        if self.name.endswith("hooks"):
            return "hooks"
        first = _members(self.option.typed_as or self.annotation)[0]
        first = get_args(first)[0] if get_origin(first) is list else get_origin(first) or first
        return "choice" if self.option.choices else _CONTROLS.get(first, "text")

    @property
    def many(self) -> bool:
        """Whether a person may give several."""
        return self.control in ("data", "mapping") or get_origin(self.option.typed_as) is list

    def checked(self, value: Any) -> Any:
        """The value as the function gets it. Data is checked as it is read."""
        option = self.option
        if self.control == "hooks":
            describe_hooks(value)
        if self.control in ("hooks", "data"):
            return value
        value = self._as_meant(value)
        if option.least is not None and value is not None:
            check_count(self.name, value, option.least)
        if not _conforms(value, self.annotation):
            raise BertologyError(f"{self.name} must be {_described(self.annotation)}, not {_shown(value)}.")
        if option.choices and isinstance(value, str):
            check_choice(option.noun or self.name, value, option.choices)
        if option.is_text and isinstance(value, str) and " " not in value and looks_like_file(value):
            notify(f"{value!r} was read as the text itself, not as the name of a file.")
        return value

    def _as_meant(self, value: Any) -> Any:
        """Sweeps give arrays and their scalars, files give 1e4 for a count, and None is a seed left to chance."""
        if isinstance(value, np.generic | np.ndarray | pd.Series | torch.Tensor):
            value = value.tolist()
        if isinstance(value, Iterator | torch.device):
            return list(value) if isinstance(value, Iterator) else str(value)
        if self.control == "whole" and isinstance(value, float) and (value.is_integer() or value == math.inf):
            return int(min(value, sys.maxsize))
        if value is None and self.name == "seed":
            return random.SystemRandom().randrange(2**31)
        return False if value is None and self.annotation is bool else value


def _members(annotation: Any) -> Sequence[Any]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]


def _conforms(value: Any, annotation: Any) -> bool:
    """As a type checker would judge, but any collection passes for a sequence, and 0 and 1 for a switch."""
    kind, inner = get_origin(annotation) or annotation, get_args(annotation)
    if kind in (Union, UnionType):
        return any(_conforms(value, member) for member in inner)
    if kind is bool:
        return isinstance(value, int) and value in (0, 1)
    if kind in (int, float):
        return isinstance(value, Integral if kind is int else Real) and not isinstance(value, bool)
    if kind is Literal:
        return isinstance(value, str)  # which one is checked as a choice
    if kind is tuple:
        return isinstance(value, tuple | list)
    if kind in (Iterable, Sequence, list):
        if isinstance(value, str | bytes | pd.DataFrame) or not isinstance(value, Iterable):
            return False
        return all(_conforms(item, inner[0]) for item in value)
    return kind is Any or not isinstance(kind, type) or isinstance(value, kind)


def _described(annotation: Any) -> str:
    names = []
    for member in _members(annotation):
        kind = get_origin(member) or member
        if kind in (Iterable, Sequence, list):
            names.append(f"a list with {_described(get_args(member)[0])} in each place")
        elif kind is not NoneType:
            names.append(_NOUNS.get(kind) or f"a {getattr(kind, '__name__', kind)}")
    return " or ".join(dict.fromkeys(names)).replace("LoadedModel", "Workbench")


def _shown(value: Any) -> str:
    return f"a {type(value).__name__}" if isinstance(value, pd.DataFrame | pd.Series) else f"{value!r:.60}"
