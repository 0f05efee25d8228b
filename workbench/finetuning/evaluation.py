"""Score a fine-tuned model on labelled data."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING

from bertology.model.errors import BertologyError, collect_notices, notify
from bertology.model.hooks import Hooks
from bertology.workbench.finetuning.labels import match_classes, match_tags
from bertology.workbench.finetuning.metrics import Metrics
from bertology.workbench.finetuning.reading import reading_for
from bertology.workbench.finetuning.results import Evaluation
from bertology.workbench.finetuning.scoring import score
from bertology.workbench.finetuning.tasks import Columns, Data, read_records, source_hash, tag_column

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench


def evaluate(
    wb: "Workbench",
    data: Data,
    *,
    task: str | None = None,
    text_column: str | None = None,
    pair_column: str | None = None,
    label_column: str | None = None,
    label_map: Mapping[str, str] | None = None,
    max_length: int | None = None,
    overlap: int | None = None,
    max_answer_length: int | None = None,
    no_answer: bool | None = None,
    hooks: Hooks = None,
) -> Evaluation:
    """The task's metrics on files, a data set's name (its dev part) or records.

    What is left out is as in fine-tuning, for a model of ours. Labels are matched by name; `label_map` gives the
    data's name for a label of the model, or for an entity type. `no_answer` says whether the model may decline to
    answer: by default it may if it was trained on unanswerable questions, or if the data has some.
    """
    with collect_notices() as notices:
        reading = reading_for(wb, task, Columns(text_column, pair_column, label_column))
        kind = reading.kind
        if wb.config.multi_label:
            raise BertologyError(f"{wb.name} gives several classes a text, which `evaluate` does not score.")
        records = read_records(kind, data, reading.columns, split="dev", labelled=True)
        reading = reading.suited_to(records).given(
            max_length=max_length, overlap=overlap, max_answer_length=max_answer_length, no_answer=no_answer
        )
        column = names = None
        if kind.head == "token":
            column = tag_column(kind, records, reading.columns.label)
            names = match_tags(wb.config.labels, records, column, label_map)
        elif kind.head == "sequence" and not kind.is_number:
            names = match_classes(kind, wb.config.labels, records, label_map)
        elif label_map:
            raise BertologyError(f"label_map is for classes and tags, and {wb.name} gives {kind.gives}.")
        scores = score(wb.checkpoint, reading, records, column=column, names=names, hooks=hooks)
        if extra := [label for label, (_, _, there) in scores.counts.items() if not there]:
            notify(f"The model predicted {', '.join(extra[:20])}, which the data never has; each counts as an error.")
        note_undefined(scores.metrics)
    settings = asdict(reading) | {"data": source_hash(data, "dev"), "label_map": label_map}
    return Evaluation(
        task=kind.name,
        metrics=scores.metrics,
        examples=len(records),
        predictions=scores.predictions,
        by_label=scores.by_label,
        provenance=wb.provenance(hooks=hooks, **settings),
        notices=tuple(notices),
    )


def note_undefined(metrics: Metrics) -> None:
    if undefined := [name for name, value in metrics.items() if math.isnan(value)]:
        notify(f"No value for {' and '.join(undefined)}: the labels or the predictions are all the same.")
