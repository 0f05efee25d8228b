"""What the results of attribution and interventions share."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bertology.workbench.figures.descriptions import Description
from bertology.workbench.results import Result
from bertology.workbench.targets.target import Target

Array = NDArray[Any]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Explanation(Result):
    """A result about one number of the model's output. Over a file, `target` and `foil` are None."""

    explained: str  # such as "logit(are) - logit(is)"
    target: str | None = None
    foil: str | None = None

    def describe(self, kind: str | None = None, **options: Any) -> Description:
        """Tables and terminals get a hyphen for minus; figures get the real sign."""
        drawn = super().describe(kind, **options)
        texts = {name: getattr(drawn, name) for name in ("title", "value_title", "y_title") if hasattr(drawn, name)}
        texts = {name: text.replace(") - logit(", ") − logit(") for name, text in texts.items()}
        return replace(drawn, **texts, note=re.sub(r"(?<= )-(?=\d+\.\d)", "−", drawn.note))

    def __repr__(self) -> str:
        return super().__repr__().replace("\n", f" of {self.explained}\n", 1)


def naming(target: Target) -> dict[str, Any]:
    """The fields of `Explanation`."""
    return {"explained": target.description, "target": target.outcome.name, "foil": target.foil and target.foil.name}


def mean_interval(values: Array) -> tuple[Array, Array, Array]:
    """The mean over the first axis and its 95% t interval. NaNs are left out; one value has no interval."""
    from scipy.special import stdtrit

    values = np.asarray(values, dtype=np.float64)
    count = np.isfinite(values).sum(0)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(values, 0) / count
        error = np.sqrt(np.nansum((values - mean) ** 2, 0) / (count - 1) / count)
    reach = stdtrit(count - 1, 0.975) * error
    return mean, mean - reach, mean + reach
