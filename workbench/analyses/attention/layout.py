"""Which rows and columns of a map between tokens are shown, and how pieces are merged into words."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bertology.model.devices import check_memory
from bertology.model.errors import BertologyError, check_choice
from bertology.model.text.alignment import Alignment
from bertology.probes.attention.axes import Axis, units_of
from bertology.workbench.core.forward import ForwardPass

BLOCKS = ("AA", "AB", "BA", "BB")
MOST_OUTSIDE = 16  # keys beyond a window that each query keeps; all of them would cost as much as the whole rows


class MapLayout:
    """`read` has the token positions whose rows are needed, so that a stretch of a long text may cost little."""

    def __init__(
        self,
        trace: ForwardPass,
        words: bool,
        hide_special: bool,
        renormalise: bool,
        block: str | None,
        tokens: range | None,
    ) -> None:
        alignment, self._cut_from = trace.alignment, trace.cut_from
        self._alignment, self._words, self._renormalise = alignment, words, renormalise
        self._hide_special, self._tokens = hide_special, tokens
        self._axes = _shown(alignment, words, hide_special, block, tokens)
        self._rows, self._columns = (torch.tensor([unit.position for unit in axis]) for axis in self._axes)
        unit_of = torch.tensor(alignment.word_of) if words else torch.arange(len(alignment))
        (self.read,) = torch.where(torch.isin(unit_of, self._rows))
        self._row_of = torch.searchsorted(self._rows, unit_of[self.read])
        _, every_key = _shown(alignment, words, hide_special, block, None)
        outside = {unit.position for unit in every_key if not unit.special} - {*self._columns.tolist()}
        self._outside = torch.tensor(sorted(outside), dtype=torch.long)

    def fields(self, maps: Iterable[tuple[int, Tensor]], count: int, noun: str) -> dict[str, Any]:
        """Those of an `AttentionMap` of `count` maps. Each comes with its number, as (the rows in `read`, key)."""
        (queries, keys), tokens = self._axes, self._tokens
        size = f"{count} maps of {len(queries):,} by {len(keys):,} need {{}}"
        check_memory(4 * count * len(queries) * len(keys), size, f" Choose fewer {noun}, or a range of tokens.")
        weights = np.empty((count, len(queries), len(keys)), np.float32)
        shape = count, len(queries), min(len(self._outside), MOST_OUTSIDE)
        beyond, positions = np.empty(shape, np.float32), np.empty(shape, np.int32)
        for at, found in maps:  # one at a time, so only the result is ever whole
            shown, outside = self._reduced(found.cpu())
            strongest, places = (part[:, :MOST_OUTSIDE] for part in outside.sort(descending=True, stable=True))
            weights[at], beyond[at], positions[at] = shown.numpy(), strongest.numpy(), self._outside[places].numpy()
        return {
            "weights": weights,
            **({"outside_weights": beyond, "outside_positions": positions} if tokens else {}),
            "query_units": queries,
            "key_units": keys,
            "texts": self._alignment.texts,
            "words": self._words,
            "special_hidden": self._hide_special,
            "renormalised": self._renormalise,
            "first_word": int(self._alignment.special[0]),
            "provenance": {
                "tokens": tokens and [tokens.start, tokens.stop, tokens.step],
                "window": self._window(),
                "length": len(self._alignment),
                "cut_from": self._cut_from,
            },
        }

    def _window(self) -> list[int] | None:
        """The first and the last token that the range came to, and how many. A word that it touches counts whole."""
        if self._tokens is None:
            return None
        word_of, shown = self._alignment.word_of, list(self._tokens)
        if self._words:
            touched = {word_of[at] for at in shown}
            shown = [at for at, word in enumerate(word_of) if word in touched]
        return [min(shown), max(shown), len(shown)]

    def _reduced(self, found: Tensor) -> tuple[Tensor, Tensor]:
        """The columns that are shown, and on the same scale those that the window leaves out."""
        if self._words:  # keys are summed and queries averaged, so rows still sum to 1
            found = self._alignment.sum_by_word(found)
            sums = found.new_zeros(len(self._rows), found.shape[1]).index_add(0, self._row_of, found)
            found = sums / self._row_of.bincount()[:, None]
        found, outside = found.index_select(1, self._columns), found.index_select(1, self._outside)
        if self._renormalise:
            totals = found.sum(-1, keepdim=True)
            found, outside = (part / totals.masked_fill(totals == 0, 1.0) for part in (found, outside))
        return found, outside


def extent_note(provenance: Mapping[str, Any]) -> str:
    """Which part of its input a map shows, or "" for the whole."""
    notes, length = [], provenance.get("length")
    if (window := provenance.get("window")) and window[2] < length:
        first, last, count = window
        which = f"Tokens {first} to {last}" if count > 1 else f"Token {first}"
        notes.append(f"{which} of {length}{', with gaps' * (count <= last - first)}.")
    elif length is None and (asked := provenance.get("tokens")):  # a stored map that does not know its text's length
        notes.append(f"Tokens {min(range(*asked))} to {max(range(*asked))}.")
    if whole := provenance.get("cut_from"):
        notes.append(f"The input was cut from {whole} tokens to {length}, the most that the model takes.")
    return " ".join(notes)


def _shown(
    alignment: Alignment, words: bool, hide_special: bool, block: str | None, tokens: range | None
) -> tuple[Axis, Axis]:
    units = units_of(alignment, words)
    if tokens is not None:
        if not isinstance(tokens, range) or not tokens or min(tokens) < 0 or max(tokens) >= len(alignment):
            raise BertologyError(f"tokens must be a range within range({len(alignment)}), not {tokens!r}.")
        touched = {alignment.word_of[at] if words else at for at in tokens}
        units = tuple(unit for unit in units if unit.position in touched)
    queries = keys = tuple(unit for unit in units if not (hide_special and unit.special))
    if block is not None:
        check_choice("block", block, BLOCKS)
        if len(alignment.texts) == 1 and block != "AA":
            raise BertologyError(f"Block {block} needs a pair of texts; this trace has one.")
        queries, keys = (tuple(unit for unit in keys if "AB"[unit.segment] == side) for side in block)
    if not (queries and keys):
        raise BertologyError("No token is left to show. Show the special tokens, or choose other tokens.")
    return queries, keys
