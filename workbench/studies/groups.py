"""The models of a study: groups of seeds, and the snapshots of each."""

import glob
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from bertology.model.errors import BertologyError, notify
from bertology.model.snapshots import list_snapshots, series_of_revision, split_revision, step_of, step_of_revision
from bertology.model.storage import PathLike, expand_home
from bertology.workbench.analyses.probing.drawing import short_names
from bertology.workbench.core.loaded import LoadedModel
from bertology.workbench.training import FinetuningRun, PretrainingResult
from bertology.workbench.workspace import find_model

Member: TypeAlias = PathLike | LoadedModel | PretrainingResult | FinetuningRun
Models: TypeAlias = Mapping[str, Member | Iterable[Member]] | Iterable[Member] | Member
Versions: TypeAlias = dict[str, str | LoadedModel]  # by name: one model, or its revisions over training
Groups: TypeAlias = dict[str, dict[str, Versions]]  # by group, and by the name of each model


class Stage(NamedTuple):
    """A model, or one of its snapshots."""

    source: str
    step: int | None = None  # of a snapshot
    final: bool = True


def groups_from(models: Models) -> Groups:
    """Without groups, each model is a group of its own."""
    if isinstance(models, Mapping):
        groups = {str(group): _members(given, f"The group {group}") for group, given in models.items()}
        for group, members in groups.items():
            note_revisions(group, members)
    else:
        members = _members(models, "models")
        groups = {short: {name: members[name]} for name, short in short_names(members).items()}
    if not groups:
        raise BertologyError("No model was given.")
    return groups


def matching(name: str, folder: Path = Path()) -> Sequence[str]:
    """The folders that a name with `*` stands for, in order. Any other name stands for itself."""
    if "*" not in name or os.path.exists(folder / name):  # noqa: PTH110
        return [name]
    found = glob.glob(str(expand_home(name)), root_dir=folder)  # noqa: PTH207
    if not (found := [one for one in found if (folder / one).is_dir()]):
        raise BertologyError(f"No folder matches {name}.")
    return sorted(found, key=lambda one: (len(one), one))  # seed-2 before seed-10


def runs_among(names: Iterable[str], folder: Path = Path()) -> dict[str, list[str]]:
    """Revisions of one Hub model at several steps are one run, named `NAME@FIRST..LAST`. Any other name is its own."""
    series: dict[object, dict[int | None, str]] = {}
    for name in names:
        model, revision = _on_the_hub(name, folder)
        step = step_of_revision(revision)
        run = series.setdefault(name if step is None else (model, series_of_revision(revision or "")), {})
        if run.setdefault(step, name) != name:
            raise BertologyError(f"{run[step]} and {name} are both step {step} of one run. Give one of them.")
    runs = [[run[step] for step in sorted(run, key=lambda step: step or 0)] for run in series.values()]
    return {f"{run[0]}..{split_revision(run[-1])[1]}" if len(run) > 1 else run[0]: run for run in runs}


def note_revisions(group: str, names: Iterable[str], folder: Path = Path()) -> None:
    for model, count in Counter(_on_the_hub(name, folder)[0] for name in names).items():
        if count > 1:
            notify(
                f"{count} models of {group} are revisions of {model}, and count as independent seeds. Revisions are "
                "snapshots of one run only if their names differ in nothing but a step, as step1000 and step2000 do."
            )


def _on_the_hub(name: str, folder: Path) -> tuple[str, str | None]:
    is_local = os.path.exists(folder / expand_home(name)) or find_model(name) != name  # noqa: PTH110 (never raises)
    return (name, None) if is_local else split_revision(name)


def stages(sources: Sequence[str], snapshots: bool) -> list[Stage]:
    """Of one run. Revisions were named one by one, so all are used, with or without `snapshots`."""
    *earlier, source = sources
    if earlier:
        return [Stage(one, step_of_revision(split_revision(one)[1]), final=one == source) for one in sources]
    folder = expand_home(find_model(source))
    found = list_snapshots(folder) if snapshots else {}
    if snapshots and not found:
        notify(f"{source} has no snapshots, so only the model itself is used.")
    last = step_of(folder) if found and (folder / "config.json").is_file() else None
    return [*(Stage(str(path), step, final=False) for step, path in found.items() if step != last), Stage(source)]


def _members(given: Member | Iterable[Member], whose: str) -> dict[str, Versions]:
    members: Versions = {}
    for one in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
        one = one.folder if isinstance(one, PretrainingResult | FinetuningRun) else one
        if not isinstance(one, str | os.PathLike | LoadedModel):
            raise BertologyError(f"{whose} must hold names of models, folders or workbenches, not {one!r:.60}.")
        for model in [one] if isinstance(one, LoadedModel) else matching(os.fspath(one)):
            name = model if isinstance(model, str) else model.name
            if name in members:
                raise BertologyError(f"{whose} has {name} twice, which would count one model as two seeds.")
            members[name] = model
    if not members:
        raise BertologyError(f"{whose} has no model.")
    return {run: {name: members[name] for name in names} for run, names in runs_among(members).items()}
