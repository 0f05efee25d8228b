"""Computes the cells of one job: what `probe` does, but handing over each site as soon as it is finished."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from bertology.model.errors import BertologyError, collect_notices, show_notices
from bertology.probes.activations.extract import vector_sites
from bertology.probes.engine.datasets import suited
from bertology.probes.engine.fitting import fit_probes
from bertology.probes.engine.probing import Probing, Reader
from bertology.workbench.analyses.probing.gathering import Gathering
from bertology.workbench.core.guards import guarded, note_precision
from bertology.workbench.core.loaded import LoadedModel
from bertology.workbench.core.outside import matched, open_model
from bertology.workbench.studies.cells import ROW, AnalysisCell, Cell
from bertology.workbench.studies.identity import identify, identify_call, surroundings
from bertology.workbench.studies.plan import (
    AnalysisJob,
    Failure,
    ProbeJob,
    arguments_of,
    explain,
    hooks_of,
    read_task,
)


@dataclass(frozen=True, kw_only=True)
class _Part(Probing):
    """Some sites of a larger study, whose activations are read in one pass."""

    shared: Callable[..., tuple[Reader, Reader]]

    def readers(self, *, untrained: bool = False) -> tuple[Reader, Reader]:
        return self.shared(untrained=untrained)


def compute(job: ProbeJob | AnalysisJob, device: str | None) -> Iterator[Cell | AnalysisCell | Failure]:
    """One outcome for each cell, in order. Any error is caught, since the other cells may well succeed."""
    try:
        with collect_notices() as common:
            wb = open_model(job.source, device=device, precision=job.content["precision"])
        if isinstance(job, AnalysisJob):
            declared, arguments = arguments_of(job.entry, job.condition)
            _check_unchanged(job, identify(wb) | surroundings(wb) | identify_call(declared, arguments))
            found = declared.call(wb, **arguments)
            yield AnalysisCell(key=job.key(()), results=found if isinstance(found, list) else [found])
            return
        with collect_notices() as read, guarded(wb):
            whole = _prepare(job, wb)
        common += read
    except Exception as error:
        yield from (job.failure(sites, explain(error)) for sites in job.cells)
        return

    @cache
    def shared(*, untrained: bool) -> tuple[Reader, Reader]:
        with collect_notices() as notices:
            readers = whole.readers(untrained=untrained)
        common.extend(notices)
        return readers

    template = _Part(**vars(whole), shared=shared)
    for sites in job.cells:
        outcome: Cell | Failure
        try:
            with collect_notices() as own:
                part, gathering = replace(template, sites=[s for s in whole.sites if s.name in sites]), Gathering()
                gathering.add(job.model, wb, part, fit_probes(part))
                report = gathering.report(wb, part)
            frame = report.frame[list(ROW)].replace([float("inf"), float("-inf")], float("nan"))
            rows: Any = frame.astype(object).where(frame.notna(), None).to_dict("records")
            notices, versions = list(dict.fromkeys(common + own)), report.provenance["versions"]
            outcome = Cell(key=job.key(sites), metric=report.metric, rows=rows, notices=notices, versions=versions)
        except Exception as error:
            outcome = job.failure(sites, explain(error))
        yield outcome


def compute_on_worker(job: ProbeJob | AnalysisJob, device: str | None) -> list[Cell | AnalysisCell | Failure]:
    with show_notices(lambda notice: None):  # they travel in the cells
        return list(compute(job, device))


def _check_unchanged(job: ProbeJob | AnalysisJob, content: dict[str, Any]) -> None:
    # Or a file that changed in the meantime, or differs on a worker, would be stored under the old one's name.
    if changed := [name for name, found in content.items() if found != job.content[name]]:
        raise BertologyError(
            f"What was read here is not what the run began with ({', '.join(changed)}). "
            "Has a file changed, or does a worker have another copy?"
        )


def _prepare(job: ProbeJob, wb: LoadedModel) -> Probing:
    dataset, hashes = read_task(job.task, job.settings.seed, wb.tokenizer)
    note_precision(job.content["precision"])
    _check_unchanged(job, identify(wb) | hashes)
    wb, settings = matched(wb, *dataset.as_given), suited(job.settings, wb.checkpoint, hooks_of(job.task))
    train, test = dataset.items(wb.checkpoint, settings)
    return Probing(
        checkpoint=wb.checkpoint,
        dataset=dataset,
        train=train,
        test=test,
        sites=vector_sites(wb.checkpoint, [name for sites in job.cells for name in sites]),
        settings=settings,
        hooks=hooks_of(job.task),
        cache=True,
    )
