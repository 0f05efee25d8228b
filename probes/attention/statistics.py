"""Where each head puts its attention (Clark et al. 2019, section 3), summed over a batch."""

import unicodedata
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from bertology.model.errors import notify
from bertology.model.text.alignment import Alignment
from bertology.model.text.tokenizer import Tokenizer


def key_classes(alignments: Sequence[Alignment], tokenizer: Tokenizer) -> Tensor:
    """Which tokens are [CLS], [SEP] and punctuation: (batch, tokens, 3)."""
    if not tokenizer.is_framed:
        notify("This model has no [CLS] or [SEP]. The shares cls and sep are those on its end-of-text token, if any.")
    width = max(map(len, alignments))
    rows = [
        [
            (piece == tokenizer.cls_id, piece == tokenizer.sep_id, _is_punctuation(label))
            for piece, label in zip(text.ids, text.tokens, strict=True)
        ]
        + [(False, False, False)] * (width - len(text))
        for text in alignments
    ]
    return torch.tensor(rows, dtype=torch.float32)


def sum_statistics(pattern: Tensor, mask: Tensor, classes: Tensor) -> Tensor:
    """(batch, heads, query, key) -> (statistics, heads), summed over the queries.

    In order: previous, next, self, [CLS], [SEP], punctuation, entropy, distance.
    """
    pattern = pattern.float()
    if not mask.all():
        pattern = pattern * (mask[:, None, :, None] & mask[:, None, None, :])
    positions = torch.arange(pattern.shape[-1], device=pattern.device, dtype=torch.float32)
    together = pattern.sum(0)  # (heads, query, key)
    neighbours = [together.diagonal(offset, 1, 2).sum(-1) for offset in (-1, 1, 0)]
    on_classes = (pattern.sum(2) @ classes.to(pattern.device)).sum(0).T
    entropy = sum_entropy(pattern, (0, 2, 3))
    distance = F.linear(together.flatten(1), (positions[:, None] - positions).abs().flatten())
    return torch.stack([*neighbours, *on_classes, entropy, distance]).cpu().double()


def sum_entropy(weights: Tensor, axes: tuple[int, ...]) -> Tensor:
    """-p log p, summed. The floor makes 0 log 0 zero, and is several times faster than `torch.special.entr`."""
    return -weights.clamp_min(1e-30).log_().mul_(weights).sum(axes)


def _is_punctuation(label: str) -> bool:
    return bool(label) and all(unicodedata.category(character)[0] == "P" for character in label)
