"""Each layer's attention is used and let go, so that a batch never holds all of it."""

from collections.abc import Callable

import torch
from torch import Tensor

from bertology.model.checkpoints.checkpoint import Checkpoint
from bertology.model.devices import check_memory
from bertology.model.hooks import HookContext, Hooks, Recorder
from bertology.model.text.batch import Batch


class _Watcher(Recorder):
    """Looks at a value and keeps nothing. As a `Recorder` it promises not to edit, and is spared a copy."""

    def __init__(self, look: Callable[[int, Tensor], None]) -> None:
        super().__init__()
        self._look = look

    def __call__(self, value: Tensor, context: HookContext) -> None:
        assert context.layer is not None
        self._look(context.layer - 1, value.float())


@torch.no_grad()
def watch_attention(checkpoint: Checkpoint, batch: Batch, hooks: Hooks, look: Callable[[int, Tensor], None]) -> None:
    """Run a batch, calling `look(layer index, pattern)` with each layer's (batch, heads, query, key)."""
    tokens, advice = batch.ids.shape[1], " Read shorter texts: max_length= or --max-length."
    needed = 5 * 4 * checkpoint.model.config.heads * len(batch) * tokens**2  # five copies at the peak
    check_memory(needed, f"One layer's attention over {tokens:,} tokens needs {{}}", advice)
    checkpoint.model(batch, [hooks, {"layer.*.pattern": _Watcher(look)}])
