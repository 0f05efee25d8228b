"""Word vectors for sentences whose words are given."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from bertology.model.hooks import Hooks
from bertology.model.sites import hidden_site, parse_layers
from bertology.probes.activations import Passage, stream_vectors
from bertology.workbench.core.declaration import checked
from bertology.workbench.core.loaded import LoadedModel
from bertology.workbench.core.options import ColumnRoles, Layers, Pooling
from bertology.workbench.data.data import Data
from bertology.workbench.data.sentences import SENTENCES

_EXPECTS = "A sentence must be a list of words, such as ['a', 'cat']"


@checked
def embed(
    wb: LoadedModel,
    sentences: Any,
    pooling: Pooling = "mean",
    *,
    layers: Layers = None,
    columns: ColumnRoles = None,
    hooks: Hooks = None,
) -> list[Tensor]:
    """One vector a word at each layer: for each sentence, (layers + 1, words, hidden) in float32 on the CPU.

    A word's pieces are pooled by `mean`, `first` or `last`. `layers` keeps only those, in ascending order.
    A sentence too long for the model is read in overlapping windows.
    """
    data = Data.of(sentences, columns)
    if not isinstance(data.given, str | os.PathLike | pd.DataFrame):
        data = replace(data, given=list(data.given), strings="in lists")
        if not data.given:
            return []
    words = (sentence.words for sentence in data.read(replace(SENTENCES, expects=_EXPECTS)))
    passages = [Passage.of_words(alignment) for alignment in wb.tokenizer.encode_words(words)]
    sites = [hidden_site(layer) for layer in parse_layers(layers, wb.config.layers)]
    counts = [len(passage.spans) for passage in passages]
    # Through numpy, which asks for huge pages: a treebank fills gigabytes of fresh memory.
    vectors = torch.from_numpy(np.empty((len(sites), sum(counts), wb.config.hidden), np.float32))
    for rows, found in stream_vectors(wb.checkpoint, passages, sites, pooling=pooling, hooks=hooks):
        for layer, site in zip(vectors, sites, strict=True):
            layer.index_copy_(0, rows, found[site])
    return list(vectors.split(counts, dim=1))
