"""The models of a study: groups of seeds, and the snapshots of each."""

import glob
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from bertology.model.errors import BertologyError, notify
from bertology.model.snapshots import list_snapshots, step_of
from bertology.model.storage import PathLike, expand_home
from bertology.workbench.analyses.probing.drawing import short_names
from bertology.workbench.core.loaded import LoadedModel
from bertology.workbench.training import FinetuningRun, PretrainingResult
from bertology.workbench.workspace import find_model

Member: TypeAlias = PathLike | LoadedModel | PretrainingResult | FinetuningRun
Models: TypeAlias = Mapping[str, Member | Iterable[Member]] | Iterable[Member] | Member
Groups: TypeAlias = dict[str, dict[str, str | LoadedModel]]  # by group, each model by its name


class Stage(NamedTuple):
    """A model, or one of its snapshots."""

    source: str
    step: int | None = None  # of a snapshot
    final: bool = True


def groups_from(models: Models) -> Groups:
    """Without groups, each model is a group of its own."""
    if isinstance(models, Mapping):
        groups = {str(group): _members(given, f"The group {group}") for group, given in models.items()}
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


def stages(source: str, snapshots: bool) -> list[Stage]:
    folder = expand_home(find_model(source))
    found = list_snapshots(folder) if snapshots else {}
    if snapshots and not found:
        notify(f"{source} has no snapshots, so only the model itself is used.")
    last = step_of(folder) if found and (folder / "config.json").is_file() else None
    return [*(Stage(str(path), step, final=False) for step, path in found.items() if step != last), Stage(source)]


def _members(given: Member | Iterable[Member], whose: str) -> dict[str, str | LoadedModel]:
    members: dict[str, str | LoadedModel] = {}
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
    return members
