"""Pseudo-log-likelihood."""

import random
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from benchmarks import models
from benchmarks.race import Entry, Race, within
from bertology.workbench import read_minimal_pairs

_BATCH = 64


@torch.no_grad()
def _masking_loop(sentences: list[str]) -> Tensor:
    """Every masked copy of every sentence, in batches sorted by length."""
    model, tokenizer = models.theirs()
    encoded = [torch.tensor(ids) for ids in tokenizer(sentences).input_ids]
    copies = sorted((len(ids), number, at) for number, ids in enumerate(encoded) for at in range(1, len(ids) - 1))
    scores = torch.zeros(len(sentences))
    for start in range(0, len(copies), _BATCH):
        _, numbers, positions = torch.tensor(copies[start : start + _BATCH]).T
        ids, rows = pad_sequence([encoded[number] for number in numbers], batch_first=True), torch.arange(len(numbers))
        right = ids[rows, positions]
        ids[rows, positions] = tokenizer.mask_token_id
        logits = model(ids, attention_mask=ids != tokenizer.pad_token_id).logits[rows, positions]
        scores.index_add_(0, numbers, logits.log_softmax(-1)[rows, right])
    return scores


def races() -> Iterator[Race]:
    pairs = random.Random(0).sample(read_minimal_pairs("blimp"), 250)
    sentences, wb = [sentence for pair in pairs for sentence in (pair.good, pair.bad)], models.ours()
    entry = Entry("Pseudo-log-likelihood, 500 BLiMP sentences", lambda: wb.score(sentences).scores, within(1e-3), 2.5)
    yield Race("a batched masking loop on transformers", partial(_masking_loop, sentences), [entry])
