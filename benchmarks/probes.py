"""Linear probes on vectors that are already there."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import models
from benchmarks.race import Race
from bertology.probes import Activations, LinearProbe, Passage
from bertology.workbench import read_conllu


def _words(part: str) -> tuple[list[np.ndarray], np.ndarray]:
    wb, sentences = models.ours(), read_conllu(f"ud-en-ewt:{part}")
    passages = [Passage.of_words(text) for text in wb.tokenizer.encode_words([s.words for s in sentences])]
    vectors = Activations(wb.checkpoint, passages, ["embed.out", "layer.6.out", "layer.12.out"])
    return list(vectors.values()), np.array([tag for sentence in sentences for tag in sentence.columns["upos"]])


def races() -> Iterator[Race]:
    (layers, tags), (test_layers, test_tags) = _words("dev"), _words("test")

    def fit(make: Callable[[], Any]) -> list[Any]:
        return [make().fit(vectors, tags) for vectors in layers]

    def agrees(ours: list[Any], theirs: list[Any]) -> str:
        fits = zip(ours, theirs, test_layers, strict=True)
        gap = max(abs(one.score(vectors, test_tags) - other.score(vectors, test_tags)) for one, other, vectors in fits)
        if gap > 0.002:
            raise SystemExit(f"The probes' accuracies differ by {gap:.4f}.")
        return f"accuracy within {gap:.4f}"

    peer = partial(fit, lambda: make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=1000)))
    yield Race(
        name=f"{len(layers)} linear probes on {len(tags):,} words",
        ours=partial(fit, lambda: LinearProbe(C=0.01)),
        peers={"scikit-learn": {"": peer}},
        agrees=agrees,
    )
