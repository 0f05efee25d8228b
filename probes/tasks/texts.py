"""One label a text, or a pair of texts."""

from collections.abc import Sequence

import numpy as np

from bertology.model.config import BertConfig
from bertology.model.errors import notify
from bertology.model.records import Example
from bertology.model.text.fitting import truncate
from bertology.model.text.tokenizer import Tokenizer
from bertology.probes.activations import Passage
from bertology.probes.tasks.items import Items


def text_items(tokenizer: Tokenizer, config: BertConfig, examples: Sequence[Example], *, summary: bool) -> Items:
    """From the mean of all tokens or, with `summary`, from [CLS] (in a left-to-right model, the last token)."""
    passages, cut = [], 0
    for example in examples:
        text = tokenizer.encode(example.text, example.pair)
        # The mean of a long text can be read in windows; one token's view of it, or a pair, cannot.
        if len(text) > config.max_length and (summary or example.pair is not None):
            text, cut = truncate(text, config.max_length), cut + 1
        start = len(text) - 1 if summary and config.causal else 0
        passages.append(Passage(text, ((start, start + 1 if summary else len(text)),)))
    if cut:
        notify(f"{cut} of {len(examples)} texts or pairs were cut to the model's {config.max_length} tokens.")
    return Items(
        passages=passages,
        labels=np.array([example.label for example in examples]),
        groups=np.arange(len(examples)),
        texts=[" | ".join(passage.alignment.texts) for passage in passages],
        names=[""] * len(examples),
    )
