"""Counts how often each head's strongest attention joins a word to its partner (Clark et al. 2019, section 4)."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from bertology.model.checkpoints.checkpoint import Checkpoint
from bertology.model.hooks import Hooks
from bertology.model.text.batch import Batch
from bertology.probes.attention.watching import watch_attention


class Link(NamedTuple):
    """A word whose partner is to be found. Numbers are positions in `Alignment.words`."""

    relations: tuple[str, ...]  # the rows of the table that it counts towards
    word: int
    partners: tuple[int, ...]  # any of these is right
    rivals: tuple[int, ...] | None  # the wrong answers; None for every other word of the text
    rules: tuple[str, ...]  # the baselines that get it right


class Tally:
    """By relation: the links seen, each head's hits as (directions, layers, heads), and each baseline's hits."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._shape = (2, checkpoint.model.config.layers, checkpoint.model.config.heads)
        self.counts: Counter[str] = Counter()
        self.hits: defaultdict[str, Tensor] = defaultdict(partial(torch.zeros, self._shape, dtype=torch.int64))
        self.rules: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, batch: Batch, links_by_row: Sequence[Sequence[Link]], hooks: Hooks) -> None:
        links = [link for row in links_by_row for link in row]
        rows = torch.tensor([row for row, found in enumerate(links_by_row) for _ in found])
        words = torch.tensor([link.word for link in links])
        members, ordinary = _word_pieces(batch)
        right, wrong = torch.zeros_like(ordinary[rows]), ordinary[rows]  # (links, words)
        for number, link in enumerate(links):
            right[number, list(link.partners)] = True
            if link.rivals is not None:
                wrong[number] = False
                wrong[number, list(link.rivals)] = True
        wrong &= ~right
        wrong[torch.arange(len(links)), words] = False
        rows, words, members, right, wrong = (x.to(batch.ids.device) for x in (rows, words, members, right, wrong))
        means = members / members.sum(-1, keepdim=True).clamp_min(1)
        hits = torch.zeros(len(links), *self._shape, dtype=torch.bool)

        def look(layer: int, pattern: Tensor) -> None:
            merged = means[:, None] @ pattern @ members[:, None].mT  # `Alignment.merge_attention`, for a whole batch
            for direction, maps in enumerate((merged, merged.mT)):
                weights = maps[rows, :, words]  # (links, heads, words)
                # Strictly more, so that a head earns nothing by a tie or by a row of zeros.
                won = (weights * right[:, None]).amax(-1) > (weights * wrong[:, None]).amax(-1)
                hits[:, direction, layer] = won.cpu()

        watch_attention(self._checkpoint, batch, hooks, look)
        for link, hit in zip(links, hits, strict=True):
            for relation in link.relations:
                self.counts[relation] += 1
                self.hits[relation] += hit
                self.rules[relation].update(link.rules)


def offset_rules(word: int, partners: Sequence[int]) -> tuple[str, ...]:
    return tuple(f"offset {partner - word:+d}" for partner in partners)


def _word_pieces(batch: Batch) -> tuple[Tensor, Tensor]:
    """Which tokens make up each word, (batch, words, tokens), and which words are the text's own, (batch, words)."""
    members = torch.zeros(len(batch), max(len(text.words) for text in batch.alignments), batch.ids.shape[1])
    ordinary = torch.zeros(members.shape[:2], dtype=torch.bool)
    for row, text in enumerate(batch.alignments):
        members[row, list(text.word_of), list(range(len(text)))] = 1.0
        ordinary[row, : len(text.words)] = torch.tensor([not text.special[start] for start, _ in text.word_spans])
    return members, ordinary
