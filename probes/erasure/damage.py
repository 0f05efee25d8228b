"""A model's own predictions, intact and under each of several erasures."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from bertology.model.checkpoints import Checkpoint
from bertology.model.hooks import Hook, HookContext, Hooks, Recorder
from bertology.model.sites import stream_site
from bertology.model.text.batch import Batch, in_batches
from bertology.probes.erasure.eraser import Array
from bertology.probes.erasure.masking import MaskedText

Key = TypeVar("Key")


@torch.no_grad()
def measure_damage(
    checkpoint: Checkpoint,
    texts: Sequence[MaskedText],
    output: str,
    erasures: Mapping[Key, tuple[int, Hook]],
    hooks: Hooks = None,
) -> dict[Key | None, dict[str, Array]]:
    """For each (layer, hook), and under None for the intact model: metrics with one value for each span of `texts`.

    `kl` (from the intact prediction, in nats) and `agreement` (with its top choice) need no labels. For masked words
    there are also `mlm_loss`, summed over a word's pieces, and `mlm_accuracy`, for which all its pieces must be right.
    The layers below an erasure are computed once for all of them.
    """
    model = checkpoint.model
    starts = np.cumsum([0, *(len(text.passage.spans) for text in texts)])
    measured: dict[Key | None, dict[str, Array]] = {key: {} for key in (None, *erasures)}
    for chosen, group in in_batches(texts, lambda text: len(text.original), "Predicting with erasures"):
        batch = checkpoint.tokenizer.batch([text.passage.alignment for text in group], model.device)
        spans = [(row, span) for row, text in enumerate(group) for span in text.passage.spans]
        pieces = [
            (row, at, group[row].original.ids[at], word)
            for word, (row, span) in enumerate(spans)
            for at in range(*span)
        ]
        rows, places, gold, words = torch.tensor(pieces, device=model.device).T
        destination = np.concatenate([np.arange(starts[index], starts[index + 1]) for index in chosen])

        recorder = Recorder()
        last = model(batch, [hooks, {stream_site(layer): recorder for layer, _ in erasures.values()}])
        intact = found = _log_probabilities(checkpoint, output, last, (rows, places), batch, hooks)
        for key, metrics in measured.items():
            if key is not None:
                layer, hook = erasures[key]
                site = stream_site(layer)
                erased = hook(recorder.values[site], HookContext(site, layer, None, batch.mask, batch.alignments))
                assert erased is not None
                last = model(batch, hooks, resume=(layer, erased.to(model.dtype)))
                found = _log_probabilities(checkpoint, output, last, (rows, places), batch, hooks)
            for name, values in _compare(found, intact, gold if output == "masked_word" else None, words).items():
                metrics.setdefault(name, np.zeros(starts[-1]))[destination] = values.cpu().numpy()
    return measured


def _log_probabilities(
    checkpoint: Checkpoint, output: str, last: Tensor, read: tuple[Tensor, Tensor], batch: Batch, hooks: Hooks
) -> Tensor:
    model = checkpoint.model
    states = model.pool(model.summarise(last, batch), batch, hooks) if output == "sequence" else last[read]
    return model.decode(output, states).float().log_softmax(-1)


def _compare(found: Tensor, intact: Tensor, gold: Tensor | None, words: Tensor) -> dict[str, Tensor]:
    """From (pieces, classes) to one value a word."""

    def total(values: Tensor) -> Tensor:
        return torch.zeros(int(words[-1]) + 1, device=words.device).index_add_(0, words, values.float())

    best, metrics = found.argmax(-1), {}
    if gold is not None:
        metrics["mlm_accuracy"] = total(best != gold) == 0
        metrics["mlm_loss"] = total(-found.gather(1, gold[:, None])[:, 0])
    metrics["kl"] = total((intact.exp() * (intact - found)).sum(-1))
    metrics["agreement"] = total(best != intact.argmax(-1)) == 0
    return metrics
