"""Fine-tune a model on a task: read and check the data, train, score, save."""

import math
import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Annotated, Any

import pandas as pd

from bertology.model.checkpoints import Checkpoint, load_checkpoint, save_checkpoint
from bertology.model.devices import pick_device
from bertology.model.errors import BertologyError, collect_notices, notify
from bertology.model.finetuning import items, trainer
from bertology.model.finetuning.encoding import Encoder
from bertology.model.finetuning.heads import freeze_layers, with_head
from bertology.model.finetuning.labels import head_labels
from bertology.model.finetuning.tasks import find_task, tag_column
from bertology.model.records import Example, Question, Sentence
from bertology.model.storage import PathLike, expand_home
from bertology.model.training.log import append_log, read_log
from bertology.model.training.run import Run
from bertology.workbench.analyses.tasks.evaluation import note_undefined
from bertology.workbench.analyses.tasks.results import Evaluation
from bertology.workbench.analyses.tasks.scoring import score_task
from bertology.workbench.core.declaration import checked
from bertology.workbench.core.loaded import LoadedModel
from bertology.workbench.core.means import other_columns
from bertology.workbench.core.options import (
    ColumnRoles,
    DataOption,
    Device,
    LabelColumn,
    Option,
    PairColumn,
    Seed,
    TextColumn,
)
from bertology.workbench.core.provenance import provenance
from bertology.workbench.core.reading import Reading, write_record
from bertology.workbench.core.task_data import TASK_NAMES, TASK_ROLES, MaxLength, Overlap, read_records
from bertology.workbench.data import hold_out
from bertology.workbench.data.data import Data, DataLike
from bertology.workbench.training.finetuning_result import FinetuningLog, FinetuningRun
from bertology.workbench.training.folder import check_free, claimed
from bertology.workbench.workspace import find_model


