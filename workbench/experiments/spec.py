"""An experiment file, checked as far as it can be without opening a model or its data."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bertology.model.errors import BertologyError, check_choice, notify
from bertology.model.sites import parse_heads, parse_layers
from bertology.model.storage import check_format_version, expand_home
from bertology.workbench.data import read_toml
from bertology.workbench.probing.datasets import ALIASES, check_task
from bertology.workbench.probing.settings import Settings, parse_controls
from bertology.workbench.workspace import find_model

FORMAT_VERSION = 1

_TEXT, _NAMES = "text", "text or a list of texts"
_SWITCH, _WHOLE, _NUMBER = "true or false", "a whole number", "a number"
_LAYERS, _SEEDS = 'text such as "4-8" or a list of whole numbers', "a count or a list of whole numbers"
# These stand at the top of the file for all tasks, or in one task.
_SHARED = {
    "probes": _NAMES,
    "layers": _LAYERS,
    "sites": _NAMES,
    "seeds": _SEEDS,
    "pooling": _TEXT,
    "controls": _NAMES,
    "description_length": _SWITCH,
    "C": _NUMBER,
    "rank": _WHOLE,
    "labelled_only": _SWITCH,
    "ablate": _TEXT,
    "train": _NAMES,
    "test": _NAMES,
}
_COLUMNS = ("text_column", "pair_column", "label_column")
_TASK = {"task": _TEXT, "name": _TEXT, **dict.fromkeys(_COLUMNS, _TEXT), **_SHARED}
_TOP = {"format_version": _WHOLE, "models": _NAMES, "snapshots": _SWITCH, "precision": _TEXT, **_SHARED}
_ANY_MODEL = 256  # layers and heads; the real limits are known once a model is open


@dataclass(frozen=True, kw_only=True)
class Task:
    name: str
    task: str
    train: str | list[str]
    test: str | list[str] | None
    layers: list[int] | None
    sites: list[str] | None
    ablate: str | None
    labelled_only: bool
    columns: dict[str, str | None]
    fits: list[Settings]  # one for each probe and seed


@dataclass(frozen=True, kw_only=True)
class Experiment:
    models: dict[str, str]  # from the name as written to a full path or a Hub name
    snapshots: bool
    precision: str
    tasks: list[Task]
    document: dict[str, Any] = field(repr=False)


def read_experiment(path: Path) -> Experiment:
    document = read_toml(path)
    check_format_version(document.get("format_version", 1), FORMAT_VERSION, path)
    where = str(path)
    try:
        _check_keys({key: value for key, value in document.items() if key != "tasks"}, _TOP, ["tasks"])
        check_choice("precision", precision := document.get("precision", "float32"), ("float32", "bfloat16"))
        tables = document.get("tasks")
        if not (isinstance(tables, list) and tables and all(isinstance(table, dict | str) for table in tables)):
            raise BertologyError('It needs one or more [[tasks]] tables, or a list such as tasks = ["upos"].')
        _require(document, "models")
        shared, tasks = {key: value for key, value in document.items() if key in _SHARED}, {}
        for number, table in enumerate(tables, 1):
            where, table = f"{path}, task {number}", {"task": table} if isinstance(table, str) else table
            _check_keys(table, _TASK, [])
            task = _task(shared | table, path.parent)
            if task.name in tasks:
                raise BertologyError(f"Two tasks are called {task.name!r}. Give each a `name` of its own.")
            tasks[task.name] = task
    except BertologyError as error:
        raise BertologyError(f"{where}: {error}") from None
    return Experiment(
        models={name: _locate(name, path.parent, Path(find_model(name))) for name in _listed(document["models"])},
        snapshots=document.get("snapshots", False),
        precision=precision,
        tasks=list(tasks.values()),
        document=document,
    )


def _task(table: dict[str, Any], folder: Path) -> Task:
    _require(table, "task", "train")
    task, labelled_only = ALIASES.get(table["task"], table["task"]), table.get("labelled_only", False)
    columns = {name: table.get(name) for name in _COLUMNS}
    seeds, fits = table.get("seeds"), []
    for probe in _listed(table.get("probes", "structural" if task == "distance" else "linear")):
        # A grid mixes probes, so each takes only the options that it has.
        options: dict[str, Any] = {"probe": probe, "pooling": table.get("pooling", "mean")}
        options["controls"] = parse_controls(table.get("controls", "all"))
        if probe in ("linear", "ridge", "mix") and "C" in table:
            options["C"] = float(table["C"])
        if probe == "structural" and "rank" in table:
            options["rank"] = table["rank"]
        if probe not in ("structural", "cosine"):
            options["description_length"] = table.get("description_length", False)
        check_task(task, Settings(**options), columns, labelled_only)
        chosen = _listed(seeds) if isinstance(seeds, list) else Settings(**options, seed_count=seeds).seeds
        fits += [Settings(**options, seed=seed, seed_count=1) for seed in chosen]
    if "ablate" in table:
        parse_heads(table["ablate"], _ANY_MODEL, _ANY_MODEL)

    def sources(names: str | list[str]) -> str | list[str]:
        found = [_locate(name, folder, Path(name)) for name in _listed(names)]
        return found[0] if len(found) == 1 else found

    return Task(
        name=table.get("name", task),
        task=task,
        train=sources(table["train"]),
        test=sources(table["test"]) if "test" in table else None,
        layers=_layers(table.get("layers", "all")),
        sites=_listed(table["sites"]) if "sites" in table else None,
        ablate=table.get("ablate"),
        labelled_only=labelled_only,
        columns=columns,
        fits=fits,
    )


def _layers(layers: str | list[int]) -> list[int] | None:
    try:
        return None if layers == "all" else parse_layers(layers, _ANY_MODEL)
    except BertologyError:
        raise BertologyError(f'layers must be like "all", "4-8" or [0, 7], not {layers!r}.') from None


def _locate(name: str, folder: Path, otherwise: Path) -> str:
    """Beside the experiment file, or else as on the command line. In full, since a worker has its own directory."""
    beside, otherwise = folder / expand_home(name), expand_home(otherwise)
    if beside.exists() and otherwise.exists() and not beside.samefile(otherwise):
        notify(f"{name} could be {beside} or {otherwise}. The first, beside the experiment file, is used.")
    return next((str(path.absolute()) for path in (beside, otherwise) if path.exists()), name)


def _listed(value: Any) -> list[Any]:
    return list(dict.fromkeys(value)) if isinstance(value, list) else [value]


def _require(table: Mapping[str, Any], *keys: str) -> None:
    for key in keys:
        if key not in table:
            raise BertologyError(f"The key {key!r} is missing.")


def _check_keys(table: Mapping[str, Any], kinds: Mapping[str, str], also: list[str]) -> None:
    for key, value in table.items():
        if key not in kinds:
            if key in _TOP or key in _TASK:
                place = "at the top of the file, above the first [[tasks]]" if key in _TOP else "in a [[tasks]] table"
                raise BertologyError(f"The key {key!r} belongs {place}.")
            near = difflib.get_close_matches(key, [*kinds, *also], n=1)
            hint = f"Did you mean {near[0]!r}?" if near else f"The keys are: {', '.join([*kinds, *also])}."
            raise BertologyError(f"Unknown key {key!r}. {hint}")
        if not _is_a(value, kinds[key]):
            raise BertologyError(f"{key} must be {kinds[key]}, not {value!r}.")


def _is_a(value: Any, kind: str) -> bool:
    if isinstance(value, list):
        item = {_NAMES: _TEXT, _LAYERS: _WHOLE, _SEEDS: _WHOLE}.get(kind)
        return bool(item and value and all(_is_a(each, item) for each in value))
    allowed = {str: (_TEXT, _NAMES, _LAYERS), bool: (_SWITCH,), int: (_WHOLE, _NUMBER, _SEEDS), float: (_NUMBER,)}
    return value != "" and kind in allowed.get(type(value), ())
