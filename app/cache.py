"""Models, traces and results, computed once for all browsers. The least recently used go first."""

import dataclasses
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import pandas as pd
import psutil
from cachetools import LRUCache
from plotly.basedatatypes import BaseFigure

from bertology import workbench
from bertology.model.errors import collect_notices, notify, show_notices
from bertology.model.storage import expand_home

T = TypeVar("T")
CACHE_BYTES = min(6 * 2**30, psutil.virtual_memory().total // 3)
_LEAST_BYTES = 2**20  # charged for any entry, which bounds their number too

_cache: LRUCache[object, tuple[Any, list[str], int]] = LRUCache(CACHE_BYTES, getsizeof=lambda entry: entry[2])
_cache_lock = threading.Lock()
_computing: WeakValueDictionary[object, Any] = WeakValueDictionary()


def cached(name: Hashable, files: Iterable[str], compute: Callable[[], T]) -> T:
    """What `compute` gave while those files and folders were as they are now. Its notices are raised each time."""
    key = (name, *(stamp for file in files for stamp in _stamps(file)))
    with _cache_lock:
        turn = _computing.setdefault(key, threading.RLock())
    with turn:
        with _cache_lock:
            entry = _cache.get(key)
        if entry is None:
            with collect_notices() as notices, show_notices(lambda _: None):
                value = compute()
            notices += getattr(value, "notices", ())
            entry = value, notices, min(_LEAST_BYTES + _size(value, top=True), CACHE_BYTES // 2)
            with _cache_lock:
                _cache[key] = entry
    for notice in entry[1]:
        notify(notice)
    found: T = entry[0]
    return found


def _stamps(name: str) -> Iterator[tuple[str, int, int]]:
    path = expand_home(name)
    with suppress(OSError, ValueError):
        is_run = any((path / name).exists() for name in ("config.json", "run.json"))
        for file in sorted(path.iterdir() if is_run else path.rglob("*") if path.is_dir() else [path]):
            with suppress(FileNotFoundError):
                yield file.name, file.stat().st_size, file.stat().st_ctime_ns


def _size(value: Any, top: bool = False) -> int:
    """Roughly the bytes that a value holds."""
    if isinstance(value, workbench.Workbench):  # counted once, not again in each of its traces
        return sum(weight.nbytes for weight in value.model.parameters()) if top else 0
    if isinstance(value, workbench.Trace):  # it stacks its attention on first use
        return 2 * _size(vars(value))
    if isinstance(value, BaseFigure):
        return _size([trace.to_plotly_json() for trace in value.data])
    if isinstance(value, str):  # a figure as a page
        return len(value)
    if isinstance(value, pd.DataFrame):
        return int(value.memory_usage().sum())
    if dataclasses.is_dataclass(value):
        value = [getattr(value, part.name) for part in dataclasses.fields(value)]
    if isinstance(value, Mapping | list | tuple):
        return sum(map(_size, value.values() if isinstance(value, Mapping) else value))
    return int(getattr(value, "nbytes", 32))
