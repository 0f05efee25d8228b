"""Word vectors for sentences whose words are given."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from bertology.model.hooks import Hooks
from bertology.model.sites import hidden_site, parse_layers
from bertology.probes.activations import Passage, stream_vectors

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench


def embed(
    wb: "Workbench",
    sentences: Iterable[Sequence[str]],
    pooling: str = "mean",
    *,
    layers: str | Iterable[int] | None = None,
    hooks: Hooks = None,
) -> list[Tensor]:
    """One vector a word at each layer: for each sentence, (layers + 1, words, hidden) in float32 on the CPU.

    A word's pieces are pooled by `mean`, `first` or `last`. `layers` keeps only those, in ascending order.
    A sentence too long for the model is read in overlapping windows.
    """
    passages = [Passage.of_words(alignment) for alignment in wb.tokenizer.encode_words(sentences)]
    sites = [hidden_site(layer) for layer in parse_layers(layers, wb.config.layers)]
    counts = [len(passage.spans) for passage in passages]
    # Through numpy, which asks for huge pages: a treebank fills gigabytes of fresh memory.
    vectors = torch.from_numpy(np.empty((len(sites), sum(counts), wb.config.hidden), np.float32))
    for rows, found in stream_vectors(wb.checkpoint, passages, sites, pooling=pooling, hooks=hooks):
        for layer, site in zip(vectors, sites, strict=True):
            layer.index_copy_(0, rows, found[site])
    return list(vectors.split(counts, dim=1))
