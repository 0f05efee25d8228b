"""Masked batches, drawn from a store with array operations alone. Equal generators give equal batches."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from bertology.model.text.batch import Batch
from bertology.model.text.tokenizer import Tokenizer
from bertology.model.training.store import SplitText

IGNORED = -100
Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class MaskedBatch:
    inputs: Batch
    positions: Tensor  # (rows, picked)
    targets: Tensor  # (rows, picked): the true piece, or IGNORED in a slot that is not used
    is_random: Tensor | None = None  # (rows,): 1 where B does not follow A; None for single texts

    def __len__(self) -> int:
        return len(self.targets)

    def part(self, index: int, parts: int) -> "MaskedBatch":
        rows, whole = slice(index * len(self) // parts, (index + 1) * len(self) // parts), self.inputs
        inputs = Batch(whole.ids[rows], whole.segments[rows], whole.mask[rows], skips_padding=True)
        is_random = None if self.is_random is None else self.is_random[rows]
        return MaskedBatch(inputs, self.positions[rows], self.targets[rows], is_random)

    def to(self, device: torch.device) -> "MaskedBatch":
        is_random = None if self.is_random is None else self.is_random.to(device)
        return MaskedBatch(self.inputs.to(device), self.positions.to(device), self.targets.to(device), is_random)


class Sampler:
    """The examples of Devlin et al. (2019), section 3.1, drawn and masked afresh for each step.

    Departures: rows are drawn with replacement, and are never padded. Where a document ends before its row does, the
    next one follows after a [SEP], as in RoBERTa (Liu et al. 2019).
    With `order`, a false pair is a true one swapped, as in ALBERT (Lan et al. 2020). `single_sentences` and an
    `unmasked_share` of 0 are from BabyBERTa (Huebner et al. 2021); only those rows have padding, and little.
    """

    def __init__(
        self,
        text: SplitText,
        tokenizer: Tokenizer,
        *,
        whole_word: bool = False,
        causal: bool = False,
        order: bool = False,
        single_sentences: bool = False,
        unmasked_share: float = 0.1,
    ) -> None:
        self.text, self.tokenizer, self.whole_word, self.causal = text, tokenizer, whole_word, causal
        self._order, self._single, self._masked = order, single_sentences, round(0.9 - unmasked_share, 12)
        self._ordinary = np.ones(tokenizer.vocab_size, bool)
        self._ordinary[list(tokenizer.special_ids.values())] = False
        self._replacements = np.flatnonzero(self._ordinary)
        if whole_word:
            self._continues = np.array([tokenizer.label(id).startswith("##") for id in range(tokenizer.vocab_size)])

    def draw(self, random: Generator, *, rows: int, length: int, rate: float, pairs: bool) -> MaskedBatch:
        """Single sentences come in as many rows of at most `length` as hold no more than `rows * length` tokens."""
        if self._single:
            ids, sizes = self._sentences(random, rows * length, length)
            segments, is_random = np.zeros_like(ids), None
        else:
            ids, segments, is_random = (self._pairs if pairs else self._singles)(random, rows, length)
            sizes = np.full(rows, length)
        ids[:, 0] = self.tokenizer.cls_id
        # A full left-to-right row has no [SEP]: no token would see it, and the last position would stay untrained.
        if self._single or not self.causal:
            ids[np.arange(len(ids)), sizes - 1] = self.tokenizer.sep_id
        real = np.arange(ids.shape[1]) < sizes[:, None]
        ids[~real] = self.tokenizer.pad_id
        positions, used = self._pick(random, ids, rate)
        truth = np.take_along_axis(ids, positions, 1)
        fate = random.random(truth.shape)
        other = self._replacements[random.integers(len(self._replacements), size=truth.shape)]
        shown = np.where(fate < self._masked, self.tokenizer.mask_id, np.where(fate < self._masked + 0.1, other, truth))
        np.put_along_axis(ids, positions, np.where(used, shown, truth), 1)
        return MaskedBatch(
            Batch(torch.from_numpy(ids), torch.from_numpy(segments), torch.from_numpy(real)),
            torch.from_numpy(positions),
            torch.from_numpy(np.where(used, truth, IGNORED)),
            None if is_random is None else torch.from_numpy(is_random),
        )

    def _singles(self, random: Generator, rows: int, length: int) -> tuple[Array, Array, Array | None]:
        ids = self._read(self._starts(random, rows, length)[:, None] + np.arange(-1, length - 1))
        return ids, np.zeros_like(ids), None

    def _sentences(self, random: Generator, room: int, length: int) -> tuple[Array, Array]:
        """Rows and their sizes: of many sentences, any one, and those that come before it in order of length."""
        starts = self._starts(random, 2 * room, length)
        ends = np.minimum(self._end(self.text.sentences, starts), self._end(self.text.documents, starts) - 1)
        starts, sizes = starts[starts < ends], np.minimum(ends - starts + 2, length)[starts < ends]
        order = sizes.argsort(kind="stable")
        last = random.integers(len(order))
        width = sizes[order[last]]
        chosen = order[(last - np.arange(room // width)) % (last + 1)]
        return self._read(starts[chosen, None] + np.arange(-1, width - 1)), sizes[chosen]

    def _starts(self, random: Generator, rows: int, length: int) -> Array:
        """A row starts with a sentence, or a whole number of rows into one that is longer."""
        anywhere = random.integers(len(self.text.tokens), size=rows)
        starts: Array = anywhere - (anywhere - _start(self.text.sentences, anywhere)) % (length - 2)
        return starts

    def _pairs(self, random: Generator, rows: int, length: int) -> tuple[Array, Array, Array | None]:
        joint, room = self._joints(random, rows), length - 3
        is_random = random.integers(2, size=rows)
        first, size, second = (self._swapped if self._order else self._followed)(random, joint, is_random, room)
        middle, column = (size + 1)[:, None], np.arange(length)  # the column of the first [SEP]
        places = np.where(column < middle, first[:, None] + column - 1, second[:, None] + column - middle - 1)
        if self._order:  # B is as long as A, and the rest is any document, after the [SEP] that is before it
            other = self.text.documents[random.integers(len(self.text.documents), size=(rows, 1))]
            places = np.where(column < 2 * middle, places, other - 1 + column - 2 * middle)
        ids = self._read(places)
        ids[column == middle] = self.tokenizer.sep_id
        return ids, (column > middle).astype(np.int64), is_random

    def _followed(self, random: Generator, joint: Array, is_random: Array, room: int) -> tuple[Array, Array, Array]:
        """A's start and size, and B's start. True and random Bs start at the same kind of place, so that is no clue."""
        second = np.where(is_random, self._elsewhere(random, joint), joint)
        longest = room - max(1, room // 4)
        back = joint - random.integers(1, longest + 1, size=len(joint))
        back = np.maximum(back, _start(self.text.documents, joint))
        first = np.maximum(_start(self.text.sentences, back), joint - longest)
        return first, joint - first, second

    def _swapped(self, random: Generator, joint: Array, is_random: Array, room: int) -> tuple[Array, Array, Array]:
        """Each part is cut from as many sentences as the other, and to the same length, so their shape is no clue."""
        text, half = self.text, room // 2
        starts, at = text.sentences, text.sentences.searchsorted(joint)
        start, end = self._document(joint)
        before, after = at - starts.searchsorted(start), starts.searchsorted(end) - at
        count = np.minimum(np.minimum(before, after), -(-half * len(starts) // len(text.tokens)))
        earlier, later = starts[at - count], np.where(count < after, starts.take(at + count, mode="clip"), end - 1)
        most = np.minimum(joint - earlier, later - joint)
        size = np.minimum(half, random.integers((most + 1) // 2, most + 1))
        return np.where(is_random, joint, earlier), size, np.where(is_random, earlier, joint)

    def _elsewhere(self, random: Generator, joint: Array) -> Array:
        """For each joint, one of another document; of the same document only where no other has any."""
        joints = self.text.joints
        low, high = map(joints.searchsorted, self._document(joint))
        own = np.where(high - low < len(joints), high - low, 0)
        index = random.integers(len(joints) - own)
        return joints[np.where(index < low, index, index + own)]

    def _document(self, place: Array) -> tuple[Array, Array]:
        """Where the document of each place starts and ends."""
        return _start(self.text.documents, place), self._end(self.text.documents, place)

    def _end(self, starts: Array, places: Array) -> Array:
        """Where the sentence or document starts that follows each place's own."""
        following = starts.searchsorted(places, "right")
        return np.where(following < len(starts), starts.take(following, mode="clip"), len(self.text.tokens))

    def _joints(self, random: Generator, rows: int) -> Array:
        return self.text.joints[random.integers(len(self.text.joints), size=rows)]

    def _read(self, places: Array) -> Array:
        tokens: Array = self.text.tokens[places % len(self.text.tokens)].astype(np.int64)
        return tokens

    def _pick(self, random: Generator, ids: Array, rate: float) -> tuple[Array, Array]:
        """Positions (rows, picked) in random order, and which of them count."""
        maskable = self._ordinary[ids]
        keys = random.random(ids.shape)
        # Each row's fraction is carried to the next. So the rate holds in short rows too, and the total hardly
        # varies, which spares the matrix kernels a set-up for each new shape.
        wanted = np.diff(np.floor(rate * maskable.sum(1).cumsum() + random.random()), prepend=0)[:, None]
        if self.whole_word:
            begins = ~self._continues[ids] | ~np.roll(maskable, 1, 1)
            word = np.maximum.accumulate(np.where(begins, np.arange(ids.shape[1]), 0), 1)
            keys = np.take_along_axis(keys, word, 1)
        order = np.where(maskable, keys, 2.0).argsort(1, kind="stable")
        rank = np.broadcast_to(np.arange(ids.shape[1], dtype=float), ids.shape)
        if self.whole_word:  # a word is in if a random one of its pieces is, which keeps the rate too
            flat = (np.take_along_axis(word, order, 1) + ids.shape[1] * np.arange(len(ids))[:, None]).ravel()
            pieces = np.bincount(flat)[flat]
            first = np.bincount(flat, rank.ravel())[flat] / pieces - (pieces - 1) / 2
            rank = first.reshape(ids.shape) + np.floor(pieces.reshape(ids.shape) * random.random((len(ids), 1)))
        used = (rank < wanted) & np.take_along_axis(maskable, order, 1)
        width = max(1, int(used.sum(1).max()))
        return order[:, :width].copy(), used[:, :width]


def _start(starts: Array, places: Array) -> Array:
    """The start of the sentence or document that each place lies in."""
    return starts[starts.searchsorted(places, "right") - 1]
