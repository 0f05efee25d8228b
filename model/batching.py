"""Batches for a caller that reads only real tokens, so that the padding need not be computed."""

from collections.abc import Iterator, Sequence

from bertology.model.checkpoints.checkpoint import Checkpoint
from bertology.model.hooks import Hooks, are_none
from bertology.model.text.alignment import Alignment
from bertology.model.text.batch import Batch, in_batches


def batches_for(
    checkpoint: Checkpoint, texts: Sequence[Alignment], hooks: Hooks, task: str = "", *, least: int = 0
) -> Iterator[tuple[list[int], Batch]]:
    """Each batch to run with these hooks, after the places of its texts. A text counts for `least` tokens or more."""
    skips = are_none(hooks)  # a hook expects a row for each text
    for places, some in in_batches(texts, lambda text: max(len(text), least), task, skips_padding=skips):
        yield places, checkpoint.tokenizer.batch(some, checkpoint.model.device, skips_padding=skips)
