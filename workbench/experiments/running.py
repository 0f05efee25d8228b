"""`run_experiment`: compute the cells that are missing, and put all of them together."""

import json
import re
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from bertology.model.devices import pick_device
from bertology.model.errors import BertologyError, collect_notices, notify
from bertology.model.progress import report
from bertology.model.storage import PathLike, expand_home, write_text
from bertology.workbench.experiments.cells import Cell, cell_name, find_cell, write_cell
from bertology.workbench.experiments.cluster import compute_on_cluster, connect
from bertology.workbench.experiments.plan import Failure, Job, plan
from bertology.workbench.experiments.report import ExperimentReport
from bertology.workbench.experiments.spec import read_experiment
from bertology.workbench.probing.report import COLUMNS
from bertology.workbench.results import load_result, provenance
from bertology.workbench.workspace import workspace


def run_experiment(
    path: PathLike, *, out: PathLike | None = None, scheduler: str | None = None, device: str | None = None
) -> ExperimentReport:
    """Run a TOML file's grid of models, tasks, probes, layers and seeds, and write its table and figures to `out`.

    `out` is by default `experiments/<file's name>` in the workspace. Cells found there are not computed again. A cell
    that fails is listed in `failures`, and is tried again next time. `scheduler` is the address of a Dask scheduler.
    """
    experiment, folder = read_experiment(expand_home(path)), output_folder(path, out)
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


def _take_stock(jobs: list[Job], folder: Path) -> tuple[dict[str, Cell], list[Job]]:
    """The cells on disk by name, and the jobs cut down to the rest."""
    cells: dict[str, Cell] = {}
    missing = []
    for job in jobs:
        found = {sites: find_cell(folder, job.key(sites)) for sites in job.cells}
        cells |= {cell_name(cell.key): cell for cell in found.values() if cell}
        if rest := tuple(sites for sites, cell in found.items() if not cell):
            missing.append(replace(job, cells=rest))
    return cells, missing


def _outcomes(jobs: list[Job], client: Any, device: str | None) -> Iterable[Cell | Failure]:
    from bertology.workbench.experiments.work import compute

    if client is not None:
        return compute_on_cluster(client, jobs, device)
    return (outcome for job in jobs for outcome in compute(job, device))


def _assemble(jobs: list[Job], cells: dict[str, Cell], failures: list[Failure], reused: int) -> ExperimentReport:
    """In the order of the grid, whatever order the cells were finished in."""
    rows: list[dict[str, Any]] = []
    notices: list[str] = []
    metrics, models, data, versions = {}, {}, {}, []
    for job in jobs:
        content, task, settings = job.content, job.task, job.settings
        place = {"model": job.model, "step": content["step"], "task": task.name, "probe": settings.name}
        identity = {key: content[key] for key in ("step", "weights", "tokenizer", "precision")}
        models[job.model, content["step"]] = {"model": job.model, **identity}
        data[task.name] = {key: content[key] for key in ("train_hash", "test_hash")}
        for cell in filter(None, (cells.get(cell_name(job.key(sites))) for sites in job.cells)):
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
        provenance=provenance(models=list(models.values()), data=data, cell_versions=versions),
        notices=tuple(dict.fromkeys(notices)),
    )


def _write(result: ExperimentReport, folder: Path) -> None:
    from bertology.workbench.figures import to_booktabs

    # A figure of an earlier grid must not stand beside this one's numbers. Other files in the folder stay.
    with suppress(BertologyError):
        if isinstance(earlier := load_result(folder / "results.parquet"), ExperimentReport):
            for name in _figure_names(earlier):
                (folder / "figures" / name).unlink(missing_ok=True)
    result.save(folder / "results.parquet")
    result.save(folder / "results.csv")
    write_text(folder / "provenance.json", json.dumps({"format_version": 1, **result.provenance}, indent=1) + "\n")
    write_text(folder / "table.tex", to_booktabs(result.summary))
    for name, (task, probe, _) in zip(_figure_names(result), result.headlines, strict=True):
        result.save(folder / "figures" / name, task=task, probe=probe)


def _figure_names(result: ExperimentReport) -> list[str]:
    names: list[str] = []
    for task, probe, _ in result.headlines:
        name = re.sub(r"\W+", "-", f"{task[:80]}-{probe}").strip("-").lower()
        names.append(f"{name}-{len(names)}.pdf" if f"{name}.pdf" in names else f"{name}.pdf")
    return names
