"""A call into the workbench, written down once: it can be run (and cached), shown as Python, or be a job's program.

The lines that a chart offers for making it again are therefore the very calls that made it.
"""

import dataclasses
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from operator import attrgetter, methodcaller
from pathlib import Path
from typing import Any

from bertology import workbench
from bertology.app.cache import cached
from bertology.model.storage import expand_home

_NOT_IMPORTED = {"result", "print"}


class Stored(str):
    """An argument that may name a file or folder, as against a text."""

    def anywhere(self) -> str:
        path = expand_home(self)
        return os.fspath(path.absolute()) if os.path.lexists(path) else str(self)


def short_path(path: Path) -> Stored:
    """Relative where that is shorter, since it appears in figures and messages."""
    return Stored(os.path.relpath(path) if path.absolute().is_relative_to(Path.cwd()) else path)


@dataclass(frozen=True)
class Call:
    """`name(*arguments, **options)`: a public name of the workbench, or a method of the value of `on`."""

    name: str
    arguments: tuple[Any, ...] | None = ()  # None for an attribute
    options: Mapping[str, Any] = field(default_factory=dict)
    on: "Call | None" = None

    def then(self, name: str, /, *arguments: Any, **options: Any) -> "Call":
        return dataclasses.replace(call(name, *arguments, **options), on=self)

    def part(self, name: str) -> "Call":
        return Call(name, None, on=self)

    def value(self) -> Any:
        files = [leaf for found in self._walk() for leaf in found._leaves() if isinstance(leaf, Stored)]
        return cached(self.expression(), files, self._compute)

    def expression(self, variables: Mapping[str, str] | None = None) -> str:
        """Python for this call, with `variables` standing for the expressions that they hold."""
        if variables and (name := variables.get(self.expression())):
            return name
        whole = f"{self.on.expression(variables)}.{self.name}" if self.on else self.name
        if self.arguments is None:
            return whole
        parts = [_written(argument, variables) for argument in self.arguments]
        parts += [f"{name}={_written(option, variables)}" for name, option in self.options.items()]
        return f"{whole}({', '.join(parts)})"

    def script(self, *last: "Call") -> str:
        """A program that puts this call's value in `result`, and ends with calls on that."""
        calls = [found for one in (self, *last) for found in one._walk()]
        names = sorted({found.name.partition(".")[0] for found in calls if found.on is None} - _NOT_IMPORTED)
        models = dict.fromkeys(found.expression() for found in calls if found.name == "Workbench.load")
        variables = {model: f"wb{number + 1 if number else ''}" for number, model in enumerate(models)}
        lines = [f"{name} = {model}" for model, name in variables.items()]
        lines += [f"result = {self.expression(variables)}"]
        lines += [one.expression(variables | {self.expression(): "result"}) for one in last]
        return "\n".join([f"from bertology.workbench import {', '.join(names)}", "", *lines])

    def anywhere(self) -> "Call":
        """With absolute paths, for a program that may run in any folder."""
        return Call(
            self.name, *_mapped((self.arguments, self.options, self.on), (Call, Stored), methodcaller("anywhere"))
        )

    def _compute(self) -> Any:
        found = attrgetter(self.name)(self.on.value() if self.on else workbench)
        return found if self.arguments is None else found(*evaluated(self.arguments), **evaluated(self.options))

    def _leaves(self) -> Iterator[Any]:
        return _flat([self.on, self.arguments, self.options])

    def _walk(self) -> Iterator["Call"]:
        for leaf in self._leaves():
            if isinstance(leaf, Call):
                yield from leaf._walk()
        yield self


def call(name: str, /, *arguments: Any, **options: Any) -> Call:
    """Options that are None are left out, so that the written call stays short."""
    return Call(name, arguments, {key: value for key, value in options.items() if value is not None})


def evaluated(given: Any) -> Any:
    return _mapped(given, (Call,), Call.value)


def _mapped(given: Any, kinds: tuple[type, ...], change: Callable[[Any], Any]) -> Any:
    if type(given) in (list, tuple):
        return type(given)(_mapped(item, kinds, change) for item in given)
    if isinstance(given, dict):
        return {name: _mapped(value, kinds, change) for name, value in given.items()}
    return change(given) if isinstance(given, kinds) else given


def _flat(given: Any) -> Iterator[Any]:
    if isinstance(given, list | tuple | dict):
        for item in given.values() if isinstance(given, dict) else given:
            yield from _flat(item)
    else:
        yield given


def _written(given: Any, variables: Mapping[str, str] | None) -> str:
    """Whatever a user typed goes through `repr`, so it stays a string."""
    if isinstance(given, list):
        return f"[{', '.join(_written(item, variables) for item in given)}]"
    if isinstance(given, dict):
        return f"{{{', '.join(f'{name!r}: {_written(item, variables)}' for name, item in given.items())}}}"
    if isinstance(given, Call):
        return given.expression(variables)
    return repr(given)
