"""Loss and accuracy on held-out text."""

import numpy as np
import torch
import torch.nn.functional as F

from bertology.model.bert import Bert
from bertology.model.text.tokenizer import Tokenizer
from bertology.model.training.batches import Sampler
from bertology.model.training.recipe import Recipe
from bertology.model.training.step import logits
from bertology.model.training.store import Store

MASK_RATE = 0.15
_BATCH_TOKENS = 2048


def log_frequencies(store: Store) -> torch.Tensor:
    """Of each piece in the training text, with one added to every count."""
    return torch.from_numpy(np.log((store.counts + 1) / (store.counts + 1).sum())).float()


@torch.no_grad()
def evaluate(model: Bert, tokenizer: Tokenizer, store: Store, recipe: Recipe, *, tokens: int) -> dict[str, float]:
    """In float32 at the full length, with 15% of single pieces picked (80/10/10) whatever the run trains with.

    Rows and masks do not depend on the seed or the step, and a smaller sample is the start of a larger one.
    """
    order, single = model.config.sentence_order, recipe.single_sentences
    sampler = Sampler(store.held_out, tokenizer, causal=recipe.causal, order=order, single_sentences=single)
    random, frequencies = np.random.default_rng(0), log_frequencies(store).to(model.device)
    length, was_training = recipe.max_length, model.training
    rows = max(1, min(tokens, _BATCH_TOKENS) // length)
    words = dict.fromkeys(("mlm_loss", "mlm_accuracy", "frequency_loss"), 0.0)
    pairs = right_pairs = picked = 0
    model.eval()
    for _ in range(max(1, tokens // (rows * length))):
        batch = sampler.draw(random, rows=rows, length=length, rate=MASK_RATE, pairs=recipe.next_sentence)
        batch = batch.to(model.device)
        scores, targets, follows = logits(model, batch)
        picked += len(targets)
        words["mlm_loss"] += F.cross_entropy(scores, targets, reduction="sum").item()
        words["mlm_accuracy"] += int((scores.argmax(-1) == targets).sum())
        words["frequency_loss"] -= frequencies[targets].sum().item()
        if follows is not None and batch.is_random is not None:
            pairs, right_pairs = pairs + rows, right_pairs + int((follows.argmax(-1) == batch.is_random).sum())
    model.train(was_training)
    metrics = {name: total / picked for name, total in words.items() if picked}
    return metrics | ({"nsp_accuracy": right_pairs / pairs} if pairs else {})
