"""Word vectors for sentences whose words are given."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from torch import Tensor

from bertology.model.errors import BertologyError
from bertology.model.hooks import Hooks
from bertology.model.records import Sentence
from bertology.model.sites import hidden_site, parse_layers
from bertology.probes.activations import Passage, stream_vectors
from bertology.workbench.core.declaration import checked
from bertology.workbench.core.loaded import LoadedModel
from bertology.workbench.core.options import ColumnRoles, DataOption, Layers, Pooling
from bertology.workbench.data.accounts import Found
from bertology.workbench.data.bio import is_bio
from bertology.workbench.data.conllu import is_conllu
from bertology.workbench.data.corpus import is_prose
from bertology.workbench.data.data import Data, DataLike
from bertology.workbench.data.sentences import SENTENCES
from bertology.workbench.data.sources import label_file
from bertology.workbench.data.text import first_lines


def _from_file(path: Path, chosen: Mapping[str, str]) -> Found[Sentence] | None:
    has_words = is_conllu(path) or is_bio(path) or label_file(path)
    if is_prose(path) and not has_words and any(" " in line for line in first_lines(path)):
        raise BertologyError(f"{path} is running text, and `embed` needs the words: a treebank, or lists of words.")
    return SENTENCES.from_file(path, chosen)


_WORDS = replace(SENTENCES, expects="A sentence must be a list of words, such as ['a', 'cat']", from_file=_from_file)


@checked
def embed(
    wb: LoadedModel,
    sentences: Annotated[
        DataLike, DataOption("Sentences whose words are given.", roles=_WORDS.roles, strings="in lists")
    ],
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
    if isinstance((data := Data.of(sentences)).given, Iterator):
        data = replace(data, given=list(data.given))
    if isinstance(data.given, list | tuple) and not data.given:
        return []
    words = (sentence.words for sentence in data.read(_WORDS))
    passages = [Passage.of_words(alignment) for alignment in wb.tokenizer.encode_words(words)]
    sites = [hidden_site(layer) for layer in parse_layers(layers, wb.config.layers)]
    counts = [len(passage.spans) for passage in passages]
    # Through numpy, which asks for huge pages: a treebank fills gigabytes of fresh memory.
    vectors = torch.from_numpy(np.empty((len(sites), sum(counts), wb.config.hidden), np.float32))
    for rows, found in stream_vectors(wb.checkpoint, passages, sites, pooling=pooling, hooks=hooks):
        for layer, site in zip(vectors, sites, strict=True):
            layer.index_copy_(0, rows, found[site])
    return list(vectors.split(counts, dim=1))
