"""The weights that a run starts from, and the part of them that it may save as a model."""

from dataclasses import replace

import psutil
import torch

from bertology.model.bert import Bert
from bertology.model.errors import BertologyError
from bertology.model.layers import sinusoids
from bertology.model.text.tokenizer import Tokenizer
from bertology.model.training.evaluation import log_frequencies
from bertology.model.training.recipe import Recipe
from bertology.model.training.store import Store


def check_trainable(recipe: Recipe, device: torch.device) -> None:
    config = recipe.config(recipe.vocab_size, 0)
    needed = 16 * config.parameters  # weights, gradients and two moments
    available = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available
    if needed > available:
        raise BertologyError(
            f"Training a {config.size} model needs {needed / 2**30:.1f} GiB for its weights and optimiser alone, "
            f"and {available / 2**30:.1f} GiB of memory is available."
        )


@torch.no_grad()
def initial_model(recipe: Recipe, tokenizer: Tokenizer, store: Store) -> Bert:
    model = Bert(recipe.config(tokenizer.vocab_size, tokenizer.pad_id), seed=recipe.seed)
    if recipe.frequency_bias:
        model.get_parameter("heads.masked_word.bias").copy_(log_frequencies(store))
    if recipe.position_waves:
        table = model.embeddings.position
        table.copy_(sinusoids(*table.shape) * recipe.position_waves)
    return model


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


_SENTENCE_LEVEL = ("pooler.", "heads.next_sentence.")
