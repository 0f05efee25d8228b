"""What amnesic probing asks the model, and what a fresh probe still reads after an erasure."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bertology.model.checkpoints.checkpoint import Checkpoint
from bertology.model.errors import notify
from bertology.model.text.alignment import Alignment
from bertology.model.text.fitting import truncate
from bertology.probes.activations import Passage
from bertology.probes.controls import Bootstrap
from bertology.probes.controls.intervals import UNBOUNDED, Bounds
from bertology.probes.erasure.eraser import Array
from bertology.probes.erasure.masking import MaskedText, mask_words
from bertology.probes.erasure.properties import Erasers

CONDITIONS = {"intact": "Intact", "erased": "Erased", "random": "Random erasure"}
Measured = tuple[int, str, str, float, float, float]  # layer, condition, metric, value, low, high


def texts_to_predict(
    checkpoint: Checkpoint, whole: list[Alignment], output: str, limit: int, seed: int
) -> list[MaskedText]:
    """The texts to run, with a span at each place where the model predicts something."""
    most = checkpoint.model.config.max_length
    sentences = [truncate(alignment, most) for alignment in whole]
    if cut := sum(len(alignment) > most for alignment in whole):
        notify(f"For the model's predictions, {cut} test sentences were cut to {most} tokens.")
    if output == "masked_word":
        return mask_words(sentences, checkpoint.tokenizer.mask_id, limit=limit, seed=seed)
    texts: list[MaskedText] = []
    for index in np.random.default_rng(seed).permutation(len(sentences)).tolist():
        text = sentences[index]
        if output == "token":  # such heads are trained on each word's first piece
            places = [start for start, _ in text.text_word_spans]
        else:
            places = [len(text) - 1 if checkpoint.model.config.causal else 0]
        words = tuple(range(len(places))) if output == "token" else ()
        texts.append(MaskedText(Passage(text, tuple((at, at + 1) for at in places)), text, index, words))
        if (limit := limit - len(places)) <= 0:
            break
    return texts


def what_is_left(
    layer: int, conditions: dict[str, Erasers], vectors: Array, labels: Array, groups: Array, fit: Array, seed: int
) -> Iterator[Measured]:
    """How large each erasure is, and what a probe still reads after it."""
    from bertology.probes.estimators import LinearProbe, RidgeProbe

    gold = labels[~fit]
    for condition in CONDITIONS:
        eraser = conditions[condition].visible if condition in conditions else None
        left = eraser.apply(vectors) if eraser else vectors
        if labels.dtype.kind == "f":
            score = RidgeProbe().fit(left[fit], labels[fit]).score(left[~fit], gold)
            yield layer, condition, "probe_r2", score, np.nan, np.nan
        else:
            right = LinearProbe(C=0.01).fit(left[fit], labels[fit]).predict(left[~fit]) == gold
            yield layer, condition, "probe_accuracy", *mean_over_sentences(right, groups[~fit], seed)
            majority = gold == pd.Series(labels[fit]).mode()[0]
            yield layer, condition, "majority_accuracy", *mean_over_sentences(majority, groups[~fit], seed)
        removed = np.square(left - vectors).mean(dtype=np.float64) / max(vectors.var(0, dtype=np.float64).mean(), 1e-30)
        yield layer, condition, "removed_variance", removed, np.nan, np.nan
        yield layer, condition, "rank", eraser.rank if eraser else 0, np.nan, np.nan


def mean_over_sentences(
    values: Array, sentences: Array, seed: int, bounds: Bounds = UNBOUNDED
) -> tuple[float, float, float]:
    """With a 95% interval from resampling whole sentences."""
    estimate = Bootstrap(sentences, seed=seed).mean(values, bounds=bounds)
    return estimate.value, *estimate.interval
