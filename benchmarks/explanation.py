"""One sentence at a time: a plain pass, integrated gradients and the head sweep."""

from collections.abc import Iterator
from functools import partial

import torch
from captum.attr import IntegratedGradients
from torch import Tensor

from benchmarks import models
from benchmarks.race import Entry, Race, within

SHORT = "The keys to the old wooden cabinet in the hall [MASK] on the table near the door."
LONG = SHORT + " It was late, and nobody had come home." * 10 + " Then the rain began to fall again."


def _ids(text: str) -> Tensor:
    return models.theirs()[1](text, return_tensors="pt").input_ids


def _contrast(ids: Tensor, embeddings: Tensor) -> Tensor:
    model, tokenizer = models.theirs()
    logits = model(inputs_embeds=embeddings).logits[:, ids[0].tolist().index(tokenizer.mask_token_id)]
    return logits[:, tokenizer.convert_tokens_to_ids("are")] - logits[:, tokenizer.convert_tokens_to_ids("is")]


def _captum(text: str) -> Tensor:
    (model, tokenizer), ids = models.theirs(), _ids(text)
    baseline = ids.where(torch.isin(ids, torch.tensor(tokenizer.all_special_ids)), tokenizer.pad_token_id)
    embed = model.get_input_embeddings()
    method = IntegratedGradients(partial(_contrast, ids))
    return method.attribute(embed(ids), embed(baseline), n_steps=50, internal_batch_size=1024 // ids.shape[1])[0].sum(
        -1
    )


@torch.no_grad()
def _hook_loop(text: str) -> Tensor:
    model, ids = models.theirs()[0], _ids(text)
    embeddings = model.get_input_embeddings()(ids)
    effects = -_contrast(ids, embeddings).repeat(12, 12)
    for layer, block in enumerate(model.bert.encoder.layer):
        for head in range(12):
            columns = torch.arange(64 * head, 64 * head + 64)
            with block.attention.output.dense.register_forward_pre_hook(
                lambda _, x, at=columns: x[0].index_fill(-1, at, 0)
            ):
                effects[layer, head] += _contrast(ids, embeddings)[0]
    return effects


@torch.no_grad()
def _plain(text: str) -> Tensor:
    return models.theirs()[0](_ids(text)).logits[0]


def races() -> Iterator[Race]:
    wb, contrast = models.ours(), {"target": "are", "foil": "is"}
    wb.attribute(SHORT, method="saliency")  # imports Captum's modules
    for text, repeats in ((SHORT, 2), (LONG, 1)):
        name = f"Integrated gradients, 50 steps, {_ids(text).shape[1]} tokens"
        entry = Entry(name, lambda text=text: wb.attribute(text, steps=50, **contrast).scores, within(1e-3), 2)
        yield Race("Captum on transformers", partial(_captum, text), [entry], repeats)
    tokens = _ids(SHORT).shape[1]
    entry = Entry(
        f"144 single-head ablations, {tokens} tokens",
        lambda: wb.ablate_heads(SHORT, **contrast).effects,
        within(1e-3),
        5,
    )
    yield Race("a hook loop on transformers", partial(_hook_loop, SHORT), [entry])
    entry = Entry(f"A pass with no hooks, {tokens} tokens", lambda: wb.run(SHORT).logits, within(1e-3), 1)
    yield Race("transformers", partial(_plain, SHORT), [entry], repeats=20)
