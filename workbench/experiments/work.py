"""Computes the cells of one job: what `probe` does, but handing over each site as soon as it is finished."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from bertology.model.errors import BertologyError, collect_notices, show_notices
from bertology.model.sites import expand
from bertology.workbench.core import Workbench
from bertology.workbench.experiments.cells import ROW, Cell
from bertology.workbench.experiments.plan import Failure, Job, explain, hooks_of, identify, read_task
from bertology.workbench.probing.datasets import note_overlap
from bertology.workbench.probing.gathering import Gathering
from bertology.workbench.probing.running import run_study
from bertology.workbench.probing.study import Reader, Study


@dataclass(frozen=True, kw_only=True)
class _Part(Study):
    """Some sites of a larger study, whose activations are read in one pass."""

    shared: Callable[..., tuple[Reader, Reader]]

    def readers(self, *, untrained: bool = False) -> tuple[Reader, Reader]:
        return self.shared(untrained=untrained)


def compute(job: Job, device: str | None) -> Iterator[Cell | Failure]:
    """One outcome for each cell, in order. Any error is caught, since the other cells may well succeed."""
    try:
        with collect_notices() as common:
            whole = _prepare(job, device)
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
                gathering.add(job.model, part, run_study(part))
                report = gathering.report(part, {}, [])
            frame = report.frame[list(ROW)].replace([float("inf"), float("-inf")], float("nan"))
            rows: Any = frame.astype(object).where(frame.notna(), None).to_dict("records")
            notices, versions = list(dict.fromkeys(common + own)), report.provenance["versions"]
            outcome = Cell(key=job.key(sites), metric=report.metric, rows=rows, notices=notices, versions=versions)
        except Exception as error:
            outcome = job.failure(sites, explain(error))
        yield outcome


def compute_on_worker(job: Job, device: str | None) -> list[Cell | Failure]:
    with show_notices(lambda notice: None):  # they travel in the cells
        return list(compute(job, device))


def _prepare(job: Job, device: str | None) -> Study:
    wb = Workbench.load(job.source, device=device, precision=job.content["precision"])
    dataset, hashes = read_task(job.task, job.settings.seed)
    # Or a file that changed in the meantime, or differs on a worker, would be stored under the old one's name.
    if changed := [name for name, found in (identify(wb) | hashes).items() if found != job.content[name]]:
        raise BertologyError(
            f"What was read here is not what the run began with ({', '.join(changed)}). "
            "Has a file changed, or does a worker have another copy?"
        )
    train, test = dataset.items(wb, job.settings)
    note_overlap(train, test)
    return Study(
        wb=wb,
        dataset=dataset,
        train=train,
        test=test,
        sites=[site for sites in job.cells for name in sites for site in expand(name, wb.config)],
        settings=job.settings,
        hooks=hooks_of(job.task),
        cache=True,
    )
