"""Anisotropy and self-similarity, layer by layer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from bertology.model.errors import BertologyError, collect_notices, notify
from bertology.model.hooks import Hooks
from bertology.model.sites import hidden_site, parse_layers
from bertology.probes.activations import Activations, Passage
from bertology.probes.geometry import measure_cosines
from bertology.workbench.figures.descriptions import Array, Curves, Series
from bertology.workbench.geometry.texts import (
    MAX_WORDS,
    Texts,
    align,
    describe_texts,
    read_sentences,
    sample,
    words_of,
)
from bertology.workbench.results import Result

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench

_NAMES = {"anisotropy": "Any two words", "self_similarity": "Same word", "adjusted_self_similarity": "Difference"}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Anisotropy(Result):
    """Mean cosines: of any two words (`anisotropy`), and of each frequent word with itself in other sentences."""

    kinds: ClassVar[tuple[str, ...]] = ("curves",)

    model: str
    layers: tuple[int, ...]
    anisotropy: Array  # (layers,)
    words: tuple[str, ...]  # the types with enough contexts, in lower case
    contexts: Array  # (words,)
    self_similarity: Array  # (layers, words)

    @property
    def frame(self) -> pd.DataFrame:
        same = self.self_similarity.mean(1) if self.words else np.nan
        return pd.DataFrame(
            {
                "model": self.model,
                "layer": self.layers,
                "anisotropy": self.anisotropy,
                "self_similarity": same,
                "adjusted_self_similarity": same - self.anisotropy,
            }
        )

    @property
    def by_word(self) -> pd.DataFrame:
        """Self-similarity of each word at each layer. The lowest are the words that context changes most."""
        rows = [
            (self.words[word], self.contexts[word], self.layers[layer], value, value - self.anisotropy[layer])
            for (layer, word), value in np.ndenumerate(self.self_similarity)
        ]
        return pd.DataFrame(rows, columns=["word", "contexts", "layer", "self_similarity", "adjusted_self_similarity"])

    def _draw_curves(self) -> Curves:
        frame = self.frame.dropna(axis=1)
        series = tuple(
            Series(name=name, x=np.array(self.layers), y=frame[column].to_numpy(), baseline=name == "Difference")
            for column, name in _NAMES.items()
            if column in frame
        )
        return Curves(series=series, x_title="Layer", y_title="Mean cosine")


def anisotropy(
    wb: "Workbench",
    texts: Texts,
    *,
    layers: str | Iterable[int] | None = None,
    pooling: str = "mean",
    min_contexts: int = 5,
    max_words: int | None = MAX_WORDS,
    seed: int = 0,
    text_column: str | None = None,
    hooks: Hooks = None,
) -> Anisotropy:
    """Anisotropy and self-similarity (Ethayarajh 2019), over all pairs of words rather than a sample of pairs.

    Self-similarity is averaged over the word types found in at least `min_contexts` different sentences. Copies of a
    sentence are one context.
    """
    chosen = parse_layers(layers, wb.config.layers)
    if min_contexts < 2:
        raise BertologyError(f"Self-similarity needs min_contexts of 2 or more, not {min_contexts}.")
    with collect_notices() as notices:
        sentences = sample(read_sentences(texts, text_column), max_words, seed)
        alignments = align(wb, sentences)
        passages = [Passage.of_words(alignment) for alignment in alignments]
        sites = [hidden_site(layer) for layer in chosen]
        activations = Activations(wb.checkpoint, passages, sites, pooling=pooling, hooks=hooks)
        types, names = pd.Series([word.lower() for text in alignments for word in words_of(text)]).factorize()
        copies, _ = pd.Series([alignment.ids for alignment in alignments]).factorize()
        contexts = np.repeat(copies, [len(passage.spans) for passage in passages])
        measured = [measure_cosines(vectors, types, contexts) for vectors in activations.values()]
        frequent = measured[0].contexts >= min_contexts
        if not frequent.any():
            notify(f"No word occurs in {min_contexts} different sentences, so there is no self-similarity.")
    settings = {"pooling": pooling, "min_contexts": min_contexts, "seed": seed, **describe_texts(texts, sentences)}
    return Anisotropy(
        model=wb.name,
        layers=tuple(chosen),
        anisotropy=np.array([cosines.anisotropy for cosines in measured]),
        words=tuple(names[frequent]),
        contexts=measured[0].contexts[frequent],
        self_similarity=np.array([cosines.self_similarity[frequent] for cosines in measured]),
        provenance=wb.provenance(hooks=hooks, **settings),
        notices=tuple(notices),
    )
