"""Predictions beside the data's labels, and the task's metrics on them."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pandas as pd

from bertology.model.checkpoints.checkpoint import Checkpoint
from bertology.model.finetuning.encoding import input_length
from bertology.model.finetuning.metrics import answer_scores, precision_recall, task_metrics
from bertology.model.finetuning.tasks import is_labelled
from bertology.model.hooks import Hooks
from bertology.probes.copies import as_read
from bertology.workbench.analyses.tasks.results import Evaluation
from bertology.workbench.analyses.tasks.tables import beside_predictions, prediction_table
from bertology.workbench.core.means import beside
from bertology.workbench.core.reading import Reading


def read_keys(checkpoint: Checkpoint, reading: Reading, records: Sequence[Any]) -> list[Hashable]:
    """Equal for records that give the model the same pieces, after any cut."""
    return as_read(records, checkpoint.tokenizer, input_length(checkpoint, reading.kind.head, reading.max_length))


def score_task(
    checkpoint: Checkpoint,
    reading: Reading,
    records: Sequence[Any],
    *,
    column: str | None = None,
    names: Sequence[str] | None = None,
    others: pd.DataFrame | None = None,
    words: Mapping[str, list[str]] | None = None,
    hooks: Hooks = None,
) -> Evaluation:
    """`column` holds a token task's tags. `names` are the data's names for the model's labels, where they differ.

    `others` and `words` are the user's other columns, of the records and of their words.
    """
    task, table = reading.kind, prediction_table(checkpoint, reading, records, hooks)
    labels = checkpoint.model.config.labels
    renamed = dict(zip(labels, names or labels, strict=True))
    if names is not None and not task.multi_label:
        table["prediction"] = table["prediction"].map(renamed)
    if task.multi_label:  # both in the order of the model's labels, so that equal sets are equal
        order = list(renamed.values()).index
        table["prediction"] = [
            tuple(sorted({*map(renamed.__getitem__, one)}, key=order)) for one in table["prediction"]
        ]
        table["label"] = [tuple(sorted({*record.label}, key=order)) for record in records]
    elif task.head == "span":
        gold = [[answer.text for answer in question.answers or ()] for question in records]
        exact, f1 = zip(*map(answer_scores, table["prediction"].tolist(), gold), strict=True)
        table = table.assign(label=[" | ".join(dict.fromkeys(texts)) for texts in gold], exact_match=exact, f1=f1)
    elif column is None:
        table["label"] = [record.label for record in records]
    else:
        table["label"] = [tag for sentence in records for tag in sentence.labels(column)]
        table = beside(table, pd.DataFrame(words) if words else None)
        table = table[[is_labelled(tag, column) for tag in table["label"]]].reset_index(drop=True)
    if task.head != "span" and not task.is_number:
        table["correct"] = table["label"] == table["prediction"]
    metrics, counts = task_metrics(task, table, entities=column == "bio")
    rows = [(label, *precision_recall(*three).values(), three[2]) for label, three in counts.items()]
    return Evaluation(
        task=task.name,
        metrics=metrics,
        examples=len(records),
        predictions=beside_predictions(table, others),
        by_label=pd.DataFrame(rows, columns=["label", "f1", "precision", "recall", "count"]),
    )
