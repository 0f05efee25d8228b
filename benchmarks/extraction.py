"""Word vectors of all layers."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks import models
from benchmarks.race import Race, within
from bertology.model.kernels import has_fast_bfloat16
from bertology.workbench import read_conllu


def _pooled(model: Any, ids: Tensor, mask: Tensor, shares: Tensor) -> list[Tensor]:
    """`shares` is (batch, words, tokens), so that one product a layer averages pieces into words."""
    states = model.base_model(ids, mask, output_hidden_states=True).hidden_states
    # With an axis between, since ONNX Runtime's optimiser fuses no attention whose input a fourth product reads.
    return [shares[:, None].to(hidden.dtype) @ hidden[:, None] for hidden in states]


def _peer(name: str, sentences: list[list[str]], run: models.Runner, tokens: int) -> list[np.ndarray]:
    tokenizer, vectors = models.tokenizer(name), {}
    spaced = [[words[0], *(f" {word}" for word in words[1:])] for words in sentences]  # a byte-level piece holds that
    texts = tokenizer(spaced, is_split_into_words=True).encodings
    for chosen in models.sorted_batches([len(text) for text in texts], tokens):
        ids, mask = models.padded([texts[index].ids for index in chosen], tokenizer.pad_token_id)
        word_of, _ = models.padded([[-1, *texts[index].word_ids[1:-1], -1] for index in chosen], -1)
        members = word_of[:, None] == np.arange(word_of.max() + 1)[:, None]
        shares = (members / members.sum(-1, keepdims=True).clip(1)).astype(np.float32)
        pooled = np.concatenate(run(ids, mask, shares), 1)
        vectors |= {index: pooled[row, :, : len(sentences[index])] for row, index in enumerate(chosen)}
    return [vectors[index] for index in range(len(sentences))]


def _same(ours: list[Tensor], theirs: list[np.ndarray]) -> str:
    return within(1e-3)(torch.cat(ours, 1), np.concatenate(theirs, 1))


def _alike(ours: list[Tensor], theirs: list[np.ndarray]) -> str:
    cosine = F.cosine_similarity(torch.cat(ours, 1), torch.from_numpy(np.concatenate(theirs, 1)), dim=-1).mean().item()
    if not cosine >= 0.999:
        raise SystemExit(f"The mean cosine in bfloat16 is only {cosine:.4f}.")
    return f"mean cosine {cosine:.4f}"


def _race(title: str, name: str, precision: str, count: int, agrees: Callable[..., str], **rest: Any) -> Race:
    sentences = [list(one.words) for one in random.Random(0).sample(read_conllu("ud-en-ewt:dev"), count)]
    example = (*models.padded([[5] * 200, [5] * 7], 0), np.ones((2, 3, 200), np.float32))
    return Race(
        name=f"{title}, {count} EWT sentences",
        ours=partial(models.ours(name, precision).embed, sentences),
        peers=models.at_each_size(models.runners(_pooled, example, name, precision), partial(_peer, name, sentences)),
        agrees=agrees,
        precision=precision,
        **rest,
    )


def races() -> Iterator[Race]:
    yield _race("Word vectors of all layers", models.BERT, "float32", 384, _same, targets=(1.0, 1.1))
    if has_fast_bfloat16(torch.device("cpu")):
        yield _race("The same in bfloat16", models.BERT, "bfloat16", 384, _alike, targets=(1.2, 1.2))


def modernbert() -> Iterator[Race]:
    yield _race("ModernBERT's word vectors", models.MODERN_BERT, "float32", 192, _same)