@checked
def finetune(
    model: PathLike | LoadedModel,
    *,
    task: Annotated[str, Option(TASK_NAMES)],
    train: Annotated[DataLike, DataOption("What to train on.", roles=TASK_ROLES, split="train")],
    out: Annotated[PathLike, Option("The folder of the new model.")],
    dev: Annotated[
        DataLike | None, DataOption("By default a seeded tenth of --train.", roles=TASK_ROLES, split="dev")
    ] = None,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    label_column: LabelColumn = None,
    columns: ColumnRoles = None,
    epochs: Annotated[int, Option("Passes over the training data.")] = 3,
    batch_size: Annotated[int, Option("Examples, or windows, a step.")] = 32,
    learning_rate: Annotated[float | None, Option("The peak. By default 3e-5 × 768 / hidden size.")] = None,
    warmup: Annotated[float, Option("Share of the steps over which the learning rate rises.")] = 0.1,
    weight_decay: Annotated[float, Option("Of AdamW.")] = 0.01,
    dropout: Annotated[float | None, Option("By default the model's own.")] = None,
    freeze: Annotated[int | None, Option("Keep the layers up to this one as they are; 0 is the embeddings.")] = None,
    max_length: MaxLength = None,
    overlap: Overlap = None,
    seed: Seed = 0,
    device: Device = None,
    precision: Annotated[
        str, Option("Of the training passes. Weights stay in float32.", choices=("float32", "bfloat16"))
    ] = "float32",
    overwrite: Annotated[bool, Option("Replace an earlier fine-tuned model in the folder.")] = False,
) -> FinetuningRun:
    """Train a copy of a model on a task, as in Devlin et al. (2019), and score it.

    It is saved as the folder `out`. Without `dev`, a seeded tenth of `train` is held out.
    The last epoch is kept, so the dev scores chose nothing. `freeze=N` keeps layers 0 to N as they are.
    The learning rate is by default 3e-5 × 768 / hidden size.
    """
    kind, folder = find_task(task), expand_home(out)
    train, dev = Data.of(train), None if dev is None else Data.of(dev)
    check_free(folder, overwrite)
    with collect_notices() as notices:
        reading = Reading(
            task=kind.name,
            columns=train.columns,
            max_length=max_length,
            overlap=overlap,
        )
        source = _source(model, device)
        if learning_rate is None:
            learning_rate = trainer.default_learning_rate(source.model.config.hidden)
        settings = trainer.FinetuningSettings(
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            warmup=warmup,
            weight_decay=weight_decay,
            dropout=dropout,
            freeze=freeze,
            precision=precision,
            seed=seed,
        )
        reading, training, held, column, labels = _read(reading, train, dev, seed)
        checkpoint = with_head(source, kind.head, labels, dropout=dropout, seed=seed)
        if device is not None:
            checkpoint.model.to(pick_device(device))
        if freeze is not None:
            freeze_layers(checkpoint.model, freeze)
        encoded, others = _items(checkpoint, reading, training, column), other_columns(held)
        origin = provenance(
            base_model=source.name,
            base_step=source.step,
            base_weights=source.fingerprint(),
            train=train.hash,
            dev=None if dev is None else dev.hash,
            **asdict(settings),
        )
        scores: Evaluation

        def evaluate() -> dict[str, float]:
            nonlocal scores
            scores = score_task(checkpoint, reading.suited_to(held), held, column=column, others=others)
            return {f"dev_{name}": value for name, value in _defined(scores.metrics).items()}

        checkpoint.model.eval()
        untrained = evaluate()  # also meets whatever is wrong with the dev data, before any training
        with claimed(folder, overwrite) as log:
            if not kind.is_number:  # a number head is not yet on the data's scale
                append_log(log, {"step": 0, "epoch": 0, **untrained})
            steps, loss = trainer.train(
                checkpoint, encoded, settings, evaluate=evaluate, log=lambda row: append_log(log, row)
            )
            note_undefined(scores.metrics)
            trained = replace(checkpoint, name=str(folder))
            save_checkpoint(trained, folder, overwrite=True)
            write_record(folder, reading, {"metrics": _defined(scores.metrics), "provenance": origin})
            if not trained.tokenizer.is_wordpiece:  # that of an overwritten model
                (folder / "vocab.txt").unlink(missing_ok=True)

    origin |= provenance(model=trained.name, weights=trained.fingerprint(), **asdict(reading))
    return FinetuningRun(
        folder=str(folder),
        evaluation=replace(scores, provenance=origin, notices=tuple(notices)),
        history=read_finetuning_log(folder).history,
        train_examples=len(training),
        steps=steps,
        train_loss=loss,
        provenance=origin,
        notices=tuple(notices),
    )


def read_finetuning_log(folder: PathLike) -> FinetuningLog:
    """The curves of a fine-tuning run, finished or still going."""
    run = Run(expand_home(folder))
    if not run.log.is_file() or (run.folder / "run.json").exists():
        raise BertologyError(f"{folder} holds no log of a fine-tuning run.")
    return FinetuningLog(history=pd.DataFrame(read_log(run.log)), provenance=provenance(model=str(folder)))


def _source(model: PathLike | LoadedModel, device: str | None) -> Checkpoint:
    if isinstance(model, str | os.PathLike):
        return load_checkpoint(find_model(model), device=device)
    return model.checkpoint


def _read(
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


def _items(checkpoint: Checkpoint, reading: Reading, records: Sequence[Any], column: str | None) -> list[items.Item]:
    config = checkpoint.model.config
    with Encoder(checkpoint, max_length=reading.max_length, overlap=reading.overlap) as encoder:
        if column is not None:
            return items.word_items(encoder, records, column, config.labels)
        if config.task == "span":
            return items.question_items(encoder, records, config.causal)
        if config.task == "choice":
            return items.choice_items(encoder, records)
        return items.example_items(encoder, records, config.labels)


def _defined(metrics: Mapping[str, float]) -> dict[str, float]:
    return {name: value for name, value in metrics.items() if not math.isnan(value)}
