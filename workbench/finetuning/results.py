"""What fine-tuning, evaluation and prediction return."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from bertology.model.errors import BertologyError
from bertology.workbench.figures.descriptions import Bars, Curves, Grid, Heatmap, Scatter, Series
from bertology.workbench.results import Result

_MOST_BARS = 60


def _rows(values: Mapping[str, float]) -> pd.DataFrame:
    return pd.DataFrame({"metric": list(values), "value": np.array(list(values.values()), dtype=float)})


def _curves(history: pd.DataFrame) -> Grid:
    def series(column: str) -> Series:
        rows, name = history.dropna(subset=column), column.removeprefix("dev_")
        return Series(name=name, x=rows["step"].to_numpy(), y=rows[column].to_numpy(), baseline="baseline" in name)

    scores = [name for name in history.columns if name.startswith("dev_") and not re.search("rmse|answerable", name)]
    columns = {"Training loss": [name for name in history.columns if name == "train_loss"], "Dev score": scores}
    panels = [
        Curves(series=tuple(map(series, names)), x_title="Step", y_title=y) for y, names in columns.items() if names
    ]
    if not panels:
        raise BertologyError("This run has logged nothing to draw yet.")
    return Grid(panels=tuple(panels), columns=1, shared_scale=False)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Evaluation(Result):
    """`metrics` has the task's main metric first. `predictions` sets each prediction beside the data's `label`.

    `by_label` has the F1, precision, recall and count of each class, tag or entity type.
    """

    kinds: ClassVar[tuple[str, ...]] = ("bars", "labels", "confusion", "scatter")

    task: str
    metrics: Mapping[str, float]
    examples: int
    predictions: pd.DataFrame
    by_label: pd.DataFrame

    @property
    def frame(self) -> pd.DataFrame:
        return _rows({**self.metrics, "examples": self.examples})

    def _draw_bars(self) -> Bars:
        shown = {name: value for name, value in self.metrics.items() if name != "rmse"}  # not on the others' scale
        return Bars(title=self.task, labels=tuple(shown), values=np.array([list(shown.values())]), value_title="Score")

    def _draw_labels(self) -> Bars:
        self._require_labels("labels")
        values = self.by_label[["precision", "recall"]].to_numpy(float).T
        labels = tuple(self.by_label["label"])
        return Bars(title=self.task, labels=labels, values=values, groups=("Precision", "Recall"), value_title="Score")

    def _draw_confusion(self) -> Heatmap:
        self._require_labels("confusion")
        gold, predicted = self.predictions["label"], self.predictions["prediction"]
        labels = sorted({*gold, *predicted})
        counts = pd.crosstab(gold, predicted).reindex(index=labels, columns=labels, fill_value=0)
        return Heatmap(
            title=self.task,
            values=counts.div(counts.sum(axis=1), axis=0).to_numpy(float),
            rows=tuple(labels),
            columns=tuple(labels),
            row_title="Label",
            column_title="Prediction",
            value_title="Share of the row",
            limits=(0.0, 1.0),
            annotate=len(labels) <= 8,
        )

    def _draw_scatter(self) -> Scatter:
        if "pearson" not in self.metrics:
            raise BertologyError(f"The scatter figure is for a task with a number, not for {self.task}.")
        points = self.predictions[["label", "prediction"]].to_numpy(float)
        texts = tuple(self.predictions["text"])
        return Scatter(title=self.task, points=points, texts=texts, x_title="Label", y_title="Prediction")

    def _require_labels(self, kind: str) -> None:
        if self.by_label.empty:
            raise BertologyError(f"The {kind} figure is for a task with classes or tags, not for {self.task}.")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FinetuningRun(Result):
    """`folder` is the new model, and `evaluation` its scores on the dev data. `history` is the run's log."""

    kinds: ClassVar[tuple[str, ...]] = ("curves",)

    folder: str
    evaluation: Evaluation
    history: pd.DataFrame
    train_examples: int
    steps: int
    train_loss: float  # the mean over the last epoch

    @property
    def metrics(self) -> Mapping[str, float]:
        return self.evaluation.metrics

    @property
    def frame(self) -> pd.DataFrame:
        sizes = {"train_examples": self.train_examples, "dev_examples": self.evaluation.examples, "steps": self.steps}
        return _rows({**self.metrics, "train_loss": self.train_loss, **sizes})

    def _draw_curves(self) -> Grid:
        return _curves(self.history)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FinetuningLog(Result):
    """A row for each line of a run's log: step, epoch, train_loss, and after each epoch dev_accuracy or the like."""

    kinds: ClassVar[tuple[str, ...]] = ("curves",)

    history: pd.DataFrame

    @property
    def frame(self) -> pd.DataFrame:
        return self.history.copy()

    def _draw_curves(self) -> Grid:
        return _curves(self.history)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TaskPredictions(Result):
    """A fine-tuned model's outputs. `prediction` holds a class, a number, a tag, an answer or a choice."""

    kinds: ClassVar[tuple[str, ...]] = ("bars",)

    task: str
    table: pd.DataFrame

    @property
    def frame(self) -> pd.DataFrame:
        return self.table.copy()

    def _draw_bars(self) -> Bars:
        """For one input, each row's probability. For a file, how often each prediction was made."""
        table = self.table
        if "id" in table or "sentence" in table:
            if "probability" not in table or "start" in table:
                raise BertologyError("Numbers and answers for a whole file have no figure. Save them as a table.")
            counts = table["prediction"].astype(str).value_counts()
            note = f"the {_MOST_BARS} most frequent" if len(counts) > _MOST_BARS else ""
            counts = counts.head(_MOST_BARS)
            return Bars(labels=tuple(counts.index), values=counts.to_numpy(float)[None], value_title="Count", note=note)
        if "probability" not in table:
            return Bars(labels=(self.task,), values=table["prediction"].to_numpy(float)[None], value_title="Prediction")
        labels = table["word"] + ": " + table["prediction"] if "word" in table else table["prediction"]
        return Bars(
            labels=tuple(label or "(no answer)" for label in labels),
            values=table["probability"].to_numpy(float)[None],
            value_title="Probability",
        )
