"""Times us and the peers in turn, after checking that all give the same answer."""

import statistics
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.rates import best_rate, operations

Work = Callable[[], Any]


@dataclass(frozen=True, kw_only=True)
class Race:
    """`peers` has each library's work under each of its settings. `agrees(ours, theirs)` says how close, or raises."""

    name: str
    ours: Work
    peers: Mapping[str, Mapping[str, Work]]
    agrees: Callable[[Any, Any], str]
    targets: tuple[float, float] | None = None  # on any processor, and on AMD with AVX-512
    repeats: int = 1  # of each round, for work too short to time once
    precision: str | None = "float32"  # of its products; None where they are not what takes the time


@dataclass(frozen=True)
class Row:
    race: Race
    seconds: list[float]  # of each round
    peers: dict[str, list[float]]  # the fastest first
    rates: tuple[float, float] | None  # operations a second: ours, and the best of a single product
    agreement: str

    def speed_ups(self, peer: str) -> list[float]:
        """Round by round, so that a machine's slow minute falls on both sides."""
        return [theirs / ours for theirs, ours in zip(self.peers[peer], self.seconds, strict=True)]


def timed(work: Work) -> tuple[float, Any]:
    start = time.perf_counter()
    answer = work()
    return time.perf_counter() - start, answer


def run(race: Race, rounds: int) -> Row:
    done, answer = operations(race.ours)
    finalists, agreements = {}, {}
    for library, settings in race.peers.items():
        heat = {}
        for setting, work in settings.items():
            name = ", ".join(filter(None, (library, setting)))
            taken, theirs = timed(work)
            agreements[name] = race.agrees(answer, theirs)
            # A library's first run pays for its set-up, so it has a second.
            heat[name] = (timed(work)[0] if not heat and len(settings) > 1 else taken), work
            print(f"{race.name}. {name}: {heat[name][0]:.3g} s", file=sys.stderr)
        best = min(heat, key=lambda name: heat[name][0])
        finalists[best] = heat[best][1]
    del answer, theirs

    times: dict[str, list[float]] = {name: [] for name in ("ours", *finalists)}
    rates = []
    for number in range(rounds):
        rates += [best_rate(race.precision)] if race.precision else []
        for name in [*times][:: -1 if number % 2 else 1]:
            work = finalists.get(name, race.ours)
            times[name].append(statistics.median(timed(work)[0] for _ in range(race.repeats)))
    ours = times.pop("ours")
    peers = dict(sorted(times.items(), key=lambda peer: statistics.median(peer[1])))
    reached = (done / statistics.median(ours), max(rates)) if rates else None
    return Row(race, ours, peers, reached, agreements[next(iter(peers))])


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
