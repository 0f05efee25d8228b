"""`run_experiment`: compute the cells that are missing, and put all of them together."""

import json
import re
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from bertology.model.destinations import check_spares
from bertology.model.devices import pick_device
from bertology.model.errors import BertologyError, collect_notices, notify
from bertology.model.progress import report
from bertology.model.storage import PathLike, expand_home, write_text
from bertology.workbench.analyses.probing.scores import COLUMNS
from bertology.workbench.core.declaration import checked
from bertology.workbench.core.provenance import provenance
from bertology.workbench.core.result import load_result
from bertology.workbench.studies.cells import AnalysisCell, Cell, cell_name, find_cell, write_cell
from bertology.workbench.studies.cluster import compute_on_cluster, connect
from bertology.workbench.studies.plan import AnalysisJob, Failure, ProbeJob, plan
from bertology.workbench.studies.report import ExperimentReport
from bertology.workbench.studies.spec import read_experiment
from bertology.workbench.workspace import workspace

_FILES = ("results.parquet", "results.csv", "provenance.json", "table.tex")


@checked
def run_experiment(
    path: PathLike, *, out: PathLike | None = None, scheduler: str | None = None, device: str | None = None
) -> ExperimentReport:
    """Run a TOML file's probes and analyses on each of its models, and write the tables and figures to `out`.

    `out` is by default `experiments/<file's name>` in the workspace. Cells found there are not computed again. A cell
    that fails is listed in `failures`, and is tried again next time. `scheduler` is the address of a Dask scheduler.
    """
    experiment, folder = read_experiment(expand_home(path)), output_folder(path, out)
    tables = _file_names([entry.name for entry in experiment.analyses], ".csv")
    check_spares([folder / name for name in (*_FILES, *(f"analyses/{table}" for table in tables))], experiment.sources)
    if scheduler is None:
        pick_device(device)
    with connect(scheduler) if scheduler is not None else nullcontext() as client:
        _make(folder / "cells")
        with collect_notices() as notices:
            jobs, failures = plan(experiment)
        cells, missing = _take_stock(jobs, folder / "cells")
        reused, total = len(cells), sum(len(job.cells) for job in missing)
        report("Cells", 0, total, f"{reused} already done")
        for done, outcome in enumerate(_outcomes(missing, client, device), 1):
            if isinstance(outcome, Failure):
                failures.append(outcome)
                notify(str(outcome))
            else:
                write_cell(folder / "cells", outcome)
                cells[cell_name(outcome.key)] = outcome
            report("Cells", done, total, f"{reused} already done")

    result = _assemble(jobs, cells, failures, reused)
    for notice in result.notices:  # those of cells that were kept, or computed elsewhere, have not been shown yet
        notify(notice)
    result = replace(
        result,
        provenance={"experiment": experiment.document, **result.provenance},
        notices=tuple(dict.fromkeys([*notices, *result.notices, *map(str, failures)])),
    )
    _write(result, folder)
    return result


def output_folder(path: PathLike, out: PathLike | None) -> Path:
    return workspace() / "experiments" / Path(path).stem if out is None else expand_home(out)


