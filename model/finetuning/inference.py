"""A fine-tuned head's outputs for many records, in their order."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from bertology.model.batching import batches_for
from bertology.model.checkpoints import Checkpoint
from bertology.model.finetuning.answers import AnswerSpan, rank_answers
from bertology.model.finetuning.encoding import Encoder
from bertology.model.hooks import Hooks
from bertology.model.progress import report
from bertology.model.records import Example, MultipleChoice, Question, Sentence
from bertology.model.text.alignment import Alignment

T = TypeVar("T")
Logits = NDArray[np.float32]

_CHUNK = 512  # records encoded at a time, so that memory does not grow with the file


def sequence_logits(checkpoint: Checkpoint, encoder: Encoder, examples: Sequence[Example], hooks: Hooks) -> Logits:
    """(examples, labels)."""
    groups = (_run(checkpoint, [[encoder.example(e) for e in chunk]], hooks)[0] for chunk in _chunks(examples))
    return np.stack([row for group in groups for row in group])


def choice_logits(
    checkpoint: Checkpoint, encoder: Encoder, items: Sequence[MultipleChoice], hooks: Hooks
) -> list[Logits]:
    """For each item: (choices,)."""
    return [
        np.concatenate(group)
        for chunk in _chunks(items)
        for group in _run(checkpoint, [encoder.choices(item) for item in chunk], hooks)
    ]


def word_logits(checkpoint: Checkpoint, encoder: Encoder, sentences: Sequence[Sentence], hooks: Hooks) -> list[Logits]:
    """For each sentence: (words, labels), read at each word's first piece."""
    found = []
    for chunk in _chunks(encoder.sentences(sentences)):
        groups = _run(checkpoint, [[window.alignment for window in windows] for windows in chunk], hooks)
        for windows, group in zip(chunk, groups, strict=True):
            rows = np.concatenate([values[window.positions] for window, values in zip(windows, group, strict=True)])
            found.append(rows[np.argsort([word for window in windows for word in window.words])])
    return found


def answer_questions(
    checkpoint: Checkpoint,
    encoder: Encoder,
    questions: Sequence[Question],
    hooks: Hooks,
    *,
    top: int,
    no_answer: bool,
    max_answer_length: int,
) -> list[list[AnswerSpan]]:
    """For each question: its best answers over all the windows of its passage."""
    causal = checkpoint.model.config.causal
    found = []
    for chunk in _chunks(questions):
        passages = [encoder.question(question) for question in chunk]
        inputs = [[passage.alignment.select(window) for window in passage.windows] for passage in passages]
        found += [
            rank_answers(
                passage, group, top=top, no_answer=no_answer, max_answer_length=max_answer_length, causal=causal
            )
            for passage, group in zip(passages, _run(checkpoint, inputs, hooks), strict=True)
        ]
    return found


def _chunks(records: Sequence[T]) -> Iterator[Sequence[T]]:
    for start in range(0, len(records), _CHUNK):
        report("Predicting", start, len(records))
        yield records[start : start + _CHUNK]
    report("Predicting", len(records), len(records))


@torch.no_grad()
def _run(checkpoint: Checkpoint, groups: Sequence[Sequence[Alignment]], hooks: Hooks) -> list[list[Logits]]:
    """The logits of each input, grouped as the inputs are."""
    model = checkpoint.model
    head = model.config.task
    assert head is not None
    inputs = [alignment for group in groups for alignment in group]
    outputs: dict[int, Logits] = {}
    for indices, batch in batches_for(checkpoint, inputs, hooks):
        for index, values in zip(indices, model.predict(batch, head, hooks).float().cpu().numpy(), strict=True):
            outputs[index] = values[: len(inputs[index])] if head in ("token", "span") else values
    ordered = (outputs[index] for index in range(len(inputs)))
    return [list(islice(ordered, len(group))) for group in groups]
