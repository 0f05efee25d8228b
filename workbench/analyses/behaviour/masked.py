"""The logits at one mask of each of many inputs, with only a stretch of them in memory."""

from collections.abc import Iterable, Iterator
from typing import Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from bertology.model.batching import batches_for
from bertology.model.hooks import Hooks, are_none
from bertology.model.text.alignment import Alignment
from bertology.workbench.core.loaded import LoadedModel

T = TypeVar("T")

_TOKENS_AT_ONCE = 2**18  # of inputs held in memory; scoring a text of n tokens makes n² of them
_LEAST_SIZE = 16  # tokens that a text counts for in a batch, since its logits take memory however short it is


class _Input(NamedTuple, Generic[T]):
    text: Alignment
    position: int
    askers: list[T]


@torch.no_grad()
def masked_logits(
    wb: LoadedModel, questions: Iterable[tuple[Alignment, int, T]], hooks: Hooks
) -> Iterator[tuple[list[list[T]], Tensor]]:
    """A question is a text, a position and who asks. For each batch: who asked for each row, and (rows, vocabulary)."""
    for inputs in _stretches(questions, share=are_none(hooks)):  # a hook may look at the words too
        for places, batch in batches_for(wb.checkpoint, [one.text for one in inputs], hooks, least=_LEAST_SIZE):
            positions = torch.tensor([[inputs[at].position] for at in places], device=wb.model.device)
            logits = wb.model.predict(batch, "masked_word", hooks, positions=positions)
            yield [inputs[at].askers for at in places], logits[:, 0].float()


def _stretches(questions: Iterable[tuple[Alignment, int, T]], *, share: bool) -> Iterator[list[_Input[T]]]:
    """With `share`, equal inputs of a stretch become one, and so get the same bits."""
    pending: dict[object, _Input[T]] = {}
    size = 0
    for number, (text, position, asker) in enumerate(questions):
        key = (text.ids, text.segments, position) if share else number
        pending.setdefault(key, _Input(text, position, [])).askers.append(asker)
        if (size := size + len(text)) >= _TOKENS_AT_ONCE:
            yield list(pending.values())
            pending, size = {}, 0
    yield list(pending.values())
