"""Pretraining that goes on from a given model, in place of new weights and a new vocabulary."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bertology.model.bert import Bert
from bertology.model.checkpoints import Checkpoint
from bertology.model.checkpoints.tensors import rebuilt
from bertology.model.errors import BertologyError, notify
from bertology.model.training.recipe import Recipe

_OF_NEW_MODELS = ("size", "positions", "causal", "vocab_size", "vocab_sample", "cased", "position_waves")
# What `fitted_to` may choose, of which a recipe's name then says nothing
FROM_THE_BASE = ("causal", "dropout", "next_sentence", "lengths", "length_shares")


def fitted_to(base: Checkpoint, recipe: Recipe, given: Mapping[str, Any]) -> Recipe:
    """The recipe with the model's shape, and with its dropout, heads and length where `given` has none."""
    config, family = base.model.config, base.model.family
    if config.autoregressive:
        raise BertologyError(f"{base.name} predicts the next word, and the trainer teaches masked words only.")
    if fixed := [name for name in _OF_NEW_MODELS if name in given]:
        raise BertologyError(f"{fixed[0]} is for a new model. With a base, that is as {base.name} has it.")
    has_pairs = recipe.next_sentence and "next_sentence" in config.outputs and not given.get("single_sentences")
    own: dict[str, Any] = {"dropout": config.dropout, "next_sentence": has_pairs}
    own["lengths"] = sorted({min(length, config.max_length) for length in recipe.lengths})
    shape = {"size": config.size, "causal": config.causal, "vocab_size": base.tokenizer.vocab_size}
    recipe = recipe.changed({**own, **given, **shape})
    if recipe.max_length > config.max_length:
        raise BertologyError(f"{base.name} takes {config.max_length} tokens, not rows of {recipe.max_length}.")
    if recipe.next_sentence and not any("next_sentence" in heads for heads in family.classes.values()):
        raise BertologyError(f"{family.title} has no head for the next sentence. Leave next_sentence out.")
    if recipe.next_sentence and not config.segments > 1:
        raise BertologyError(f"{base.name} has no segment embeddings, which the next sentence needs. Leave that out.")
    wanted = _outputs(recipe)
    if new := [name for name in wanted if name not in config.outputs]:
        notify(f"{base.name} has no {' or '.join(new)} head, so a new one is trained with the rest.")
    if stale := [name for name in config.outputs if name not in wanted]:
        notify(f"The {' and '.join(stale)} head of {base.name} is not trained, and the new model does not have it.")
    elif config.pooler and not recipe.next_sentence:
        notify(f"The pooler of {base.name} is not trained and is dropped, so fine-tuning will start from a new one.")
    if base.is_sentence_encoder:
        notify(f"The new model is no sentence encoder: the pooling of {base.name} is dropped.")
    return recipe


def continued(base: Checkpoint, recipe: Recipe) -> Bert:
    """A copy in float32, with the heads that the recipe trains."""
    old = base.model.config
    config = replace(
        old if recipe.dropout == old.dropout else old.with_dropout(recipe.dropout),
        outputs=_outputs(recipe),
        pooler=recipe.next_sentence,
        tied=old.tied or "masked_word" not in old.outputs,
        labels=(),
        multi_label=False,
        regression=False,
        sentence_model=False,
    )
    return rebuilt(base.model, config, seed=recipe.seed)


def identity_of(base: Checkpoint) -> dict[str, Any]:
    known = {
        "model": base.name,
        "step": base.step,
        "weights": base.fingerprint(),
        "tokenizer": base.tokenizer.fingerprint,
    }
    return {f"base_{name}": value for name, value in known.items()}


def _outputs(recipe: Recipe) -> tuple[str, ...]:
    return recipe.config(recipe.vocab_size, 0).outputs
