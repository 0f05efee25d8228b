"""The data of a fine-tuning run: read, checked, split, and turned into training items."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from bertology.model.checkpoints import Checkpoint
from bertology.model.errors import BertologyError, notify
from bertology.model.finetuning import items
from bertology.model.finetuning.encoding import Encoder
from bertology.model.finetuning.labels import head_labels
from bertology.model.finetuning.tasks import tag_column
from bertology.model.records import Example, Question, Sentence
from bertology.workbench.core.reading import Reading
from bertology.workbench.core.task_data import read_records
from bertology.workbench.data import hold_out
from bertology.workbench.data.data import Data


def read_parts(
    reading: Reading, train: Data, dev: Data | None, seed: int
) -> tuple[Reading, list[Any], list[Any], str | None, tuple[str, ...]]:
    """The reading completed by what the data shows, both parts of the data, a token task's column, and the labels."""
    task = reading.kind
    training = read_records(task, train, labelled=True)
    held = [] if dev is None else read_records(task, dev, labelled=True)
    column = tag_column(task, training, reading.columns.get("label")) if task.head == "token" else None
    if column and held:
        tag_column(task, held, column)
    labels = head_labels(task, training, held, column)
    if dev is None:
        training, held = hold_out(training, seed=seed)
        notify(f"No dev data was given, so {len(held):,} of {len(training) + len(held):,} examples were held out.")
        head_labels(task, training, [], column)  # what is left must still be worth learning
    else:
        seen = set(map(_input, training))
        if repeated := [record for record in held if _input(record) in seen]:
            where = f", the first at {repeated[0].source}" if repeated[0].source else ""
            notify(f"{len(repeated):,} of the {len(held):,} dev examples are in the training data too{where}.")
    if task.name == "tags":
        reading = replace(reading, columns={**reading.columns, "label": column or ""})
    elif task.head == "span":
        reading = replace(reading, no_answer=any(not question.answers for question in training))
    elif task.head == "sequence":
        reading = replace(reading, pairs=training[0].pair is not None)
        if reading.pairs != (held[0].pair is not None):
            raise BertologyError(f"{training[0].source} and {held[0].source}: one has pairs, the other single texts.")
    return reading, training, held, column, labels


def _input(record: Any) -> Hashable:
    match record:
        case Example():
            return record.text, record.pair
        case Sentence():
            return tuple(record.words)
        case Question():
            return record.question, record.context
    return record.context, frozenset(record.choices)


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
