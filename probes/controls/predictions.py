"""Scores of predictions that are no mean over items, on resamples of the items."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bertology.model.records import bio_spans
from bertology.probes.controls.bootstrap import Bootstrap, Estimate, Floats
from bertology.probes.controls.intervals import SHARE

# Each takes the bootstrap, what was predicted, and the gold labels or numbers.
OF_PREDICTIONS: dict[str, Callable[..., Estimate]] = {
    name: getattr(Bootstrap, name) for name in ("macro_f1", "matthews", "r2", "rmse", "pearson", "spearman")
}


def f1(bootstrap: Bootstrap, right: NDArray[Any], said: NDArray[Any], true: NDArray[Any]) -> Estimate:
    """From each item's counts of what is right, what was predicted, and what is there."""
    return bootstrap.ratio(2.0 * right, 1.0 * said + true, SHARE)


def entity_marks(predicted: NDArray[Any], gold: NDArray[Any], sentences: NDArray[Any]) -> Floats:
    """(3, words): the counts for `f1`, each entity at its first word.

    An entity is right if its type and both its ends are, as in the CoNLL shared tasks.
    """
    marks, starts = np.zeros((3, len(gold))), np.flatnonzero(np.diff(sentences, prepend=-1))
    for start, end in zip(starts, [*starts[1:], len(gold)], strict=True):
        said, true = (set(bio_spans(tags[start:end].tolist())) for tags in (predicted, gold))
        for row, spans in zip(marks, (said & true, said, true), strict=True):
            row[[start + span[0] for span in spans]] = 1
    return marks
