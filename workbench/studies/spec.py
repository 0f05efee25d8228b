"""An experiment file, checked as far as it can be without opening a model or its data."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from bertology.model.errors import BertologyError, check_choice, notify
from bertology.model.sites import parse_heads, parse_layers
from bertology.model.storage import check_format_version, expand_home
from bertology.model.validation import Must, NonEmpty, Switch, Whole, validated
from bertology.probes.engine.datasets import ALIASES, check_task
from bertology.probes.engine.settings import ProbeSettings, parse_controls
from bertology.workbench.analyses import import_analyses
from bertology.workbench.analyses.probing.datasets import check_roles
from bertology.workbench.core.declaration import ANALYSES
from bertology.workbench.data import read_toml
from bertology.workbench.data.data import Data
from bertology.workbench.data.sources import exists, looks_like_path
from bertology.workbench.workspace import find_model

FORMAT_VERSION = 1

_ANY_MODEL = 256  # layers and heads; the real limits are known once a model is open

_Wholes = Annotated[list[int], Must("a list", min_length=1)]
_Names = Annotated[NonEmpty | Annotated[list[NonEmpty], Must("a list", min_length=1)], Must("text or a list of texts")]


class _SharedKeys(TypedDict, total=False):
    """These stand at the top of the file for all tasks, or in one task."""

    probes: _Names
    layers: Annotated[NonEmpty | _Wholes, Must('text such as "4-8" or a list of whole numbers')]
    sites: _Names
    seeds: Annotated[int | _Wholes, Must("a count or a list of whole numbers")]
    pooling: NonEmpty
    controls: _Names
    description_length: Switch
    C: Annotated[float, Must("a number")]
    rank: Whole
    labelled_only: Switch
    ablate: NonEmpty
    train: _Names
    test: _Names


class _TaskKeys(_SharedKeys, total=False):
    task: NonEmpty
    name: NonEmpty
    text_column: NonEmpty
    pair_column: NonEmpty
    label_column: NonEmpty
    columns: Annotated[dict[str, str | int], Must('a table such as {text = "body"}')]
    unlabelled: Annotated[str | int, Must("a label")]


class _AnalysisKeys(TypedDict, total=False):
    analysis: NonEmpty
    name: NonEmpty
    ablate: NonEmpty


class _FileKeys(_SharedKeys, total=False):
    format_version: Whole
    models: _Names
    snapshots: Switch
    precision: Literal["float32", "bfloat16"]
    tasks: Annotated[list[dict[str, Any] | str], Must('[[tasks]] tables, or a list such as ["upos"]')]
    analyses: Annotated[list[dict[str, Any]], Must("[[analyses]] tables")]


@dataclass(frozen=True, kw_only=True)
class ProbeTask:
    name: str
    task: str
    train: str | list[str]
    test: str | list[str] | None
    layers: list[int] | None
    sites: list[str] | None
    ablate: str | None
    labelled_only: bool
    columns: dict[str, str]  # by role
    unlabelled: str | int | None
    fits: list[ProbeSettings]  # one for each probe and seed


@dataclass(frozen=True, kw_only=True)
class AnalysisEntry:
    name: str
    analysis: str
    options: dict[str, Any]
    ablate: str | None


@dataclass(frozen=True, kw_only=True)
class Experiment:
    models: dict[str, str]  # from the name as written to a full path or a Hub name
    snapshots: bool
    precision: str
    tasks: list[ProbeTask]
    analyses: list[AnalysisEntry]
    document: dict[str, Any] = field(repr=False)

    @property
    def sources(self) -> list[str | Path]:
        """The names of all its data."""
        named = [name for task in self.tasks for name in (*_listed(task.train), *_listed(task.test or []))]
        options = [value for entry in self.analyses for value in entry.options.values()]
        values = [one for value in options for one in (value if isinstance(value, list) else [value])]
        return [*named, *(one for one in values if isinstance(one, Path))]


def read_experiment(path: Path) -> Experiment:
    document = read_toml(path)
    check_format_version(document.get("format_version", 1), FORMAT_VERSION, path)
    where = str(path)
    try:
        top = _checked(_FileKeys, document)
        if not (top.get("tasks") or top.get("analyses")):
            raise BertologyError('It needs one or more [[tasks]] or [[analyses]], or a list such as tasks = ["upos"].')
        _require(top, "models")
        shared, tasks = {key: value for key, value in top.items() if key in _SharedKeys.__annotations__}, {}
        for number, table in enumerate(top.get("tasks", ()), 1):
            where, table = f"{path}, task {number}", {"task": table} if isinstance(table, str) else table
            task = _task(shared | _checked(_TaskKeys, table), path.parent)
            if task.name in tasks:
                raise BertologyError(f"Two tasks are called {task.name!r}. Give each a `name` of its own.")
            tasks[task.name] = task
        if shared and top.get("analyses"):
            notify(f"The keys {', '.join(shared)} at the top of {path.name} hold for [[tasks]], not for [[analyses]].")
        entries: dict[str, AnalysisEntry] = {}
        for number, table in enumerate(top.get("analyses", ()), 1):
            where = f"{path}, analysis {number}"
            entry = _analysis(dict(table), path.parent)
            if entry.name in tasks or entries.setdefault(entry.name, entry) is not entry:
                raise BertologyError(f"Two entries are called {entry.name!r}. Give each a `name` of its own.")
    except BertologyError as error:
        raise BertologyError(f"{where}: {error}") from None
    return Experiment(
        models={name: _locate(name, path.parent, Path(find_model(name))) for name in _listed(document["models"])},
        snapshots=document.get("snapshots", False),
        precision=document.get("precision", "float32"),
        tasks=list(tasks.values()),
        analyses=list(entries.values()),
        document=document,
    )


def _task(table: dict[str, Any], folder: Path) -> ProbeTask:
    _require(table, "task", "train")
    task, labelled_only = ALIASES.get(table["task"], table["task"]), table.get("labelled_only", False)
    named = {role: table.get(f"{role}_column") for role in ("text", "pair", "label")}
    columns = dict(Data.of(table["train"], table.get("columns"), None, **named).columns)
    check_roles(task, columns)
    seeds, fits = table.get("seeds"), []
    for probe in _listed(table.get("probes", "structural" if task == "distance" else "linear")):
        # A grid mixes probes, so each takes only the options that it has.
        options: dict[str, Any] = {"probe": probe, "pooling": table.get("pooling", "mean")}
        options["controls"] = parse_controls(table.get("controls", "all"))
        if probe in ("linear", "ridge", "mix") and "C" in table:
            options["C"] = table["C"]
        if probe == "structural" and "rank" in table:
            options["rank"] = table["rank"]
        if probe not in ("structural", "cosine"):
            options["description_length"] = table.get("description_length", False)
        check_task(task, ProbeSettings(**options), labelled_only)
        chosen = _listed(seeds) if isinstance(seeds, list) else ProbeSettings(**options, seed_count=seeds).seeds
        fits += [ProbeSettings(**options, seed=seed, seed_count=1) for seed in chosen]
    if "ablate" in table:
        parse_heads(table["ablate"], _ANY_MODEL, _ANY_MODEL)

    def sources(names: str | list[str]) -> str | list[str]:
        found = [_locate(name, folder, Path(name)) for name in _listed(names)]
        return found[0] if len(found) == 1 else found

    return ProbeTask(
        name=table.get("name", task),
        task=task,
        train=sources(table["train"]),
        test=sources(table["test"]) if "test" in table else None,
        layers=_layers(table.get("layers", "all")),
        sites=_listed(table["sites"]) if "sites" in table else None,
        ablate=table.get("ablate"),
        labelled_only=labelled_only,
        columns=columns,
        unlabelled=table.get("unlabelled"),
        fits=fits,
    )


def _analysis(table: dict[str, Any], folder: Path) -> AnalysisEntry:
    """Its keys are the options that the analysis declares."""
    _require(table, "analysis")
    import_analyses()
    own = validated(_AnalysisKeys, {key: table.pop(key) for key in _AnalysisKeys.__annotations__ if key in table})
    check_choice("analysis", own["analysis"], ANALYSES)
    declared = ANALYSES[own["analysis"]]
    taken = {name: parameter for name, parameter in declared.parameters.items() if parameter.control != "hooks"}
    for key in table:
        check_choice(f"option of {declared.name}", key, taken)
    _require(table, *(name for name, parameter in taken.items() if parameter.required))
    if "ablate" in own:
        parse_heads(own["ablate"], _ANY_MODEL, _ANY_MODEL)

    def located(given: Any) -> Any:
        """One string is always the name of data. A list that is not all such names is left as it is."""
        names = [given] if isinstance(given, str) else given
        if not (isinstance(names, list) and names and all(isinstance(name, str) and name for name in names)):
            return given
        found = [_locate(name, folder, Path(name)) for name in names]
        if isinstance(given, str):
            return Path(found[0])
        return list(map(Path, found)) if all(exists(name) or looks_like_path(name) for name in found) else given

    for key, value in table.items():
        if taken[key].control == "data":
            table[key] = located(value)
        elif taken[key].control == "model" and isinstance(value, str):
            table[key] = _locate(value, folder, Path(find_model(value)))
    declared.checked(table)
    return AnalysisEntry(
        name=own.get("name", declared.name), analysis=declared.name, options=table, ablate=own.get("ablate")
    )


def _layers(layers: str | list[int]) -> list[int] | None:
    try:
        return None if layers == "all" else parse_layers(layers, _ANY_MODEL)
    except BertologyError:
        raise BertologyError(f'layers must be like "all", "4-8" or [0, 7], not {layers!r}.') from None


def _locate(name: str, folder: Path, otherwise: Path) -> str:
    """Beside the experiment file, or else as on the command line. In full, since a worker has its own directory."""
    beside, otherwise = folder / expand_home(name), expand_home(otherwise)
    if all(map(os.path.exists, (beside, otherwise))) and not beside.samefile(otherwise):
        notify(f"{name} could be {beside} or {otherwise}. The first, beside the experiment file, is used.")
    return next((str(path.absolute()) for path in (beside, otherwise) if os.path.exists(path)), name)  # noqa: PTH110


def _listed(value: Any) -> list[Any]:
    return list(dict.fromkeys(value)) if isinstance(value, list) else [value]


def _require(table: Mapping[str, Any], *keys: str) -> None:
    for key in keys:
        if key not in table:
            raise BertologyError(f"The key {key!r} is missing.")


def _checked(schema: type, table: Mapping[str, Any]) -> dict[str, Any]:
    places = {_FileKeys: "at the top of the file, above the first [[tasks]]", _TaskKeys: "in a [[tasks]] table"}
    for other, place in places.items():
        for key in table:
            if key in other.__annotations__ and key not in schema.__annotations__:
                raise BertologyError(f"The key {key!r} belongs {place}.")
    return validated(schema, table)
