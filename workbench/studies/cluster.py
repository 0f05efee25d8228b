"""The same jobs on a Dask cluster. Workers return their cells, so only this process writes to the output folder."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from bertology.model.errors import BertologyError, notify
from bertology.workbench.studies.cells import AnalysisCell, Cell
from bertology.workbench.studies.plan import AnalysisJob, Failure, ProbeJob, explain


@contextmanager
def connect(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise BertologyError("A scheduler needs Dask. Install the `dask` extra: bertology[dask].") from None
    if not address.strip():  # Dask would quietly start a cluster of its own
        raise BertologyError("The scheduler's address is empty. It looks like tcp://HOST:8786.")
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BertologyError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        if not client.nthreads():
            notify(f"The scheduler at {address} has no workers yet. The run waits for one.")
        yield client


def compute_on_cluster(
    client: Any, jobs: Sequence[ProbeJob | AnalysisJob], device: str | None
) -> Iterator[Cell | AnalysisCell | Failure]:
    from distributed import as_completed

    from bertology.workbench.studies.work import compute_on_worker

    futures = {client.submit(compute_on_worker, job, device, pure=False): job for job in jobs}
    for future in as_completed(futures, loop=client.loop):
        try:
            outcomes = future.result()
        except Exception as error:  # a worker that died, or lacks the package
            outcomes = [futures[future].failure(sites, explain(error)) for sites in futures[future].cells]
        yield from outcomes
