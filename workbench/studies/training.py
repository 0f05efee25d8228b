"""The training steps of an experiment. Each model's folder is named by all that it depends on, so none is stale."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bertology.model.errors import BertologyError, show_notices
from bertology.model.storage import file_hash
from bertology.model.training.run import Run
from bertology.workbench.core.loaded import LoadedModel
from bertology.workbench.data.data import Data
from bertology.workbench.studies.cells import cell_name
from bertology.workbench.studies.entries import TrainingStep
from bertology.workbench.studies.identity import identify
from bertology.workbench.studies.plan import Failure, explain
from bertology.workbench.training import finetune, pretrain, read_finetuning_log, read_run
from bertology.workbench.training.folder import OutputFolder

_SPLITS = {"corpus": "train", "train": "train", "dev": "dev"}  # of the options that are data


@dataclass(frozen=True, kw_only=True)
class TrainingJob:
    model: str
    pretrains: bool
    base: str | None  # None for a new model
    folder: Path
    options: dict[str, Any]

    @property
    def is_finished(self) -> bool:
        if self.pretrains:
            return Run(self.folder).has_record() and read_run(self.folder).finished
        return OutputFolder(self.folder).has_model and not OutputFolder(self.folder).is_unfinished

    @property
    def notices(self) -> tuple[str, ...]:
        with show_notices(lambda notice: None):
            return (read_run if self.pretrains else read_finetuning_log)(self.folder).notices

    def failure(self, error: str) -> Failure:
        return Failure(self.model, None, None, None, self.options["seed"], None, error)


def training_jobs(
    step: TrainingStep, sources: Mapping[str, str | None], out: Path
) -> tuple[list[TrainingJob], list[Failure]]:
    """`sources` has where each model so far is, and None for one whose training failed."""
    jobs, failures, name = [], [], re.sub(r"\W+", "-", step.name)[:80]
    for model, (seed, base) in step.runs.items():
        try:
            if (source := base and sources.get(base, base)) is None and base:
                raise BertologyError(f"It would start from {base}, which was not trained.")
            key = _identify(step.options) | {"base": source and identify(LoadedModel.load(source, device="cpu"))}
        except BertologyError as error:
            failures.append(Failure(model, None, None, None, seed, None, str(error)))
        else:
            folder = out.absolute() / name / f"seed-{seed}-{cell_name(key)[:8]}"
            options, pretrains = step.options | {"seed": seed}, step.kind == "pretrain"
            jobs.append(TrainingJob(model=model, pretrains=pretrains, base=source, folder=folder, options=options))
    return jobs, failures


def train(job: TrainingJob, device: str | None) -> Failure | None:
    """A run that was stopped or killed goes on from its last save."""
    try:
        with show_notices(lambda notice: None):  # they are kept in the folder
            if job.pretrains or job.base is None:
                pretrain(**job.options, base=job.base, out=job.folder, resume=True, device=device)
            else:
                finetune(job.base, **job.options, out=job.folder, resume=True, device=device)
    except Exception as error:
        return job.failure(explain(error))
    return None


def _identify(options: Mapping[str, Any]) -> dict[str, Any]:
    known = {name: value for name, value in options.items() if name != "save_every"}
    for name, value in known.items():
        if name in _SPLITS:
            known[name] = Data.of(value, split=_SPLITS[name]).hash
        elif isinstance(value, Path):
            known[name] = file_hash(value / "vocab.txt" if value.is_dir() else value)
    return known
