"""From an experiment to its jobs. Models and data are opened here only to learn their hashes and layers."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from bertology.model.errors import BertologyError, notify
from bertology.model.hooks import Hooks, describe_hooks
from bertology.model.interventions.ablation import ablate
from bertology.model.progress import track
from bertology.model.text.tokenizer import Tokenizer
from bertology.probes.engine.datasets import Dataset, choose_sites
from bertology.probes.engine.settings import ProbeSettings
from bertology.workbench.analyses import import_analyses
from bertology.workbench.analyses.probing.datasets import read_dataset
from bertology.workbench.core.declaration import ANALYSES, Declaration
from bertology.workbench.core.outside import open_model
from bertology.workbench.data.data import Data
from bertology.workbench.studies.entries import AnalysisEntry
from bertology.workbench.studies.groups import stages
from bertology.workbench.studies.identity import identify, identify_call, origin_of, surroundings
from bertology.workbench.studies.spec import Experiment, ProbeTask

Sites = tuple[str, ...]  # of one cell: a single site, or all that a scalar mix combines


class Failure(NamedTuple):
    """None stands for all: a model that does not open fails for every task."""

    model: str | None
    step: int | None
    task: str | None
    probe: str | None
    seed: int | None
    site: str | None
    error: str

    def __str__(self) -> str:
        named = (f"{name} {value}" for name, value in zip(self._fields, self[:-1], strict=False) if value is not None)
        return f"Failed ({', '.join(named)}): {self.error}"


@dataclass(frozen=True, kw_only=True)
class ProbeJob:
    """Cells that differ only in their site, and so share one pass through the model."""

    model: str
    source: str
    task: ProbeTask
    settings: ProbeSettings
    content: dict[str, Any]  # hashes of the model and the data, and the release that is asked for
    cells: tuple[Sites, ...]

    def key(self, sites: Sites) -> dict[str, Any]:
        task, settings = self.task, self.settings
        options = ("probe", "pooling", "description_length", "C", "rank", "seed")
        return {
            **self.content,
            **{name: getattr(settings, name) for name in options},
            **{f"{role}_column": task.columns.get(role) for role in ("text", "pair", "label", *task.columns)},
            **({} if task.unlabelled is None else {"unlabelled": str(task.unlabelled)}),
            "task": task.task,
            "labelled_only": task.labelled_only,
            "controls": list(settings.controls),
            "interventions": describe_hooks(hooks_of(task)),
            "sites": list(sites),
        }

    def failure(self, sites: Sites, error: str) -> Failure:
        site = sites[0] if len(sites) == 1 else "mix"
        settings = self.settings
        return Failure(self.model, self.content["step"], self.task.name, settings.name, settings.seed, site, error)


@dataclass(frozen=True, kw_only=True)
class AnalysisJob:
    """One analysis of one model in one condition, which is one cell."""

    model: str
    source: str
    entry: AnalysisEntry
    condition: str
    final: bool
    layers: int
    origin: str
    content: dict[str, Any]
    cells: tuple[Sites, ...] = ((),)

    def key(self, sites: Sites) -> dict[str, Any]:
        return {**self.content, "source": self.source}  # a result names its model

    def failure(self, sites: Sites, error: str) -> Failure:
        error = f"In {self.condition}: " * (len(self.entry.conditions) > 1) + error
        return Failure(self.model, self.content["step"], self.entry.name, None, None, None, error)


def hooks_of(task: ProbeTask) -> Hooks:
    return ablate(task.ablate) if task.ablate else None


def arguments_of(entry: AnalysisEntry, condition: str) -> tuple[Declaration, dict[str, Any]]:
    import_analyses()  # a worker has read no experiment file
    parts = entry.conditions[condition]
    return ANALYSES[entry.analysis], {**entry.options, "hooks": ablate(**parts) if parts else None}


def read_task(task: ProbeTask, seed: int, tokenizer: Tokenizer | None = None) -> tuple[Dataset, dict[str, Any]]:
    train, test = Data.of(task.train, task.columns, "train"), task.test and Data.of(task.test, task.columns, "test")
    train, test = train.choosing(unlabelled=task.unlabelled), test and test.choosing(unlabelled=task.unlabelled)
    dataset, tested = read_dataset(task.task, train, test or None, task.labelled_only, seed, tokenizer)
    return dataset, {"train_hash": train.hash, "test_hash": tested and tested.hash}


def explain(error: Exception) -> str:
    return str(error) if isinstance(error, BertologyError) else f"{type(error).__name__}: {error}"


def plan(experiment: Experiment) -> tuple[list[ProbeJob | AnalysisJob], list[Failure]]:
    """Every cell of the grid, and what cannot be done at all. That is announced now, before the long part."""
    jobs: list[ProbeJob | AnalysisJob] = []
    failures: list[Failure] = []

    def fail(error: BertologyError, model: str | None = None, step: int | None = None, task: str | None = None) -> None:
        failures.append(Failure(model, step, task, None, None, None, str(error)))
        notify(str(failures[-1]))

    tasks = []
    for task in track(experiment.tasks, "Checking the data"):
        try:
            tasks.append((task, read_task(task, task.fits[0].seed)[1]))
        except BertologyError as error:
            fail(error, task=task.name)
    entries = []
    for entry in experiment.analyses:
        try:
            entries += [(entry, name, identify_call(*arguments_of(entry, name))) for name in entry.conditions]
        except BertologyError as error:
            fail(error, task=entry.name)
    for name in track(list(experiment.models) if tasks or entries else [], "Checking the models"):
        sources = experiment.checkpoints.get(name, [experiment.models[name]])
        for source, step, final in stages(sources, experiment.snapshots):
            try:
                wb = open_model(source, device="cpu", precision=experiment.precision)
                origin = origin_of(wb)
            except BertologyError as error:
                fail(error, name, step)
                continue
            step, own = wb.step, identify(wb) | surroundings(wb)
            job = partial(AnalysisJob, model=name, source=source, final=final, layers=wb.config.layers, origin=origin)
            jobs += [
                job(entry=entry, condition=condition, content=own | inputs)
                for entry, condition, inputs in entries
                if any(name in experiment.groups[group] for group in entry.groups)
            ]
            for task, hashes in tasks:
                if beyond := [layer for layer in task.layers or () if layer > wb.config.layers > 0]:
                    message = f"No layer {', '.join(map(str, beyond))}: this model has layers 0 to {wb.config.layers}."
                    fail(BertologyError(message), name, step, task.name)
                    task = replace(task, layers=[layer for layer in task.layers or () if layer not in beyond])
                try:
                    sites = (
                        []
                        if task.layers == []
                        else [site.name for site in choose_sites(wb.checkpoint, task.task, task.layers, task.sites)]
                    )
                except BertologyError as error:
                    fail(error, name, step, task.name)
                    continue
                for settings in task.fits if sites else ():
                    cells = (tuple(sites),) if settings.probe == "mix" else tuple((site,) for site in sites)
                    content = identify(wb) | hashes
                    jobs.append(
                        ProbeJob(model=name, source=source, task=task, settings=settings, content=content, cells=cells)
                    )
            del wb  # before the next is opened
    return jobs, failures
