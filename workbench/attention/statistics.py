"""Where each head puts its attention (Clark et al. 2019, section 3), on one text or summed over many."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from bertology.model.errors import check_choice
from bertology.model.sites import Site
from bertology.model.text.alignment import Alignment
from bertology.model.text.tokenizer import Tokenizer
from bertology.workbench.attention.per_head import head_columns, head_heatmap, ranked_heads
from bertology.workbench.figures.descriptions import Curves, Grid, Heatmap, Series
from bertology.workbench.results import Result

if TYPE_CHECKING:
    from bertology.workbench.trace import Trace

STATISTICS = {
    "previous": "Previous token",
    "next": "Next token",
    "self": "Self",
    "cls": "[CLS]",
    "sep": "[SEP]",
    "punctuation": "Punctuation",
    "entropy": "Entropy (nats)",
    "distance": "Distance (tokens)",
}
_SHARES = tuple(STATISTICS)[:6]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class HeadStatistics(Result):
    """Means over all query tokens, the special ones included. `result["sep"]` is (layers, heads)."""

    kinds = ("grid", "heatmap", "curves")

    model: str
    values: NDArray[np.float64]  # (statistics, layers, heads)
    statistics: tuple[str, ...] = tuple(STATISTICS)
    texts: int
    tokens: int

    def __getitem__(self, statistic: str) -> NDArray[np.float64]:
        check_choice("statistic", statistic, self.statistics)
        values: NDArray[np.float64] = self.values[self.statistics.index(statistic)]
        return values

    @property
    def frame(self) -> pd.DataFrame:
        columns = {name: self[name].ravel() for name in self.statistics}
        return pd.DataFrame({"model": self.model, **head_columns(*self.values.shape[1:]), **columns})

    def rank(self, statistic: str, *, lowest: bool = False) -> pd.DataFrame:
        """Every head by one statistic, highest first: columns layer, head, name and value."""
        return ranked_heads(self[statistic], lowest=lowest)

    def _draw_heatmap(self, *, statistic: str = "entropy") -> Heatmap:
        values, name = self[statistic], STATISTICS[statistic]
        return head_heatmap(values, *((name, "Share of attention") if statistic in _SHARES else ("", name)))

    def _draw_grid(self, *, columns: int = 4) -> Grid:
        panels = tuple(head_heatmap(self[name], STATISTICS[name], "") for name in self.statistics)
        return Grid(panels=panels, columns=columns, shared_scale=False)

    def _draw_curves(self, *, statistic: str | None = None) -> Curves:
        """Each layer's mean: of one statistic, with the range of its heads, or of all the shares."""
        layers = np.arange(1, self.values.shape[1] + 1)
        if statistic is None:
            series = tuple(Series(name=STATISTICS[name], x=layers, y=self[name].mean(1)) for name in _SHARES)
            return Curves(series=series, x_title="Layer", y_title="Share of attention")
        values, name = self[statistic], STATISTICS[statistic]
        return Curves(
            series=(Series(name=name, x=layers, y=values.mean(1), low=values.min(1), high=values.max(1)),),
            x_title="Layer",
            y_title=f"Share on {name}" if statistic in _SHARES else name,
            note="Mean of the heads; the band spans them.",
        )


def key_classes(alignments: Sequence[Alignment], tokenizer: Tokenizer) -> Tensor:
    """Which tokens are [CLS], [SEP] and punctuation: (batch, tokens, 3)."""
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
    """Each of STATISTICS summed over a batch's queries: (batch, heads, query, key) -> (statistics, heads)."""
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


@torch.no_grad()
def trace_statistics(trace: "Trace") -> HeadStatistics:
    """See `Trace.head_statistics`."""
    wb, alignment = trace.workbench, trace.alignment
    classes = key_classes([alignment], wb.tokenizer)
    mask = torch.ones(1, len(alignment), dtype=torch.bool)
    patterns = (trace[Site(layer, "pattern").name][None] for layer in range(1, wb.config.layers + 1))
    sums = torch.stack([sum_statistics(pattern, mask, classes) for pattern in patterns], dim=1)
    return HeadStatistics(
        model=wb.name,
        values=sums.numpy() / len(alignment),
        texts=1,
        tokens=len(alignment),
        provenance=trace.provenance,
        notices=trace.notices,
    )


def _is_punctuation(label: str) -> bool:
    return bool(label) and all(unicodedata.category(character)[0] == "P" for character in label)
