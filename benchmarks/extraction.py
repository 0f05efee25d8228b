"""Word vectors of all layers."""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks import models
from benchmarks.race import Entry, Race, timed, within
from bertology.model.kernels import linear
from bertology.workbench import read_conllu

Reader = Callable[[Any], Sequence[Tensor]]  # a tokenized batch -> each layer's (batch, tokens, hidden)
_BATCH = 32


def _transformers() -> Reader:
    encoder = models.theirs()[0].bert
    return lambda inputs: encoder(**inputs, output_hidden_states=True).hidden_states


def _nnsight() -> Reader:
    import nnsight
    import transformers

    warnings.filterwarnings("ignore", ".*has a submodule named")
    model = nnsight.NNsight(transformers.AutoModel.from_pretrained(models.NAME, add_pooling_layer=False).eval())

    def read(inputs: Any) -> Sequence[Tensor]:
        states = []
        with model.trace(**inputs):
            states.append(model.embeddings.output)
            for layer in model.encoder.layer:
                states.append(layer.output)
        return states

    return read


def _transformer_lens() -> Reader:
    from transformer_lens.model_bridge import TransformerBridge

    bridge = TransformerBridge.boot_transformers(models.NAME, device="cpu")
    names = ["blocks.0.hook_in", *(f"blocks.{layer}.hook_out" for layer in range(12))]

    def read(inputs: Any) -> Sequence[Tensor]:
        _, cache = bridge.run_with_cache(
            inputs["input_ids"], attention_mask=inputs["attention_mask"], names_filter=names, stop_at_layer=12
        )
        return [cache[name] for name in names]

    return read


@torch.no_grad()
def _peer(read: Reader, sentences: list[list[str]]) -> list[Tensor]:
    """Batches sorted by length, with pieces averaged into words by one product a layer."""
    tokenizer = models.theirs()[1]
    lengths = [len(ids) for ids in tokenizer(sentences, is_split_into_words=True).input_ids]
    order, vectors = sorted(range(len(sentences)), key=lengths.__getitem__), {}
    for start in range(0, len(order), _BATCH):
        chosen = order[start : start + _BATCH]
        inputs = tokenizer(
            [sentences[index] for index in chosen], is_split_into_words=True, padding=True, return_tensors="pt"
        )
        word_of = torch.tensor(
            [[-1 if word is None else word for word in inputs.word_ids(row)] for row in range(len(chosen))]
        )
        members = (word_of[:, None] == torch.arange(int(word_of.max()) + 1)[:, None]).float()  # (batch, words, tokens)
        members /= members.sum(-1, keepdim=True).clamp_min(1)
        pooled = torch.stack([members @ hidden for hidden in read(inputs)], 1)
        vectors |= {index: pooled[row, :, : len(sentences[index])] for row, index in enumerate(chosen)}
    return [vectors[index] for index in range(len(sentences))]


def _same(ours: list[Tensor], theirs: list[Tensor]) -> str:
    return within(1e-3)(torch.cat(ours, 1), torch.cat(theirs, 1))


def _alike(ours: list[Tensor], theirs: list[Tensor]) -> str:
    cosine = torch.cat([F.cosine_similarity(a, b, dim=-1) for a, b in zip(ours, theirs, strict=True)], 1).mean().item()
    if not cosine >= 0.999:
        raise SystemExit(f"The mean cosine in bfloat16 is only {cosine:.4f}.")
    return f"mean cosine {cosine:.4f}"


def _best_rate() -> float:
    """Operations a second of the feed-forward product in float32, by the better kernel."""
    x, weight = torch.randn(2048, 768), torch.randn(3072, 768)
    return max(2 * x.numel() * 3072 / timed(partial(kernel, x, weight))[0] for kernel in (linear, F.linear) * 20)


def races() -> Iterator[Race]:
    sentences = [list(sentence.words) for sentence in read_conllu("ud-en-ewt:dev")]
    wb, half = models.ours(), models.ours("bfloat16")

    # The fastest peer is found on a band of sentences of middling length, and then does all the work.
    sample = sorted(sentences, key=len)[1000:1128]
    readers = {"transformers": _transformers(), "nnsight": _nnsight(), "TransformerLens": _transformer_lens()}
    seconds = dict.fromkeys(readers, float("inf"))
    for name in [*readers] * 2:
        taken, vectors = timed(partial(_peer, readers[name], sample))
        _same(wb.embed(sample), vectors)
        seconds[name] = min(seconds[name], taken)
    fastest = min(seconds, key=seconds.__getitem__)
    others = ", ".join(f"{name} {taken / seconds[fastest]:.2f}×" for name, taken in seconds.items())
    print(f"Peers' times: {others}", file=sys.stderr)

    def remark(taken: float) -> str:
        lengths = [len(ids) for ids in {text.ids for text in wb.tokenizer.encode_words(sentences)}]
        operations = sum(12 * length * (24 * 768**2 + 4 * length * 768) for length in lengths)
        best = _best_rate()
        return (
            f"Extraction does {operations / taken / 1e9:.0f} GFLOP/s of useful work (no padding or repeats), "
            f"{operations / taken / best:.0%} of the best matrix rate measured here, {best / 1e9:.0f} GFLOP/s. "
            f"The peers' times on 128 sentences, against the fastest: {others}."
        )

    entries = [
        Entry("Word vectors of all layers, EWT dev", partial(wb.embed, sentences), _same, 2, remark=remark),
        Entry("The same, our side in bfloat16", partial(half.embed, sentences), _alike, 3.5, uses_kernel=False),
    ]
    yield Race(fastest, partial(_peer, readers[fastest], sentences), entries)
