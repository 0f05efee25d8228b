"""Times us and a peer in turn, after checking that both give the same answer."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from bertology.model import kernels

Work = Callable[[], Any]


@dataclass(frozen=True)
class Entry:
    """One way for us to do the work. `agrees(ours, theirs)` says how close the answers are, or raises."""

    name: str
    work: Work
    agrees: Callable[[Any, Any], str]
    target: float
    uses_kernel: bool = True
    remark: Callable[[float], str] | None = None  # from our seconds


@dataclass(frozen=True)
class Race:
    peer_name: str
    peer: Work
    entries: list[Entry]
    repeats: int = 1  # of each round, for work too short to time once


@dataclass(frozen=True)
class Row:
    name: str
    peer_name: str
    peer_seconds: float
    seconds: float
    plain_seconds: float | None  # ours, with torch's default kernel
    target: float
    agreement: str
    remark: str


def timed(work: Work) -> tuple[float, Any]:
    start = time.perf_counter()
    answer = work()
    return time.perf_counter() - start, answer


def run(race: Race, rounds: int) -> Iterator[Row]:
    """Medians over the rounds. Our time without the kernel choice is from the first round only."""
    peer_times: list[float] = []
    times: dict[str, list[float]] = {entry.name: [] for entry in race.entries}
    plain: dict[str, list[float]] = {entry.name: [] for entry in race.entries}
    agreements = {}
    for number in range(rounds * race.repeats):
        seconds, theirs = timed(race.peer)
        peer_times.append(seconds)
        for entry in race.entries:
            seconds, ours = timed(entry.work)
            times[entry.name].append(seconds)
            if number == 0:
                agreements[entry.name] = entry.agrees(ours, theirs)
            del ours
            if number < race.repeats and entry.uses_kernel and kernels.kernel() != "torch":
                with default_kernel():
                    plain[entry.name].append(timed(entry.work)[0])
    for entry in race.entries:
        ours = statistics.median(times[entry.name])
        without = statistics.median(plain[entry.name]) if plain[entry.name] else None
        remark = entry.remark(ours) if entry.remark else ""
        row = Row(
            entry.name,
            race.peer_name,
            statistics.median(peer_times),
            ours,
            without,
            entry.target,
            agreements[entry.name],
            remark,
        )
        print(row, file=sys.stderr, flush=True)
        yield row


@contextmanager
def default_kernel() -> Iterator[None]:
    chosen = kernels.kernel()
    try:
        _choose("torch")
        yield
    finally:
        _choose(chosen)


def _choose(kernel: str) -> None:
    os.environ["BERTOLOGY_KERNEL"] = kernel
    kernels.kernel.cache_clear()


def within(share: float) -> Callable[[Any, Any], str]:
    """The largest difference must be under this share of the largest value."""

    def agrees(ours: Any, theirs: Any) -> str:
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        if ours.shape != theirs.shape:
            raise SystemExit(f"The answers differ in shape: {ours.shape} and {theirs.shape}.")
        error = np.abs(ours - theirs).max() / np.abs(theirs).max()
        if not error <= share:
            raise SystemExit(f"The answers differ by {error:.1e} of their scale, more than {share:.0e}.")
        return f"within {error:.0e}"

    return agrees
