"""Predictions beside the data's labels, and the task's metrics on them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import pandas as pd

from bertology.model.checkpoints import Checkpoint
from bertology.model.hooks import Hooks
from bertology.model.records import Example, Question, Sentence
from bertology.workbench.finetuning import metrics
from bertology.workbench.finetuning.metrics import Metrics
from bertology.workbench.finetuning.reading import Reading
from bertology.workbench.finetuning.tables import prediction_table
from bertology.workbench.finetuning.tasks import Task, is_labelled

Counts = dict[str, tuple[int, int, int]]  # by label: right, predicted, in the data


@dataclass(frozen=True)
class Scores:
    metrics: Metrics
    predictions: pd.DataFrame
    counts: Counts = field(default_factory=dict)

    @property
    def by_label(self) -> pd.DataFrame:
        rows = [(label, *metrics.precision_recall(*n).values(), n[2]) for label, n in self.counts.items()]
        return pd.DataFrame(rows, columns=["label", "f1", "precision", "recall", "count"])


def score(
    checkpoint: Checkpoint,
    reading: Reading,
    records: Sequence[Any],
    *,
    column: str | None = None,
    names: Sequence[str] | None = None,
    hooks: Hooks = None,
) -> Scores:
    """`column` holds a token task's tags. `names` are the data's names for the model's labels, where they differ."""
    task, table = reading.kind, prediction_table(checkpoint, reading, records, hooks)
    if names is not None:
        table["prediction"] = table["prediction"].map(dict(zip(checkpoint.model.config.labels, names, strict=True)))
    if task.head == "span":
        return _answers(records, table)
    if task.head == "choice":
        table["label"] = [item.label for item in records]
        table["correct"] = table["label"] == table["prediction"]
        chance = sum(1 / len(item.choices) for item in records) / len(records)
        return Scores({"accuracy": float(table["correct"].mean()), "chance_baseline": chance}, table)
    return _examples(task, records, table) if column is None else _tags(records, column, table)


def _label_counts(gold: Sequence[str], predicted: Sequence[str]) -> Counts:
    right = Counter(one for one, other in zip(gold, predicted, strict=True) if one == other)
    guessed, there = Counter(predicted), Counter(gold)
    return {label: (right[label], guessed[label], there[label]) for label in sorted(guessed | there)}


def _examples(task: Task, examples: Sequence[Example], table: pd.DataFrame) -> Scores:
    gold: list[Any] = [example.label for example in examples]
    predicted = table["prediction"].tolist()
    table["label"] = gold
    if task.is_number:
        return Scores(metrics.number_metrics(gold, predicted, task.metrics), table)
    table["correct"] = table["label"] == table["prediction"]
    return Scores(metrics.class_metrics(gold, predicted, task.metrics), table, _label_counts(gold, predicted))


def _tags(sentences: Sequence[Sentence], column: str, table: pd.DataFrame) -> Scores:
    gold = [sentence.labels(column) for sentence in sentences]
    table["label"] = [tag for tags in gold for tag in tags]
    table["correct"] = table["label"] == table["prediction"]
    if column == "bio":
        stream = iter(table["prediction"].tolist())
        counts = metrics.entity_counts(gold, [list(islice(stream, len(tags))) for tags in gold])
        totals = (sum(three[index] for three in counts.values()) for index in range(3))
        return Scores(metrics.precision_recall(*totals), table, counts)
    table = table[[is_labelled(tag, column) for tag in table["label"]]].reset_index(drop=True)
    tags, predicted = table["label"].tolist(), table["prediction"].tolist()
    return Scores(
        metrics.class_metrics(tags, predicted, ("accuracy", "macro_f1")), table, _label_counts(tags, predicted)
    )


def _answers(questions: Sequence[Question], table: pd.DataFrame) -> Scores:
    gold = [[answer.text for answer in question.answers or ()] for question in questions]
    exact, f1 = zip(*map(metrics.answer_scores, table["prediction"].tolist(), gold), strict=True)
    table = table.assign(label=[" | ".join(dict.fromkeys(texts)) for texts in gold], exact_match=exact, f1=f1)
    return Scores(metrics.answer_metrics(exact, f1, [bool(texts) for texts in gold]), table)
