"""The weights that a run starts from, and the part of them that it may save as a model."""

from dataclasses import replace

import psutil
import torch

from bertology.model.bert import Bert
from bertology.model.checkpoints import Checkpoint
from bertology.model.errors import BertologyError
from bertology.model.text.tokenizer import Tokenizer
from bertology.model.training.evaluation import log_frequencies
from bertology.model.training.further import continued
from bertology.model.training.parallel import Processes
from bertology.model.training.recipe import Recipe
from bertology.model.training.store import Store

_SENTENCE_LEVEL = ("pooler.", "heads.next_sentence.")


def check_trainable(recipe: Recipe, processes: Processes, base: Checkpoint | None = None) -> None:
    """Refuse what cannot fit, going by a lower bound on the memory."""
    config, device = base.model.config if base else recipe.config(recipe.vocab_size, 0), processes.device
    available = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available
    weights = 16 * config.parameters  # with their gradients and two moments
    tokens = recipe.batch_tokens / (processes.count * recipe.accumulate)
    activations = tokens * (32 * config.hidden * config.layers + 4 * recipe.mask_rate * config.vocab_size)
    if weights + activations > available:
        advice = "Choose a smaller size" if weights > available else "Raise --accumulate"
        raise BertologyError(
            f"Training a {config.size} model needs at least {(weights + activations) / 2**30:.1f} GiB, "
            f"and {available / 2**30:.1f} GiB of memory is available. {advice}."
        )


@torch.no_grad()
def initial_model(recipe: Recipe, tokenizer: Tokenizer, store: Store, base: Checkpoint | None = None) -> Bert:
    if base:
        model = continued(base, recipe)
        bias = model.state_dict().get("heads.masked_word.bias")
        if recipe.frequency_bias and bias is not None and "masked_word" not in base.model.config.outputs:
            frequencies = log_frequencies(store)
            bias.fill_(frequencies.min())[: len(frequencies)] = frequencies  # a model may have spare embeddings
        return model
    model = Bert(recipe.config(tokenizer.vocab_size, tokenizer.pad_id), seed=recipe.seed)
    if recipe.frequency_bias:
        model.get_parameter("heads.masked_word.bias").copy_(log_frequencies(store))
    if recipe.position_waves and recipe.positions == "learned":
        table = model.embeddings.position
        table.copy_(recipe.position_waves * _waves(*table.shape))
    return model


def _waves(length: int, width: int) -> torch.Tensor:
    """Sines and cosines with periods from 4 tokens to 400, or to twice the length if that is more.

    A shift by one token is then the same rotation everywhere, so a head that learns to look at its neighbour in short
    rows can do so in long ones. Most periods of Vaswani et al. (2017) are too long to tell neighbours apart.
    """
    column = torch.arange(width)
    periods = 4 * max(100, length / 2) ** (column // 2 / max(1, (width - 1) // 2))
    angles = 2 * torch.pi * torch.arange(length)[:, None] / periods
    return torch.where(column % 2 == 0, angles.sin(), angles.cos())


def trained_part(model: Bert, *, longest: int, saw_pairs: bool) -> Bert:
    """Without the positions beyond `longest`, and without the pooler and next-sentence head if they have had no loss.

    Segment B is then a copy of segment A: pairs still run, in transformers too, and fine-tuning can part the two.
    """
    weights = {name: weight.detach().cpu() for name, weight in model.state_dict().items()}
    config = replace(model.config, max_length=longest)
    weights["embeddings.position"] = weights["embeddings.position"][:longest]
    if not saw_pairs:
        config = replace(config, pooler=False, outputs=("masked_word",))
        weights = {name: weight for name, weight in weights.items() if not name.startswith(_SENTENCE_LEVEL)}
        weights["embeddings.segment"] = weights["embeddings.segment"][[0, 0]]
    return Bert(config, weights=weights)
