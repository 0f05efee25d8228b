"""Head statistics and clusters over running text."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from bertology.model.errors import BertologyError, collect_notices, notify
from bertology.model.hooks import Hooks
from bertology.model.records import Sentence
from bertology.model.text.alignment import Alignment
from bertology.model.text.batch import Batch
from bertology.model.text.tokenizer import truncate
from bertology.workbench.attention.clusters import HeadClusters, cluster, sum_divergences
from bertology.workbench.attention.statistics import STATISTICS, HeadStatistics, key_classes, sum_statistics
from bertology.workbench.attention.streaming import Stream, watch_attention
from bertology.workbench.data import Source, read_corpus

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench

Text = str | tuple[str, str] | Sentence

_CLUSTER_BUDGET = 768  # tokens a batch; here all layers' patterns are held at once


def head_statistics(
    wb: "Workbench",
    texts: Source | Iterable[Text],
    *,
    pairs: bool = False,
    max_length: int | None = None,
    limit: int | None = None,
    hooks: Hooks = None,
) -> HeadStatistics:
    """For each head: its entropy, its distance, and its shares on neighbours, [CLS], [SEP] and punctuation.

    `texts` is a corpus file, whose lines are read one by one, or a list of texts or pairs. `pairs` joins a file's
    lines two by two, as Clark et al. (2019) do. They average over texts; here every token counts the same.
    """
    sums = torch.zeros(len(STATISTICS), wb.config.layers, wb.config.heads, dtype=torch.float64)

    def add(mask: Tensor, classes: Tensor, layer: int, pattern: Tensor) -> None:
        sums[:, layer] += sum_statistics(pattern, mask, classes)

    with collect_notices() as notices:
        corpus = _Corpus(wb, texts, pairs, max_length, limit)
        for batch in corpus.batches():
            watch_attention(wb, batch, hooks, partial(add, batch.mask, key_classes(batch.alignments, wb.tokenizer)))
    return HeadStatistics(
        model=wb.name,
        values=sums.numpy() / corpus.tokens,
        texts=corpus.count,
        tokens=corpus.tokens,
        provenance=wb.provenance(hooks=hooks, **corpus.settings),
        notices=tuple(notices),
    )


def head_clusters(
    wb: "Workbench",
    texts: Source | Iterable[Text],
    *,
    clusters: int | None = None,
    pairs: bool = False,
    max_length: int | None = None,
    limit: int | None = None,
    hooks: Hooks = None,
) -> HeadClusters:
    """Heads grouped by how alike they attend (Clark et al. 2019, section 6). `texts` is as for `head_statistics`.

    The distance is the root of the mean Jensen-Shannon divergence over all query tokens, in bits. Clark et al. plot
    the divergence itself; its root is a metric. There are up to 6 clusters unless `clusters` says otherwise.
    """
    count = wb.config.layers * wb.config.heads
    clusters = max(1, min(6, count // 2)) if clusters is None else clusters
    if not 1 <= clusters <= count:
        raise BertologyError(f"{count} heads make 1 to {count} clusters, not {clusters}.")
    sums = torch.zeros(count, count, dtype=torch.float64)

    def keep(real: Tensor, cells: Tensor, layer: int, pattern: Tensor) -> None:
        cells[layer] = pattern.transpose(0, 1)[:, real]

    with collect_notices() as notices:
        corpus = _Corpus(wb, texts, pairs, max_length, limit)
        for batch in corpus.batches(_CLUSTER_BUDGET):
            real = batch.mask[:, :, None] & batch.mask[:, None, :]
            cells = torch.empty(wb.config.layers, wb.config.heads, int(real.sum()), device=real.device)
            watch_attention(wb, batch, hooks, partial(keep, real, cells))
            sums += sum_divergences(cells.flatten(0, 1))
    distances = (sums / corpus.tokens).clamp_min(0).sqrt().numpy()
    labels, points = cluster(distances, clusters)
    return HeadClusters(
        model=wb.name,
        distances=distances,
        clusters=labels.reshape(wb.config.layers, wb.config.heads),
        points=points,
        provenance=wb.provenance(hooks=hooks, clusters=clusters, **corpus.settings),
        notices=tuple(notices),
    )


@dataclass
class _Corpus:
    wb: "Workbench"
    texts: Source | Iterable[Text]
    pairs: bool
    max_length: int | None
    limit: int | None
    count: int = 0
    tokens: int = 0

    def __post_init__(self) -> None:
        most = self.wb.config.max_length
        if self.max_length is not None and not 3 <= self.max_length <= most:
            raise BertologyError(f"max_length must be from 3 to this model's {most}, not {self.max_length}.")
        if self.pairs and not isinstance(self.texts, str | os.PathLike):
            raise BertologyError("`pairs` joins the lines of a file. In a list, give each pair as a tuple.")
        self._length = self.max_length or most
        self._stream: Stream[Text] = Stream.open(self.texts, self._read, self.limit)
        self._changed: Counter[str] = Counter()

    @property
    def settings(self) -> dict[str, Any]:
        return {"data": self._stream.identity, "pairs": self.pairs, "max_length": self._length, "limit": self.limit}

    def batches(self, *budget: int) -> Iterator[Batch]:
        for batch, _ in self._stream.batches(self.wb, self._encode, *budget):
            self.tokens += int(batch.mask.sum())
            yield batch
        if not self.tokens:
            raise BertologyError("There is no text to read.")
        for change, count in self._changed.items():
            notify(f"{count} of the texts {change}.")

    def _read(self, source: Source) -> Iterator[Text]:
        lines = (line for document in read_corpus(source, split="dev") for line in document.lines)
        for line in lines:
            yield (line, second) if self.pairs and (second := next(lines, None)) else line

    def _encode(self, records: list[Text]) -> list[tuple[Alignment, None]]:
        found = []
        for record in records:
            text = self._align(record)
            if all(text.special):
                self._changed["have no tokens and were left out"] += 1
                continue
            self.count += 1
            if len(text) <= self._length:
                found.append(text)
            elif len(text.texts) == 2:
                self._changed[f"are pairs of more than {self._length} tokens and were cut"] += 1
                found.append(truncate(text, self._length))
            else:
                self._changed[f"exceed {self._length} tokens and were read in parts"] += 1
                found += [text.select(window) for window in text.windows(self._length, overlap=0)]
        return [(text, None) for text in found]

    def _align(self, record: Text) -> Alignment:
        if isinstance(record, tuple) and len(record) == 2:
            return self.wb.tokenizer.encode(*record)
        return self.wb.tokenizer.encode(record.text if isinstance(record, Sentence) else record)
