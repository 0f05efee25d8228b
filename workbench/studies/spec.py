"""An experiment file, checked as far as it can be without opening a model or its data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from bertology.model.errors import BertologyError, notify
from bertology.model.sites import parse_heads, parse_layers
from bertology.model.storage import check_format_version
from bertology.model.validation import Must, NonEmpty, Switch, Whole, validated
from bertology.probes.engine.datasets import ALIASES, check_task
from bertology.probes.engine.settings import ProbeSettings, parse_controls
from bertology.workbench.analyses.probing.datasets import check_roles
from bertology.workbench.analyses.probing.drawing import short_names
from bertology.workbench.data import read_toml
from bertology.workbench.data.data import Data
from bertology.workbench.studies.entries import AnalysisEntry, TrainingStep, read_analysis, read_step
from bertology.workbench.studies.groups import matching, runs_among
from bertology.workbench.studies.keys import ANY_MODEL, NameList, Seeds, Wholes, listed, locate, locate_model, require

FORMAT_VERSION = 1


class _SharedKeys(TypedDict, total=False):
    """These stand at the top of the file for all tasks, or in one task."""

    probes: NameList
    layers: Annotated[NonEmpty | Wholes, Must('text such as "4-8" or a list of whole numbers')]
    sites: NameList
    seeds: Seeds
    pooling: NonEmpty
    controls: NameList
    description_length: Switch
    C: Annotated[float, Must("a number")]
    rank: Whole
    labelled_only: Switch
    ablate: NonEmpty
    train: NameList
    test: NameList


class _TaskKeys(_SharedKeys, total=False):
    task: NonEmpty
    name: NonEmpty
    text_column: NonEmpty
    pair_column: NonEmpty
    label_column: NonEmpty
    columns: Annotated[dict[str, str | int], Must('a table such as {text = "body"}')]
    unlabelled: Annotated[str | int, Must("a label")]


class _FileKeys(_SharedKeys, total=False):
    format_version: Whole
    models: Annotated[NameList | dict[str, NameList], Must('a name, a list, or groups such as {ours = ["a", "b"]}')]
    snapshots: Switch
    precision: Literal["float32", "bfloat16"]
    tasks: Annotated[list[dict[str, Any] | str], Must('[[tasks]] tables, or a list such as ["upos"]')]
    analyses: Annotated[list[dict[str, Any]], Must("[[analyses]] tables")]
    pretrain: Annotated[list[dict[str, Any]], Must("[[pretrain]] tables")]
    finetune: Annotated[list[dict[str, Any]], Must("[[finetune]] tables")]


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
class Experiment:
    models: dict[str, str]  # from the name as written to a full path or a Hub name
    checkpoints: dict[str, list[str]]  # of those that were named step by step; `models` has the last
    groups: dict[str, list[str]]  # the names of each one's models, those that are yet to be trained too
    steps: list[TrainingStep]
    snapshots: bool
    precision: str
    tasks: list[ProbeTask]
    analyses: list[AnalysisEntry]
    document: dict[str, Any] = field(repr=False)

    @property
    def sources(self) -> list[str | Path]:
        """The names of all its data."""
        named = [name for task in self.tasks for name in (*listed(task.train), *listed(task.test or []))]
        tables = [*(entry.options for entry in self.analyses), *(step.options for step in self.steps)]
        options = [value for table in tables for value in table.values()]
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
        if not (top.get("pretrain") or top.get("finetune")):
            require(top, "models")
        given, steps = _groups(top.get("models", []), path.parent), []
        groups = {group: list(members) for group, members in given.items()}
        runs = {
            name: [locate_model(one, path.parent) for one in sources]
            for members in given.values()
            for name, sources in members.items()
        }
        for kind in ("pretrain", "finetune"):
            for number, table in enumerate(top.get(kind, ()), 1):
                where = f"{path}, {kind} {number}"
                steps.append(step := read_step(kind, dict(table), path.parent, groups))
                groups[step.name] = list(step.runs)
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
            entry = read_analysis(dict(table), path.parent, groups)
            if entry.name in tasks or entries.setdefault(entry.name, entry) is not entry:
                raise BertologyError(f"Two entries are called {entry.name!r}. Give each a `name` of its own.")
    except BertologyError as error:
        raise BertologyError(f"{where}: {error}") from None
    return Experiment(
        models={name: sources[-1] for name, sources in runs.items()},
        checkpoints={name: sources for name, sources in runs.items() if len(sources) > 1},
        groups=groups,
        steps=steps,
        snapshots=document.get("snapshots", False),
        precision=document.get("precision", "float32"),
        tasks=list(tasks.values()),
        analyses=list(entries.values()),
        document=document,
    )


def _groups(models: str | list[str] | dict[str, Any], folder: Path) -> dict[str, dict[str, list[str]]]:
    def members(names: str | list[str], group: str | None = None) -> dict[str, list[str]]:
        return runs_among([found for name in listed(names) for found in matching(name, folder)], folder, group)

    if isinstance(models, dict):
        return {group: members(names, group) for group, names in models.items()}
    runs = members(models)
    return {short: {name: runs[name]} for name, short in short_names(runs).items()}


def _task(table: dict[str, Any], folder: Path) -> ProbeTask:
    require(table, "task", "train")
    task, labelled_only = ALIASES.get(table["task"], table["task"]), table.get("labelled_only", False)
    named = {role: table.get(f"{role}_column") for role in ("text", "pair", "label")}
    columns = dict(Data.of(table["train"], table.get("columns"), None, **named).columns)
    check_roles(task, columns)
    seeds, fits = table.get("seeds"), []
    for probe in listed(table.get("probes", "structural" if task == "distance" else "linear")):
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
        chosen = listed(seeds) if isinstance(seeds, list) else ProbeSettings(**options, seed_count=seeds).seeds
        fits += [ProbeSettings(**options, seed=seed, seed_count=1) for seed in chosen]
    if "ablate" in table:
        parse_heads(table["ablate"], ANY_MODEL, ANY_MODEL)

    def sources(names: str | list[str]) -> str | list[str]:
        found = [locate(name, folder, Path(name)) for name in listed(names)]
        return found[0] if len(found) == 1 else found

    return ProbeTask(
        name=table.get("name", task),
        task=task,
        train=sources(table["train"]),
        test=sources(table["test"]) if "test" in table else None,
        layers=_layers(table.get("layers", "all")),
        sites=listed(table["sites"]) if "sites" in table else None,
        ablate=table.get("ablate"),
        labelled_only=labelled_only,
        columns=columns,
        unlabelled=table.get("unlabelled"),
        fits=fits,
    )


def _layers(layers: str | list[int]) -> list[int] | None:
    try:
        return None if layers == "all" else parse_layers(layers, ANY_MODEL)
    except BertologyError:
        raise BertologyError(f'layers must be like "all", "4-8" or [0, 7], not {layers!r}.') from None


def _checked(schema: type, table: Mapping[str, Any]) -> dict[str, Any]:
    places = {_FileKeys: "at the top of the file, above the first [[tasks]]", _TaskKeys: "in a [[tasks]] table"}
    for other, place in places.items():
        for key in table:
            if key in other.__annotations__ and key not in schema.__annotations__:
                raise BertologyError(f"The key {key!r} belongs {place}.")
    return validated(schema, table)
