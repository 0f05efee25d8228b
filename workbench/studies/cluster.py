"""The same jobs on a Dask cluster. Workers return their cells; only the models that they train are written by them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from bertology.model.errors import BertologyError, notify

J = TypeVar("J")
R = TypeVar("R")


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


def on_cluster(
    client: Any, work: Callable[[J, str | None], R], jobs: Sequence[J], device: str | None
) -> Iterator[tuple[J, R | Exception]]:
    """Each job as it is finished. Dask gives that of a worker which died to another, a few times before it gives up."""
    from distributed import as_completed

    futures = {client.submit(work, job, device, pure=False): job for job in jobs}
    for future in as_completed(futures, loop=client.loop):
        try:
            outcome = future.result()
        except Exception as error:  # workers that died, or lack the package
            outcome = error
        yield futures[future], outcome
