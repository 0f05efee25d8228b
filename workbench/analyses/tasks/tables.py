"""A model's predictions for some records, as a table with a row for each record, or for each word."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from bertology.model.checkpoints import Checkpoint
from bertology.model.errors import BertologyError, notify
from bertology.model.finetuning import inference
from bertology.model.finetuning.encoding import Encoder
from bertology.model.finetuning.tasks import gives_numbers
from bertology.model.hooks import Hooks
from bertology.model.records import Example, MultipleChoice, Question, Sentence
from bertology.workbench.core.means import beside
from bertology.workbench.core.reading import Reading

PROBABILITY_OF = "probability_"  # before the name of a class or the number of a choice
VALUE_OF = "prediction_"  # before the name of each output, where a head predicts several numbers


def prediction_table(
    checkpoint: Checkpoint, reading: Reading, records: Sequence[Any], hooks: Hooks = None, *, top: int = 1
) -> pd.DataFrame:
    """Labels are the model's own. Questions get `top` rows each, best first."""
    head = reading.kind.head
    with Encoder(checkpoint, max_length=reading.max_length, overlap=reading.overlap) as encoder:
        if head == "sequence":
            return _examples(checkpoint, records, inference.sequence_logits(checkpoint, encoder, records, hooks))
        if head == "token":
            return _words(checkpoint, records, inference.word_logits(checkpoint, encoder, records, hooks))
        if head == "choice":
            return _choices(records, inference.choice_logits(checkpoint, encoder, records, hooks))
        answers = inference.answer_questions(
            checkpoint,
            encoder,
            records,
            hooks,
            top=top,
            no_answer=bool(reading.no_answer),
            max_answer_length=reading.max_answer_length,
        )
    rows = [
        (identifier, question.question, answer.text, answer.probability, answer.start, answer.end, answer.score)
        for identifier, question, found in zip(_ids(records), records, answers, strict=True)
        for answer in found
    ]
    names = ["id", "question", "prediction", "probability", "start", "end", "score"]
    return pd.DataFrame(rows, columns=names).astype({"start": "Int64", "end": "Int64"})


def beside_predictions(table: pd.DataFrame, others: pd.DataFrame | None) -> pd.DataFrame:
    """A word gets the other columns of its sentence."""
    return beside(table, others, table["sentence"] if "sentence" in table else slice(None))


def _ids(records: Sequence[Example | Question | MultipleChoice]) -> list[str]:
    """The file's own ids, or else each record's place from 0."""
    return [record.id or str(number) for number, record in enumerate(records)]


def _softmax(logits: NDArray[np.float32]) -> NDArray[np.float64]:
    return torch.from_numpy(logits).double().softmax(-1).numpy()


def _examples(checkpoint: Checkpoint, examples: Sequence[Example], logits: NDArray[np.float32]) -> pd.DataFrame:
    config = checkpoint.model.config
    table: dict[str, Any] = {"id": _ids(examples), "text": [example.text for example in examples]}
    if any(example.pair is not None for example in examples):
        table["pair"] = [example.pair or "" for example in examples]
    if gives_numbers(config):
        if checkpoint.model.dtype != torch.float32:
            notify("In bfloat16 a predicted number has only two or three good digits. Use float32 for more.")
        if len(set(config.labels)) < len(config.labels):
            raise BertologyError(
                f"The outputs of {checkpoint.name} need names that differ: {', '.join(config.labels)}."
            )
        names = [VALUE_OF + label for label in config.labels] if len(config.labels) > 1 else ["prediction"]
        return pd.DataFrame(table | dict(zip(names, logits.T.astype(float), strict=True)))
    shares = torch.from_numpy(logits).double().sigmoid().numpy() if config.multi_label else _softmax(logits)
    if config.multi_label:
        table["prediction"] = [tuple(dict.fromkeys(compress(config.labels, row > 0))) for row in logits]
    else:
        table["prediction"] = [config.labels[best] for best in logits.argmax(1)]
    table["probability"], join = shares.max(1), np.maximum if config.multi_label else np.add
    for label, column in zip(config.labels, shares.T, strict=True):  # two outputs may share a name
        table[PROBABILITY_OF + label] = join(table.get(PROBABILITY_OF + label, 0), column)
    return pd.DataFrame(table)


def _words(checkpoint: Checkpoint, sentences: Sequence[Sentence], logits: list[NDArray[np.float32]]) -> pd.DataFrame:
    labels, joined = checkpoint.model.config.labels, np.concatenate(logits)
    table = pd.DataFrame(
        [(number, at, word) for number, sentence in enumerate(sentences) for at, word in enumerate(sentence.words)],
        columns=["sentence", "position", "word"],
    )
    return table.assign(prediction=[labels[best] for best in joined.argmax(1)], probability=_softmax(joined).max(1))


def _choices(items: Sequence[MultipleChoice], logits: list[NDArray[np.float32]]) -> pd.DataFrame:
    rows = []
    for identifier, item, shares in zip(_ids(items), items, map(_softmax, logits), strict=True):
        best = int(shares.argmax())
        row = {"id": identifier, "text": item.context, "prediction": best, "choice": item.choices[best]}
        rows.append(row | {"probability": shares[best]} | {f"{PROBABILITY_OF}{n}": p for n, p in enumerate(shares)})
    return pd.DataFrame(rows)
