"""The true log-probability of each token given those before it, from a model that predicts the next word."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from bertology.model.hooks import Hooks
from bertology.model.text.alignment import Alignment
from bertology.model.text.batch import in_batches
from bertology.model.text.fitting import best_windows
from bertology.model.text.tokenizer import Tokenizer
from bertology.workbench.core.loaded import LoadedModel

METHOD = "left-to-right"
_JOINED = ("ids", "tokens", "offsets", "segments", "special", "words")


def opened(tokenizer: Tokenizer, text: Alignment) -> Alignment:
    """With the token that starts a text, without which the first word would have no probability."""
    if text.special[0]:
        return text
    start = tokenizer.encode("")
    joined = {name: getattr(start, name) + getattr(text, name) for name in _JOINED}
    return replace(text, **joined, word_of=(0, *(word + 1 for word in text.word_of)))


@torch.no_grad()
def next_word_scores(wb: LoadedModel, texts: Sequence[Alignment], hooks: Hooks) -> list[NDArray[np.float32]]:
    """For the tokens of each opened text that are not special. One pass a text, or a window of a long one."""
    scores = [np.empty(text.special.count(False), np.float32) for text in texts]
    rows = []  # a window, its text's scores, and for each token that it answers for: its place here and there
    for text, own in zip(texts, scores, strict=True):
        windows, owners = best_windows(text, wb.config.max_length, causal=True)
        for number, window in enumerate(windows):
            places = [(here, at - 1) for here, at in enumerate(window) if owners[at] == number and not text.special[at]]
            rows += [(text.select(window), own, np.array(places).T)] if places else []
    for _, group in in_batches(rows, lambda row: len(row[0]), "Scoring"):
        batch = wb.tokenizer.batch([window for window, _, _ in group], wb.model.device)
        logits = wb.model.predict(batch, "next_word", hooks).float()[:, :-1]  # (batch, tokens - 1, vocabulary)
        found = (logits.gather(2, batch.ids[:, 1:, None])[..., 0] - logits.logsumexp(-1)).cpu().numpy()
        for row, (_, own, (here, there)) in zip(found, group, strict=True):
            own[there] = row[here - 1]
    return scores
