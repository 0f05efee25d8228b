"""Training items: inputs with their targets, kept as small arrays, and their loss."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from bertology.model.bert import Bert
from bertology.model.checkpoints import Checkpoint
from bertology.model.errors import BertologyError, located, notify
from bertology.model.finetuning.answers import null_position
from bertology.model.finetuning.encoding import Encoder
from bertology.model.finetuning.tasks import gives_numbers
from bertology.model.progress import track
from bertology.model.records import NO_LABEL, Example, MultipleChoice, Question, Sentence
from bertology.model.text.alignment import Alignment
from bertology.model.text.batch import Batch
from bertology.model.text.tokenizer import Tokenizer

_IGNORED = -100
_TASK = "Tokenizing"


@dataclass(frozen=True, slots=True)
class Item:
    """An example, a window or a multiple-choice question. An `Alignment` of each would take gigabytes for MNLI."""

    rows: tuple[NDArray[np.int32], ...]  # each (tokens, 2): ids and segments. Only a choice item has several.
    target: Any  # a class or a number; (start, end); or an array: a class for each token, or which labels apply
    weight: int = 1  # how many predictions it adds to the loss

    @property
    def width(self) -> int:
        return max(map(len, self.rows))


def items_hash(items: Sequence[Item]) -> str:
    """Of all that training sees of its data."""
    digest = hashlib.sha256()
    for item in items:
        digest.update(b"".join(row.tobytes() for row in item.rows) + np.asarray(item.target, float).tobytes())
    return digest.hexdigest()


def _row(alignment: Alignment) -> NDArray[np.int32]:
    return np.array([alignment.ids, alignment.segments], dtype=np.int32).T


def example_items(encoder: Encoder, examples: Sequence[Example], labels: Sequence[str]) -> list[Item]:
    """A tuple of classes becomes a 0 or 1 for each label. Otherwise, with one label, the targets are numbers."""
    classes: dict[object, int] = {label: number for number, label in enumerate(labels)}

    def target(given: object) -> Any:
        if isinstance(given, tuple):
            return np.array([label in given for label in labels])
        return given if len(labels) == 1 else classes[given]

    return [Item((_row(encoder.example(example)),), target(example.label)) for example in track(examples, _TASK)]


def choice_items(encoder: Encoder, questions: Sequence[MultipleChoice]) -> list[Item]:
    return [Item(tuple(map(_row, encoder.choices(question))), question.label) for question in track(questions, _TASK)]


def word_items(encoder: Encoder, sentences: Sequence[Sentence], column: str, labels: Sequence[str]) -> list[Item]:
    """A word's label sits on its first piece. `NO_LABEL` has no loss unless it is among `labels`."""
    classes = {NO_LABEL: _IGNORED} | {label: number for number, label in enumerate(labels)}
    items = []
    for sentence, windows in zip(sentences, encoder.sentences(sentences), strict=True):
        tags = sentence.labels(column)
        for window in windows:
            target = np.full(len(window.alignment), _IGNORED)
            target[window.positions] = [classes[tags[word]] for word in window.words]
            if weight := int((target != _IGNORED).sum()):
                items.append(Item((_row(window.alignment),), target, weight))
    return items


def question_items(encoder: Encoder, questions: Sequence[Question], causal: bool) -> list[Item]:
    """An item a window, on the first answer. A window without the whole answer is taught "no answer"."""
    items, unfit = [], []
    for question in track(questions, _TASK):
        passage = encoder.question(question)
        first = last = -1
        if question.answers:
            with located(question.source):
                first, end = passage.alignment.tokens_between(question.answers[0].start, question.answers[0].end, 1)
            last = end - 1
        holds = [first in window and last in window for window in passage.windows]
        if question.answers and not any(holds):
            unfit.append(question)
            continue
        row = _row(passage.alignment)
        for window, held in zip(passage.windows, holds, strict=True):
            null = null_position(len(window), causal)
            items.append(Item((row[window],), (window.index(first), window.index(last)) if held else (null, null)))
    if unfit:
        where = f"the first is {unfit[0].id!r} at {unfit[0].source}"
        if len(unfit) == len(questions):
            raise BertologyError(f"No answer lies whole in a window of {encoder.max_length} tokens; {where}.")
        notify(f"Questions left out of training, as no window holds their whole answer: {len(unfit):,}; {where}.")
    return items


class Objective:
    """The summed loss of some items: cross-entropy, or for a number the squared error in units of `spread`.

    A multi-label item adds the mean of its labels' binary cross-entropies, as in transformers.
    """

    def __init__(self, checkpoint: Checkpoint, spread: float = 1.0) -> None:
        self.model: Bert = checkpoint.model
        self.tokenizer: Tokenizer = checkpoint.tokenizer
        self.spread = spread

    def __call__(self, items: Sequence[Item]) -> Tensor:
        config, device = self.model.config, self.model.device
        assert config.task is not None
        batch = self._batch([row for item in items for row in item.rows]).to(device)
        if gives_numbers(config):
            numbers = torch.tensor([item.target for item in items], device=device)
            return ((self._numbers(batch) - numbers) / self.spread).square().sum()
        logits = self.model.predict(batch, config.task).float()
        if config.task == "token":
            tags = pad_sequence([torch.from_numpy(item.target) for item in items], True, _IGNORED).to(device)
            return F.cross_entropy(logits.flatten(0, 1), tags.flatten(), ignore_index=_IGNORED, reduction="sum")
        if config.task == "sequence" and config.multi_label:
            applies = torch.from_numpy(np.stack([item.target for item in items])).to(logits)
            return F.binary_cross_entropy_with_logits(logits, applies, reduction="sum") / len(config.labels)
        targets = torch.tensor([item.target for item in items], device=device)
        if config.task == "span":  # (batch, tokens, 2) against (batch, 2): the mean of the start's and the end's loss
            logits = logits.masked_fill(~batch.mask[..., None], -torch.inf)
            return F.cross_entropy(logits, targets, reduction="sum") / 2
        if config.task == "choice":
            logits = pad_sequence(list(logits[:, 0].split([len(item.rows) for item in items])), True, -torch.inf)
        return F.cross_entropy(logits, targets, reduction="sum")

    def _numbers(self, batch: Batch) -> Tensor:
        """The head itself always runs in float32: in bfloat16 the number after 1904 is 1912."""
        pooled = self.model.pool(self.model.summary(batch), batch)
        with torch.autocast(pooled.device.type, enabled=False):
            return self.model.decode("sequence", pooled.float())[:, 0]

    def _batch(self, rows: Sequence[NDArray[np.int32]]) -> Batch:
        padded = pad_sequence([torch.from_numpy(row) for row in rows], batch_first=True).long()
        mask = torch.arange(padded.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]
        segments = padded[..., 1] * self.tokenizer.has_segment_ids
        return Batch(padded[..., 0].masked_fill(~mask, self.tokenizer.pad_id), segments, mask, skips_padding=True)
