"""What a model predicts at a [MASK], at the top and layer by layer, and whether one text follows another."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bertology.model.errors import BertologyError
from bertology.workbench.core.result import Result
from bertology.workbench.figures.descriptions import Bars, Curves, Description, Grid, Heatmap, Series


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MaskPredictions(Result):
    """The likeliest pieces at each [MASK], and the words that were asked for.

    A row of `frame` is one piece at one mask. `mask` counts the masks from 0, `position` is its token position, and
    `rank` counts from 1 in the whole vocabulary.
    """

    kinds = ("bars",)
    _keys, _measures = ("mask", "word"), ("probability", "logit", "rank")

    text: str
    filled: str  # the text with the likeliest piece at each mask
    predictions: pd.DataFrame  # the same table as `frame`

    @property
    def frame(self) -> pd.DataFrame:
        return self.predictions.copy()

    def _draw_bars(self, *, mask: int | None = None) -> Description:
        groups = dict(enumerate(rows for _, rows in self.predictions.groupby("mask")))
        if mask is not None and mask not in groups:
            raise BertologyError(f"No mask {mask}: they are numbered 0 to {len(groups) - 1}.")
        panels = tuple(
            Bars(
                title=f"Mask {number}" if len(groups) > 1 else "",
                labels=tuple(rows["word"]),
                values=rows["probability"].to_numpy()[None],
                value_title="Probability",
            )
            for number, rows in groups.items()
            if mask in (None, number)
        )
        return panels[0] if len(panels) == 1 else Grid(panels=panels)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LayerPredictions(Result):
    """What the masked-word head predicts from each layer's hidden state (the logit lens).

    A row of `frame` is a layer and a word; layer 0 is the embeddings. The head was trained on the last layer only, so
    the lower layers are read through a lens that does not fit them.
    """

    kinds = ("curves", "heatmap")
    _keys, _measures = ("layer", "word"), ("probability", "rank")

    text: str
    position: int  # the token position that was read
    words: tuple[str, ...]  # those asked for, the last layer's likeliest, and then each other layer's likeliest
    piece_ids: tuple[int, ...]  # the id of each word in the vocabulary
    probabilities: NDArray[np.float32]  # (layers + 1, words): each word's probability at each layer
    ranks: NDArray[np.int64]  # (layers + 1, words), from 1, in the whole vocabulary
    followed: int  # how many of the first words get a curve in the figure

    @property
    def best(self) -> tuple[str, ...]:
        """Each layer's likeliest piece."""
        return tuple(self.words[at] for at in self.ranks.argmin(1))

    @property
    def frame(self) -> pd.DataFrame:
        layer, word = np.indices(self.ranks.shape).reshape(2, -1)
        return pd.DataFrame(
            {
                "layer": layer,
                "word": [self.words[at] for at in word],
                "piece_id": np.array(self.piece_ids)[word],
                "rank": self.ranks.ravel(),
                "probability": self.probabilities.ravel(),
            }
        )

    def _papers(self) -> Sequence[str]:
        return ("nostalgebraist2020",)

    def _draw_curves(self, *, rank: bool = False) -> Curves:
        values = self.ranks if rank else self.probabilities
        layers = np.arange(len(values))
        return Curves(
            series=tuple(Series(name=self.words[at], x=layers, y=values[:, at]) for at in range(self.followed)),
            x_title="Layer",
            y_title="Rank" if rank else "Probability",
            y_scale="log" if rank else "linear",
        )

    def _draw_heatmap(self) -> Heatmap:
        order = np.argsort(self.probabilities.argmax(0), kind="stable")  # by the layer at which each word peaks
        return Heatmap(
            values=self.probabilities.T[order],
            rows=tuple(self.words[at] for at in order),
            columns=tuple(map(str, range(len(self.probabilities)))),
            column_title="Layer",
            value_title="Probability",
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NextSentence(Result):
    """The probability that `pair` follows `text`. `frame` has one row."""

    kinds = ("bars",)
    _measures = ("probability", "log_odds")

    text: str
    pair: str
    probability: float
    log_odds: float  # the probability as log-odds, which still tell pairs apart where it rounds to 1

    @property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame([{name: getattr(self, name) for name in ("text", "pair", "probability", "log_odds")}])

    def _papers(self) -> Sequence[str]:
        # A head that tells sentence order, as ALBERT's does, was not trained on BERT's task.
        return () if self.provenance.get("sentence_order") else ("devlin2019",)

    def _draw_bars(self) -> Bars:
        values = np.array([[self.probability, 1 - self.probability]])
        return Bars(labels=("Follows", "Does not follow"), values=values, value_title="Probability")
