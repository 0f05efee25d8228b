"""How alike word vectors are by cosine: any two words, and one word in two contexts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from bertology.model.errors import BertologyError

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Cosines:
    anisotropy: float  # of two words from different sentences
    self_similarity: Array  # (types,): of a type with itself in another sentence; NaN where it has only one
    contexts: Array  # (types,): the sentences that each occurs in


def measure_cosines(vectors: Array, types: Array, sentences: Array) -> Cosines:
    """The measures of Ethayarajh (2019). `types` and `sentences` number each row's word type and sentence from 0.

    He samples pairs. Here every pair counts, since the cosines within a group sum to the squared norm of the sum of
    its unit vectors. Pairs within one sentence are left out of both measures.
    """
    if len(np.unique(sentences)) < 2:
        raise BertologyError("Anisotropy compares words of different sentences, so it needs at least two that differ.")
    units = F.normalize(torch.as_tensor(vectors, dtype=torch.float64), dim=1)
    anisotropy, _ = _across_sentences(units, np.zeros_like(types), sentences)
    return Cosines(float(anisotropy[0]), *_across_sentences(units, types, sentences))


def _across_sentences(units: Tensor, groups: Array, sentences: Array) -> tuple[Array, Array]:
    """For each group, the mean cosine of its pairs of rows from different sentences, and its number of sentences."""
    stride = int(sentences.max()) + 1
    cells, cell_of = np.unique(groups.astype(np.int64) * stride + sentences, return_inverse=True)
    owner = cells // stride
    total = _squared_sums(units, groups) - np.bincount(owner, _squared_sums(units, cell_of))
    pairs = np.bincount(groups) ** 2 - np.bincount(owner, np.bincount(cell_of) ** 2)
    return np.divide(total, pairs, out=np.full(len(total), np.nan), where=pairs > 0), np.bincount(owner)


def _squared_sums(units: Tensor, groups: Array) -> Array:
    sums = units.new_zeros(int(groups.max()) + 1, units.shape[1]).index_add_(0, torch.as_tensor(groups).long(), units)
    return sums.square_().sum(1).numpy()
