"""Erasers as a hook."""

import hashlib

import torch
from torch import Tensor

from bertology.model.errors import BertologyError
from bertology.model.hooks import DescribedHook, HookContext
from bertology.probes.erasure.eraser import Eraser


def erasure_hook(name: str, visible: Eraser, masked: Eraser | None, mask_id: int) -> DescribedHook:
    """Apply `visible` to every piece of the text and `masked` to [MASK], so that each meets what it was fitted on.

    Erasers are fitted on the mean of each word's pieces. They are affine, so erasing each piece erases that mean
    exactly. [CLS] and [SEP] have no label and lie far from the words, and are left as they are.
    """

    def erase(value: Tensor, context: HookContext) -> Tensor:
        if value.dim() != 3 or value.shape[-1] != len(visible.mean):
            raise BertologyError(
                f"This eraser takes (batch, tokens, {len(visible.mean)}), but {context.site} has {tuple(value.shape)}."
            )
        if len(context.alignments) != len(value):
            raise BertologyError("An eraser must know which tokens are words, and this batch does not say.")
        in_text, hidden = torch.zeros((2, *value.shape[:2], 1), dtype=torch.bool)
        for row, text in enumerate(context.alignments):
            in_text[row, : len(text), 0] = ~torch.tensor(text.special)
            hidden[row, text.find(mask_id)] = True
        erased = visible(value)
        if masked is not None and hidden.any():
            erased = torch.where(hidden.to(value.device), masked(value), erased)
        return torch.where(in_text.to(value.device), erased, value)

    matrices = hashlib.sha256(f"{visible.fingerprint} {masked and masked.fingerprint} {mask_id}".encode()).hexdigest()
    return DescribedHook(erase, f"erase {name} (rank {visible.rank}, matrices {matrices[:24]})", fitted=True)
