"""The data of a fine-tuning run: read, checked, split, and turned into training items."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bertology.model.checkpoints import Checkpoint
from bertology.model.errors import BertologyError, notify
from bertology.model.finetuning import items
from bertology.model.finetuning.encoding import Encoder
from bertology.model.finetuning.labels import head_labels, labels_for
from bertology.model.finetuning.tasks import tag_column
from bertology.probes.copies import note_leakage
from bertology.workbench.analyses.tasks.scoring import read_keys
from bertology.workbench.core.reading import Reading
from bertology.workbench.core.task_data import read_records
from bertology.workbench.data import hold_out
from bertology.workbench.data.data import Data


def read_parts(
    reading: Reading, train: Data, dev: Data | None, source: Checkpoint, seed: int
) -> tuple[Reading, list[Any], list[Any], str | None, tuple[str, ...]]:
    """The reading completed by what the data shows, both parts of the data, a token task's column, and the labels."""
    training = read_records(reading.kind, train, labelled=True)
    held = [] if dev is None else read_records(reading.kind, dev, labelled=True)
    if reading.task == "classes" and any(isinstance(example.label, tuple | list) for example in training):
        notify("The labels are lists, so the task is multilabel: each class gets a probability of its own.")
        reading = replace(reading, task="multilabel")
    task = reading.kind
    if task.head == "sequence":
        training, held = labels_for(task, training), held and labels_for(task, held)
    column = tag_column(task, training, reading.columns.get("label")) if task.head == "token" else None
    if column and held:
        tag_column(task, held, column)
    labels = head_labels(task, training, held, column)
    keys = read_keys(source, reading, training)
    if dev is None:
        training, held = hold_out(training, seed=seed, keys=keys)
        notify(f"No dev data was given, so {len(held):,} of {len(training) + len(held):,} examples were held out.")
        head_labels(task, training, [], column)  # what is left must still be worth learning
    else:
        note_leakage(keys, read_keys(source, reading, held), "dev examples", [one.source for one in held])
    if task.name == "tags":
        reading = replace(reading, columns={**reading.columns, "label": column or ""})
    elif task.head == "span":
        reading = replace(reading, no_answer=any(not question.answers for question in training))
    elif task.head == "sequence":
        reading = replace(reading, pairs=training[0].pair is not None)
        if reading.pairs != (held[0].pair is not None):
            raise BertologyError(f"{training[0].source} and {held[0].source}: one has pairs, the other single texts.")
    return reading, training, held, column, labels


def training_items(
    checkpoint: Checkpoint, reading: Reading, records: Sequence[Any], column: str | None
) -> list[items.Item]:
    config = checkpoint.model.config
    with Encoder(checkpoint, max_length=reading.max_length, overlap=reading.overlap) as encoder:
        if column is not None:
            return items.word_items(encoder, records, column, config.labels)
        if config.task == "span":
            return items.question_items(encoder, records, config.causal)
        if config.task == "choice":
            return items.choice_items(encoder, records)
        return items.example_items(encoder, records, config.labels)