def _make(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BertologyError(f"Cannot write {folder}: {error.strerror or error}.") from error


def _take_stock(
    jobs: list[ProbeJob | AnalysisJob], folder: Path
) -> tuple[dict[str, Cell | AnalysisCell], list[ProbeJob | AnalysisJob]]:
    """The cells on disk by name, and the jobs cut down to the rest."""
    cells: dict[str, Cell | AnalysisCell] = {}
    missing: list[ProbeJob | AnalysisJob] = []
    for job in jobs:
        found = {sites: find_cell(folder, job.key(sites)) for sites in job.cells}
        cells |= {cell_name(cell.key): cell for cell in found.values() if cell}
        if rest := tuple(sites for sites, cell in found.items() if not cell):
            missing.append(replace(job, cells=rest))
    return cells, missing


def _outcomes(
    jobs: list[ProbeJob | AnalysisJob], client: Any, device: str | None
) -> Iterable[Cell | AnalysisCell | Failure]:
    from bertology.workbench.studies.work import compute

    if client is not None:
        return compute_on_cluster(client, jobs, device)
    return (outcome for job in jobs for outcome in compute(job, device))


def _assemble(
    jobs: list[ProbeJob | AnalysisJob], cells: dict[str, Cell | AnalysisCell], failures: list[Failure], reused: int
) -> ExperimentReport:
    """In the order of the grid, whatever order the cells were finished in."""
    rows: list[dict[str, Any]] = []
    notices: list[str] = []
    metrics, models, data, versions, analyses = {}, {}, {}, [], []
    for job in jobs:
        content, found = job.content, [cells.get(cell_name(job.key(sites))) for sites in job.cells]
        identity = {key: content[key] for key in ("step", "weights", "tokenizer", "precision")}
        models[job.model, content["step"]] = {"model": job.model, **identity}
        if isinstance(job, AnalysisJob):
            for result in found[0].results if isinstance(found[0], AnalysisCell) else ():
                analyses.append((job.entry.name, job.model, content["step"], result))
                notices += result.notices
            continue
        task, settings = job.task, job.settings
        place = {"model": job.model, "step": content["step"], "task": task.name, "probe": settings.name}
        data[task.name] = {key: content[key] for key in ("train_hash", "test_hash")}
        for cell in (cell for cell in found if isinstance(cell, Cell)):
            rows += [{**place, "pooling": settings.pooling, "seed": settings.seed, **row} for row in cell.rows]
            notices += cell.notices
            metrics[task.name, settings.name] = cell.metric
            versions += [cell.versions] * (cell.versions not in versions)
    if len(versions) > 1:
        notices.append("The cells were computed with different versions of the libraries. See the provenance.")
    types = dict.fromkeys(("step", "layer", "head"), "Int64") | dict.fromkeys(("value", "low", "high"), "float64")
    return ExperimentReport(
        rows=pd.DataFrame(rows, columns=COLUMNS).astype(types),
        headlines=tuple((*group, metric) for group, metric in metrics.items()),
        failures=pd.DataFrame(failures, columns=Failure._fields).astype({"step": "Int64", "seed": "Int64"}),
        computed=len(cells) - reused,
        reused=reused,
        analyses=tuple(analyses),
        provenance=provenance(models=list(models.values()), data=data, cell_versions=versions),
        notices=tuple(dict.fromkeys(notices)),
    )


def _write(result: ExperimentReport, folder: Path) -> None:
    from bertology.workbench.figures import to_booktabs, to_csv

    # A figure of an earlier grid must not stand beside this one's numbers. Other files in the folder stay.
    with suppress(BertologyError):
        if isinstance(earlier := load_result(folder / "results.parquet"), ExperimentReport):
            for name in _figure_names(earlier):
                (folder / "figures" / name).unlink(missing_ok=True)
            for name in _file_names(earlier.names, ".csv"):
                (folder / "analyses" / name).unlink(missing_ok=True)
    result.save(folder / "results.parquet")
    result.save(folder / "results.csv")
    write_text(folder / "provenance.json", json.dumps({"format_version": 1, **result.provenance}, indent=1) + "\n")
    write_text(folder / "table.tex", to_booktabs(result.summary))
    for name, (task, probe, _) in zip(_figure_names(result), result.headlines, strict=True):
        result.save(folder / "figures" / name, task=task, probe=probe)
    for file, name in zip(_file_names(result.names, ".csv"), result.names, strict=True):
        write_text(folder / "analyses" / file, to_csv(result.table(name)))


def _figure_names(result: ExperimentReport) -> list[str]:
    return _file_names([f"{task[:80]}-{probe}" for task, probe, _ in result.headlines], ".pdf")


def _file_names(titles: Iterable[str], ending: str) -> list[str]:
    names: list[str] = []
    for title in titles:
        name = re.sub(r"\W+", "-", title[:100]).strip("-").lower()
        names.append(f"{name}-{len(names)}{ending}" if name + ending in names else name + ending)
    return names
