"""A model from tensors that are named as transformers names them, and back."""

from collections.abc import Mapping
from dataclasses import replace

import torch
from torch import Tensor

from bertology.model.bert import Bert
from bertology.model.checkpoints.names import canonical, masked_word_modules, prefix, tensor_names
from bertology.model.checkpoints.settings import note_label_names, with_stored_heads
from bertology.model.config import BertConfig
from bertology.model.errors import BertologyError, notify
from bertology.model.text.tokenizer import Tokenizer


def to_model(config: BertConfig, weights: Mapping[str, Tensor], tokenizer: Tokenizer, source: str) -> Bert:
    """`config` is as config.json declares it; the weights say which heads there are. They are copied."""
    if tokenizer.vocab_size > config.vocab_size:
        raise BertologyError(
            f"{source} has a tokenizer of {tokenizer.vocab_size} pieces for {config.vocab_size} embeddings."
        )
    stored = {canonical(name, config.family): tensor for name, tensor in weights.items()}
    config = with_stored_heads(config, stored, source)
    note_label_names(config, source)
    config = replace(config, skips_pad_id=bool(config.first_position) and config.pad_id != tokenizer.pad_id)
    return _assemble(config, stored, source)


def from_model(model: Bert) -> dict[str, Tensor]:
    config, state = model.config, model.state_dict()
    tensors = {
        name: part.to("cpu", torch.float32, copy=True).contiguous()
        for ours, names in tensor_names(config).items()
        for name, part in zip(names, state[ours].chunk(len(names)), strict=True)
    }
    if not config.tied and "masked_word" in config.outputs:
        tensors[f"{masked_word_modules(config.family)[2]}.bias"] = state["heads.masked_word.bias"].cpu().float().clone()
    return tensors


def _assemble(config: BertConfig, stored: dict[str, Tensor], source: str) -> Bert:
    _, _, decoder, owner = masked_word_modules(config.family)
    if f"{decoder}.bias" in stored:  # the same tensor under two names, of which a file may hold either
        stored[f"{owner}.bias"] = stored[f"{decoder}.bias"]
    names = tensor_names(config)
    needed = [name for parts in names.values() for name in parts]
    if missing := [name for name in needed if name not in stored]:
        more = f" and {len(missing) - 4} more" if len(missing) > 4 else ""
        raise BertologyError(f"{source} lacks the tensor {', '.join(missing[:4])}{more}.")
    if broken := [name for name in needed if not stored[name].float().sum().isfinite()]:
        raise BertologyError(f"{source} is damaged: {broken[0]} holds values that are not finite.")
    if quantised := [name for name in needed if not stored[name].is_floating_point()]:
        raise BertologyError(f"{source} holds {quantised[0]} as {stored[quantised[0]].dtype}; weights must be floats.")
    harmless = ("position_ids", "token_type_ids", decoder, f"{prefix(config.family)}.pooler.")
    if unused := sorted(name for name in stored.keys() - set(needed) if not any(part in name for part in harmless)):
        notify(f"{source} holds {len(unused)} tensors that its config.json has no place for, such as {unused[0]}.")
    try:
        weights = {
            ours: torch.cat([stored[name] for name in parts]) if len(parts) > 1 else stored[parts[0]]
            for ours, parts in names.items()
        }
        return Bert(config, weights=weights)
    except RuntimeError as error:
        detail = str(error).splitlines()[-1].strip()
        raise BertologyError(f"The weights of {source} do not fit its config.json: {detail}") from error
