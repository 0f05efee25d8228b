"""Fine-tune a model on a task: read and check the data, train, score, save."""

import math
import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from bertology.model.checkpoints import Checkpoint, load_checkpoint, save_checkpoint
from bertology.model.devices import pick_device
from bertology.model.errors import BertologyError, collect_notices, notify
from bertology.model.finetuning import items, trainer
from bertology.model.finetuning.encoding import Encoder
from bertology.model.finetuning.heads import freeze_layers, with_head
from bertology.model.records import Example, Question, Sentence
from bertology.model.storage import PathLike, expand_home
from bertology.model.training.log import append_log, read_log
from bertology.model.training.run import Run
from bertology.workbench.data import hold_out
from bertology.workbench.finetuning.evaluation import note_undefined
from bertology.workbench.finetuning.folder import check_free, claimed
from bertology.workbench.finetuning.labels import head_labels
from bertology.workbench.finetuning.reading import Reading, write_record
from bertology.workbench.finetuning.results import Evaluation, FinetuningLog, FinetuningRun
from bertology.workbench.finetuning.scoring import Scores, score
from bertology.workbench.finetuning.tasks import Columns, Data, find_task, read_records, source_hash, tag_column
from bertology.workbench.results import provenance
from bertology.workbench.workspace import find_model

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench


def finetune(
    model: "PathLike | Workbench",
    *,
    task: str,
    train: Data,
    out: PathLike,
    dev: Data | None = None,
    text_column: str | None = None,
    pair_column: str | None = None,
    label_column: str | None = None,
    epochs: int = 3,
    batch_size: int = 32,
    learning_rate: float | None = None,
    warmup: float = 0.1,
    weight_decay: float = 0.01,
    dropout: float | None = None,
    freeze: int | None = None,
    max_length: int | None = None,
    overlap: int | None = None,
    seed: int = 0,
    device: str | None = None,
    precision: str = "float32",
    overwrite: bool = False,
) -> FinetuningRun:
    """Train a copy of `model` on a task, as in Devlin et al. (2019), and save it as the folder `out`.

    Without `dev`, a seeded tenth of `train` is held out. The last epoch is kept, so the dev scores chose nothing.
    `freeze=N` keeps layers 0 to N as they are. The learning rate is by default 3e-5 × 768 / hidden size.
    """
    kind, folder = find_task(task), expand_home(out)
    check_free(folder, overwrite)
    with collect_notices() as notices:
        reading = Reading(
            task=kind.name,
            columns=Columns(text_column, pair_column, label_column),
            max_length=max_length,
            overlap=overlap,
        )
        source = _source(model, device)
        if learning_rate is None:
            learning_rate = trainer.default_learning_rate(source.model.config.hidden)
        settings = trainer.Settings(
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
        encoded = _items(checkpoint, reading, training, column)
        origin = provenance(
            base_model=source.name,
            base_step=source.step,
            base_weights=source.fingerprint(),
            train=source_hash(train, "train"),
            dev=None if dev is None else source_hash(dev, "dev"),
            **asdict(settings),
        )
        scores: Scores

        def evaluate() -> dict[str, float]:
            nonlocal scores
            scores = score(checkpoint, reading.suited_to(held), held, column=column)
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
    evaluation = Evaluation(
        task=kind.name,
        metrics=scores.metrics,
        examples=len(held),
        predictions=scores.predictions,
        by_label=scores.by_label,
        provenance=origin,
        notices=tuple(notices),
    )
    return FinetuningRun(
        folder=str(folder),
        evaluation=evaluation,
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


def _source(model: "PathLike | Workbench", device: str | None) -> Checkpoint:
    if isinstance(model, str | os.PathLike):
        return load_checkpoint(find_model(model), device=device)
    return model.checkpoint


def _read(
    reading: Reading, train: Data, dev: Data | None, seed: int
) -> tuple[Reading, list[Any], list[Any], str | None, tuple[str, ...]]:
    """The reading completed by what the data shows, both parts of the data, a token task's column, and the labels."""
    task = reading.kind
    training = read_records(task, train, reading.columns, split="train", labelled=True)
    held = [] if dev is None else read_records(task, dev, reading.columns, split="dev", labelled=True)
    column = tag_column(task, training, reading.columns.label) if task.head == "token" else None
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
        reading = replace(reading, columns=Columns(label=column))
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
