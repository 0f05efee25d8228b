"""Copies of sentences with some whole words masked."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bertology.model.text.alignment import Alignment
from bertology.probes.activations import Passage

_EVERY = 7  # about the 15% of pretraining, and never two neighbours


@dataclass(frozen=True)
class MaskedText:
    passage: Passage  # as the model reads it; its spans are the words to predict
    original: Alignment
    sentence: int
    words: tuple[int, ...]  # the number of each span's word in its sentence


def mask_words(sentences: Sequence[Alignment], mask_id: int, *, limit: int, seed: int = 0) -> list[MaskedText]:
    """Copies with every seventh word masked, from each offset, drawn at random until `limit` words are masked.

    No word is masked twice, and without a limit each is masked once.
    """
    copies = [
        (index, offset)
        for index, sentence in enumerate(sentences)
        for offset in range(min(_EVERY, len(sentence.text_word_spans)))
    ]
    chosen, count = [], 0
    for copy in np.random.default_rng(seed).permutation(len(copies)):
        if count >= limit:
            break
        index, offset = copies[copy]
        spans = sentences[index].text_word_spans
        masked = sentences[index].with_ids({at: mask_id for span in spans[offset::_EVERY] for at in range(*span)})
        words = tuple(range(offset, len(spans), _EVERY))
        chosen.append(MaskedText(Passage(masked, spans[offset::_EVERY]), sentences[index], index, words))
        count += len(words)
    return chosen
