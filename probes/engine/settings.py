"""The choices that a probing run takes, checked before any work is done."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from bertology.model.errors import BertologyError, check_choice

PROBES = ("linear", "ridge", "mlp", "structural", "cosine", "mix")
CONTROLS = ("control-task", "random-weights")
PROBE_POOLINGS = ("mean", "first", "last", "cls")

_RANDOM_PROBES = ("mlp", "structural", "mix")
_SEEDS_WHERE_RANDOM = 3


@dataclass(frozen=True, kw_only=True)
class ProbeSettings:
    probe: Any = "linear"  # a name in PROBES, or a scikit-learn estimator
    pooling: str = "mean"
    controls: tuple[str, ...] = CONTROLS
    description_length: bool = False
    C: float | None = None
    rank: int = 128
    seed: int = 0
    seed_count: int | None = None

    def __post_init__(self) -> None:
        if isinstance(self.probe, str):
            check_choice("probe", self.probe, PROBES)
        elif isinstance(self.probe, type) or not all(hasattr(self.probe, name) for name in ("fit", "get_params")):
            raise BertologyError(
                f"A probe is one of {', '.join(PROBES)}, or a scikit-learn estimator such as SVC(), not {self.probe!r}."
            )
        check_choice("pooling", self.pooling, PROBE_POOLINGS)
        for name, value, least in (("rank", self.rank, 1), ("seed", self.seed, 0), ("seeds", self.seed_count, 1)):
            if value is not None and not (isinstance(value, int) and least <= value < 2**31):
                raise BertologyError(f"{name} must be a whole number of {least} or more, not {value!r}.")
        if self.C is not None and self.probe not in ("linear", "ridge", "mix"):
            raise BertologyError(f"C sets the penalty of a linear probe; the {self.name} probe has none.")
        if self.C is not None and not 0 < self.C < float("inf"):
            raise BertologyError(f"C must be a number above 0, not {self.C!r}.")

    @property
    def name(self) -> str:
        return self.probe if isinstance(self.probe, str) else type(self.probe).__name__

    @property
    def seeds(self) -> range:
        is_random = self.probe in _RANDOM_PROBES if isinstance(self.probe, str) else bool(unseeded(self.probe))
        return range(self.seed, self.seed + (self.seed_count or (_SEEDS_WHERE_RANDOM if is_random else 1)))


def unseeded(estimator: Any) -> list[str]:
    """The `random_state` parameters that the user has left open, those of a pipeline's steps included."""
    return [name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None]


def parse_controls(controls: str | Iterable[str]) -> tuple[str, ...]:
    names = [name.strip() for name in controls.split(",")] if isinstance(controls, str) else list(controls)
    for name in names:
        check_choice("control", name, ("all", "none", *CONTROLS))
    if "none" in names and len(names) > 1:
        raise BertologyError("The control 'none' cannot be combined with others.")
    return tuple(name for name in CONTROLS if name in names or "all" in names)
