"""Questions to the pretraining heads, straight from text."""

from dataclasses import replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from bertology.model.hooks import Hooks
from bertology.model.text.alignment import Alignment
from bertology.workbench.behaviour.predictions import LayerPredictions, MaskPredictions, NextSentence
from bertology.workbench.behaviour.reading import Words, mask_predictions
from bertology.workbench.targets.words import mask_positions

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench


def fill_mask(
    wb: "Workbench",
    text: str,
    pair: str | None = None,
    *,
    top: int = 5,
    words: Words = (),
    in_turn: bool = False,
    hooks: Hooks = None,
) -> MaskPredictions:
    """The `top` likeliest pieces at each [MASK], and any `words` besides.

    Each mask is predicted with the others still masked; `in_turn` goes from left to right, and fills each mask with
    its likeliest piece before predicting the next.
    """
    wb.model.require("masked_word")
    trace = wb.run(text, pair, hooks, keep=())
    if not in_turn:
        return trace.fill_mask(top=top, words=words)
    first, *others = positions = mask_positions(trace.alignment, wb.tokenizer)
    rows = [trace.outputs["masked_word"][first]]
    for position in others:
        chosen = {at: int(row.argmax()) for at, row in zip(positions, rows, strict=False)}
        rows.append(_logits(wb, trace.alignment.with_ids(chosen), position, hooks))
    result = mask_predictions(wb.tokenizer, trace.alignment, torch.stack(rows), top, words)
    return replace(result, provenance={**trace.provenance, "in_turn": True}, notices=trace.notices)


def predict_by_layer(
    wb: "Workbench",
    text: str,
    pair: str | None = None,
    *,
    top: int = 5,
    words: Words = (),
    position: int | None = None,
    hooks: Hooks = None,
) -> LayerPredictions:
    """The masked-word head applied to every layer, at the [MASK] or at a token `position`."""
    wb.model.require("masked_word")
    trace = wb.run(text, pair, hooks, keep=["embed.out", "layer.*.out"])
    return trace.predict_by_layer(top=top, words=words, position=position)


def next_sentence(wb: "Workbench", text: str, pair: str, *, hooks: Hooks = None) -> NextSentence:
    """The probability that `pair` follows `text`."""
    wb.model.require("next_sentence")
    return wb.run(text, pair, hooks, keep=()).next_sentence()


@torch.no_grad()
def _logits(wb: "Workbench", text: Alignment, position: int, hooks: Hooks) -> Tensor:
    batch = wb.tokenizer.batch([text], wb.model.device)
    positions = torch.tensor([[position]], device=wb.model.device)
    return wb.model.predict(batch, "masked_word", hooks, positions=positions)[0, 0].float()
