"""Description length by online code (Voita and Titov 2020)."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from bertology.model.errors import BertologyError
from bertology.probes.estimators.base import Probe
from bertology.probes.estimators.design import shuffle_groups

BLOCK_ENDS = (0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.0625, 0.125, 0.25, 0.5, 1.0)


def online_code_length(
    probe: Any, vectors: NDArray[np.float32], labels: NDArray[Any], *, groups: NDArray[Any] | None = None, seed: int = 0
) -> float:
    """The bits needed to send the labels block by block, each coded by the probe fitted on the blocks before it.

    The first block has a uniform code. `probe` is a scikit-learn classifier with `predict_proba`, or None for a code
    that knows only how often each label has occurred. Unlike the paper, one count for each class is added to the
    probe's probabilities, since a class that it has not yet met would otherwise cost infinitely many bits.
    """
    groups = np.arange(len(labels)) if groups is None else groups
    order, _ = shuffle_groups(groups, seed)
    classes, codes = np.unique(labels, return_inverse=True)
    ends = sorted({max(1, round(share * len(labels))) for share in BLOCK_ENDS})
    bits = ends[0] * math.log2(len(classes))
    for start, end in pairwise(ends):
        sent, block = order[:start], order[start:end]
        counts = np.bincount(codes[sent], minlength=len(classes))
        if probe is None or np.count_nonzero(counts) < 2:
            shares = counts[codes[block]] / start
        else:
            # The first blocks may be less than a sentence, which leaves no group to hold out.
            grouped = isinstance(probe, Probe) and len(set(groups[sent])) > 1
            probabilities = np.zeros((len(block), len(classes)))
            try:
                fitted = clone(probe).fit(vectors[sent], codes[sent], **({"groups": groups[sent]} if grouped else {}))
                probabilities[:, fitted.classes_] = fitted.predict_proba(vectors[block])
            except ValueError as error:
                raise BertologyError(f"The online code needs the probe on only {start} items: {error}") from error
            shares = probabilities[np.arange(len(block)), codes[block]]
        bits -= np.log2((start * shares + 1) / (start + len(classes))).sum()
    return float(bits)
