"""A call into the workbench, written down once: it can be run (and cached) or shown as Python.

The lines that a chart offers for making it again are therefore the very calls that made it.
"""

import dataclasses
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any
from weakref import WeakValueDictionary

import pandas as pd
import psutil
from cachetools import LRUCache
from plotly.basedatatypes import BaseFigure

from bertology import workbench
from bertology.model.errors import collect_notices, notify, show_notices
from bertology.model.storage import expand_home

CACHE_BYTES = min(6 * 2**30, psutil.virtual_memory().total // 3)
_LEAST_BYTES = 2**20  # charged for any entry, which bounds their number too

_cache: LRUCache[object, tuple[Any, list[str], int]] = LRUCache(CACHE_BYTES, getsizeof=lambda entry: entry[2])
_cache_lock = threading.Lock()
_computing: WeakValueDictionary[object, Any] = WeakValueDictionary()


class Stored(str):
    """An argument that may name a file or folder, as against a text."""


@dataclass(frozen=True)
class Call:
    """`name(*arguments, **options)`: a public name of the workbench, or a method of the value of `on`."""

    name: str
    arguments: tuple[Any, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    on: "Call | None" = None

    def then(self, name: str, /, *arguments: Any, **options: Any) -> "Call":
        return dataclasses.replace(call(name, *arguments, **options), on=self)

    def value(self) -> Any:
        """The result, computed once for all browsers. Its notices are raised each time."""
        key = (self.expression({}), tuple(self._file_stamps()))
        with _cache_lock:
            turn = _computing.setdefault(key, threading.RLock())
        with turn:
            with _cache_lock:
                entry = _cache.get(key)
            if entry is None:
                with collect_notices() as notices, show_notices(lambda _: None):
                    value = self._compute()
                notices += getattr(value, "notices", ())
                entry = value, notices, min(_LEAST_BYTES + _size(value, top=True), CACHE_BYTES // 2)
                with _cache_lock:
                    _cache[key] = entry
        for notice in entry[1]:
            notify(notice)
        return entry[0]

    def expression(self, variables: Mapping[str, str]) -> str:
        """Python for this call, with `variables` standing for the expressions that they hold."""
        if variables and (name := variables.get(self.expression({}))):
            return name
        parts = [_written(argument, variables) for argument in self.arguments]
        parts += [f"{name}={_written(option, variables)}" for name, option in self.options.items()]
        return f"{self.on.expression(variables) + '.' if self.on else ''}{self.name}({', '.join(parts)})"

    def script(self, last: "Call") -> str:
        """A program that puts this call's value in `result`, and ends with a call on that."""
        calls = [*self._walk(), *last._walk()][:-1]
        names = sorted({found.name.partition(".")[0] for found in calls if found.on is None})
        models = dict.fromkeys(found.expression({}) for found in calls if found.name == "Workbench.load")
        variables = {model: f"wb{number + 1 if number else ''}" for number, model in enumerate(models)}
        lines = [f"{name} = {model}" for model, name in variables.items()]
        lines += [f"result = {self.expression(variables)}", last.expression(variables)]
        return "\n".join([f"from bertology.workbench import {', '.join(names)}", "", *lines])

    def _compute(self) -> Any:
        function = attrgetter(self.name)(self.on.value() if self.on else workbench)
        return function(*_evaluated(self.arguments), **{name: _evaluated(v) for name, v in self.options.items()})

    def _leaves(self) -> Iterator[Any]:
        for given in (self.on, *self.arguments, *self.options.values()):
            yield from given if isinstance(given, list | tuple) else [given]

    def _walk(self) -> Iterator["Call"]:
        for leaf in self._leaves():
            if isinstance(leaf, Call):
                yield from leaf._walk()
        yield self

    def _file_stamps(self) -> Iterator[tuple[str, int, int]]:
        """When each file that the call reads last changed, so that nothing stale is served."""
        for leaf in (leaf for found in self._walk() for leaf in found._leaves() if isinstance(leaf, Stored)):
            path = expand_home(leaf)
            with suppress(OSError, ValueError):
                is_run = any((path / name).exists() for name in ("config.json", "run.json"))
                for file in sorted(path.iterdir() if is_run else path.rglob("*") if path.is_dir() else [path]):
                    with suppress(FileNotFoundError):
                        yield file.name, file.stat().st_size, file.stat().st_ctime_ns


def call(name: str, /, *arguments: Any, **options: Any) -> Call:
    """Options that are None are left out, so that the written call stays short."""
    return Call(name, arguments, {key: value for key, value in options.items() if value is not None})


def _evaluated(given: Any) -> Any:
    if type(given) in (list, tuple):
        return type(given)(map(_evaluated, given))
    return given.value() if isinstance(given, Call) else given


def _written(given: Any, variables: Mapping[str, str]) -> str:
    if isinstance(given, list):
        return f"[{', '.join(_written(item, variables) for item in given)}]"
    return given.expression(variables) if isinstance(given, Call) else repr(given)


def _size(value: Any, top: bool = False) -> int:
    """Roughly the bytes that a value holds."""
    if isinstance(value, workbench.Workbench):  # counted once, not again in each of its traces
        return sum(weight.nbytes for weight in value.model.parameters()) if top else 0
    if isinstance(value, workbench.Trace):  # it stacks its attention on first use
        return 2 * _size(vars(value))
    if isinstance(value, BaseFigure):
        return _size([trace.to_plotly_json() for trace in value.data])
    if isinstance(value, pd.DataFrame):
        return int(value.memory_usage().sum())
    if dataclasses.is_dataclass(value):
        value = [getattr(value, part.name) for part in dataclasses.fields(value)]
    if isinstance(value, Mapping | list | tuple):
        return sum(map(_size, value.values() if isinstance(value, Mapping) else value))
    return int(getattr(value, "nbytes", 32))
