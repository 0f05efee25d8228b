"""What a pretraining run has measured."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from bertology.model.errors import check_choice
from bertology.workbench.core.result import Result
from bertology.workbench.figures.descriptions import Curves, Series

_AXES = {"step": "Step", "tokens": "Tokens", "seconds": "Seconds"}
Scale = Literal["linear", "log"]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PretrainingResult(Result):
    """`history` has a row for each line of the log, NaN where not measured; its held-out values are all on one sample.

    `metrics` are those of the latest such row, or for a finished run on a sample that is sixteen times as large.

    Figures take `x` (step, tokens or seconds) and `x_scale` (linear or log).
    """

    kinds: ClassVar[tuple[str, ...]] = ("loss", "accuracy")

    folder: str
    finished: bool
    metrics: Mapping[str, float]
    history: pd.DataFrame

    @property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"metric": list(self.metrics), "value": pd.Series(list(self.metrics.values()), dtype=float)}
        )

    def _draw_loss(self, *, x: str = "step", x_scale: Scale = "linear") -> Curves:
        names = {"train_mlm_loss": "Training", "mlm_loss": "Held out", "frequency_loss": "Frequencies alone"}
        return self._curves(names, "Masked-word loss", x, x_scale)

    def _draw_accuracy(self, *, x: str = "step", x_scale: Scale = "linear") -> Curves:
        names = {"mlm_accuracy": "Masked word", "nsp_accuracy": "Next sentence"}
        return self._curves(names, "Held-out accuracy", x, x_scale)

    def _curves(self, names: Mapping[str, str], y_title: str, x: str, x_scale: Scale) -> Curves:
        check_choice("x axis", x, _AXES)
        check_choice("x scale", x_scale, ("linear", "log"))
        series = []
        for column, name in names.items():
            if column in self.history:
                rows = self.history.dropna(subset=column)
                if column != "train_mlm_loss" and "frequency_loss" in rows:
                    # That loss changes only with the sample. Logs of release 0.1.0 end on a larger one.
                    rows = rows[np.isclose(rows["frequency_loss"], rows["frequency_loss"].iloc[0], rtol=1e-5)]
                xs, ys = rows[x].to_numpy(), rows[column].to_numpy()
                series.append(Series(name=name, x=xs, y=ys, baseline=column == "frequency_loss"))
        return Curves(series=tuple(series), x_title=_AXES[x], y_title=y_title, x_scale=x_scale)
