"""Erasers fitted on a treebank, as a ready-made intervention."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bertology.model.errors import BertologyError, notify
from bertology.model.hooks import DescribedHook, Hooks
from bertology.model.records import Sentence, check_column
from bertology.model.sites import hidden_site, parse_layers
from bertology.probes.activations import Activations
from bertology.probes.erasure import Eraser, erasure_hook, fit_leace, mask_words, random_eraser
from bertology.probes.tasks import word_items
from bertology.probes.tasks.items import Items
from bertology.workbench.data import Sources, read_tagged

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench

MASKED_WORDS = 20_000


@dataclass(frozen=True)
class Erasers:
    """What erases one property at one layer: from visible words, and from [MASK] if the model predicts words."""

    name: str
    visible: Eraser
    masked: Eraser | None

    def random(self, seed: int) -> "Erasers":
        masked = self.masked and random_eraser(self.masked, seed)
        return Erasers("random directions", random_eraser(self.visible, seed), masked)

    def hook(self, wb: "Workbench") -> DescribedHook:
        return erasure_hook(self.name, self.visible, self.masked, wb.tokenizer.mask_id)


def erase(
    wb: "Workbench",
    task: str,
    *,
    train: Sources,
    layer: int,
    random: bool = False,
    masked_words: int = MASKED_WORDS,
    seed: int = 0,
    hooks: Hooks = None,
) -> dict[str, DescribedHook]:
    """Hooks that erase a word property (a column such as `upos`, a feature, `bio` or `depth`) from a layer, by LEACE.

    A [MASK] holds the property in other directions than a visible word does, so it gets an eraser of its own, fitted
    on up to `masked_words` masked words of `train`; with 0, one eraser serves both. `random` gives the control: as many
    directions, drawn at random. `hooks` are in force while fitting; pass both on to erase from several layers.
    """
    layers = parse_layers([layer], wb.config.layers)
    (erasers,) = fit_erasers(wb, task, read_tagged(train, split="train"), layers, masked_words, seed, hooks)
    return {hidden_site(layers[0]): (erasers.random(seed) if random else erasers).hook(wb)}


def labelled_words(wb: "Workbench", sentences: Sequence[Sentence], task: str) -> Items:
    if task != "depth":
        check_column(sentences, task)
    return word_items(wb.tokenizer, sentences, task)


def fit_erasers(
    wb: "Workbench", task: str, train: Sequence[Sentence], layers: list[int], masked_words: int, seed: int, hooks: Hooks
) -> Iterator[Erasers]:
    if masked_words < 0:
        raise BertologyError(f"masked_words must be 0 or more, not {masked_words}.")
    items, sites = labelled_words(wb, train, task), [hidden_site(layer) for layer in layers]
    labels = items.labels
    visible, masked = Activations(wb.checkpoint, items.passages, sites, hooks=hooks), None
    if masked_words and "masked_word" in wb.config.outputs:
        alignments = [passage.alignment for passage in items.passages]
        texts = mask_words(alignments, wb.tokenizer.mask_id, limit=masked_words, seed=seed)
        starts = np.cumsum([0, *(len(sentence.words) for sentence in train)])
        masked_labels = labels[[starts[text.sentence] + word for text in texts for word in text.words]]
        masked = Activations(wb.checkpoint, [text.passage for text in texts], sites, hooks=hooks)
        if labels.dtype.kind != "f" and (missing := sorted(set(labels) - set(masked_labels))):
            notify(f"No masked word had the label {', '.join(map(str, missing[:5]))}, so it is not erased from [MASK].")
    for site in sites:
        yield Erasers(
            task, fit_leace(visible[site], labels), fit_leace(masked[site], masked_labels) if masked else None
        )
