"""A model and a tokenizer that transformers holds in memory. They are told by what they have: it is never imported."""

import copy
import tempfile
from collections.abc import Callable
from contextvars import Context
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from bertology.model.bert import Bert, check_fits_in_memory
from bertology.model.checkpoints.checkpoint import Checkpoint
from bertology.model.checkpoints.companions import MERGE_ADVICE
from bertology.model.checkpoints.settings import read_config
from bertology.model.checkpoints.tensors import to_model
from bertology.model.devices import pick_device, pick_dtype
from bertology.model.errors import BertologyError, notify, show_notices
from bertology.model.storage import read_json
from bertology.model.text.batch import Batch
from bertology.model.text.vocabulary import load_tokenizer

T = TypeVar("T")

_MOST_SPARE_ROWS = 128  # an embedding table may be padded to a multiple of this


@torch.inference_mode(False)  # fingerprints and gradients need ordinary tensors
def copy_checkpoint(
    model: Any, tokenizer: Any, *, name: str | None = None, device: str | None = None, precision: str = "float32"
) -> Checkpoint:
    """What `load_checkpoint` would give if both were saved to a folder. Neither is changed."""
    where, dtype = pick_device(device), pick_dtype(precision)
    _check_arguments(model, tokenizer)
    architecture = _architecture(model)
    label = name or architecture
    source = f"{label} (in memory)"
    settings = copy.deepcopy(model.config)
    settings.architectures = [architecture]  # until it is saved, a config names the class that it was read for

    # The small files go through a folder, so that they meet every rule and refusal that a folder's do.
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        settings.to_json_file(folder / "config.json")
        config = read_config(read_json(folder / "config.json"), source)
        check_fits_in_memory(config)
        tokenizer.save_pretrained(place)
        ours = _renaming(place, source, lambda: load_tokenizer(folder))
    if config.vocab_size - ours.vocab_size > _MOST_SPARE_ROWS:
        notify(f"{source} has {config.vocab_size} embeddings for {ours.vocab_size} pieces. Is the tokenizer its own?")
    copied = to_model(config, _weights(model, source), ours, source).eval().requires_grad_(False)
    if hooked := _hooked(model):
        notify(f"{source} has a hook or a replaced forward at {hooked}. The copy runs without it.")
    else:
        _check_same_pass(model, copied, source)
    checkpoint = Checkpoint(copied.to(where, dtype), ours)
    # Never the name that it was loaded by: it may have been edited since, and files are looked for under a name.
    return replace(checkpoint, name=f"{label} (in memory, {checkpoint.fingerprint()[:8]})")


def _is_a(value: object, name: str) -> bool:
    return any(kind.__name__ == name for kind in type(value).__mro__)


def _is_theirs(kind: object, *packages: str) -> bool:
    return str(getattr(kind, "__module__", "")).partition(".")[0] in packages


def _check_arguments(model: Any, tokenizer: Any) -> None:
    kind = type(model).__name__
    if _is_a(model, "PreTrainedTokenizerBase") and isinstance(tokenizer, nn.Module):
        raise BertologyError("The arguments are swapped: give the model first, and then the tokenizer.")
    if isinstance(model, str | Path):
        raise BertologyError(f"from_transformers takes objects. Open a name or a folder with load({str(model)!r}).")
    if _is_a(model, "SentenceTransformer"):
        raise BertologyError("Save a SentenceTransformer and load its folder, so that its pooling comes with it.")
    if isinstance(model, nn.Module) and any(_is_theirs(type(part), "peft") for part in model.modules()):
        raise BertologyError(f"This {kind} has a PEFT adapter, which bertology does not apply. {MERGE_ADVICE}")
    if not _is_a(model, "PreTrainedModel"):
        inner = (at for at in ("module", "_orig_mod", "model") if _is_a(getattr(model, at, None), "PreTrainedModel"))
        advice = f" Give its .{found}." if (found := next(inner, None)) else ""
        raise BertologyError(f"model must be a model of transformers, such as BertModel, not a {kind}.{advice}")
    if not _is_a(tokenizer, "PreTrainedTokenizerBase"):
        raise BertologyError(
            f"tokenizer must be one of transformers, as AutoTokenizer gives, not a {type(tokenizer).__name__}."
        )


def _architecture(model: Any) -> str:
    """The class of transformers whose computation this is. Only weights and settings are copied, never code."""
    for place, part in model.named_modules():
        if not _is_theirs(type(part).forward, "torch", "transformers"):
            raise BertologyError(
                f"{place or 'The model'} is a {type(part).__name__}, with a forward pass of its own that bertology "
                "cannot follow. Give a model that is made of transformers' own modules; hooks= can change its pass."
            )
    return next(kind.__name__ for kind in type(model).__mro__ if _is_theirs(kind, "transformers"))


def _hooked(model: nn.Module) -> str | None:
    for place, part in model.named_modules():
        added = [*part._forward_hooks.values(), *part._forward_pre_hooks.values(), vars(part).get("forward")]
        if any(hook and not _is_theirs(getattr(hook, "func", hook), "transformers", "accelerate") for hook in added):
            return place or "its top"
    return None


@torch.no_grad()
def _check_same_pass(model: Any, copied: Bert, source: str) -> None:
    """Layers that were moved, and a config that was changed after loading, show in nothing but the numbers."""
    config, modes = copied.config, {part: part.training for part in model.modules()}
    tokens = 16 + 2 * max(config.reach, default=0)
    tokens = min(config.max_length, tokens + -tokens % (getattr(model.config, "chunk_size_feed_forward", 0) or 1))
    ids = torch.linspace(config.vocab_size // 2, config.vocab_size - 1, tokens).long()[None]
    try:
        with torch.autocast("cpu", enabled=False), torch.autocast(model.device.type, enabled=False):
            ours = copied(Batch(ids, torch.zeros_like(ids), torch.ones_like(ids, dtype=torch.bool)))
            theirs = model.eval().base_model(input_ids=ids.to(model.device))[0].float().cpu()
    finally:
        for part, mode in modes.items():
            part.training = mode
    gap, is_half = float((ours - theirs).norm() / theirs.norm()), model.dtype.itemsize <= 2
    if gap > (0.2 if is_half else 0.005):  # well above the rounding of either precision
        raise BertologyError(
            f"{source} computes something else than its weights and config say: its last layer differs from the "
            f"copy's by {gap:.1%}. If layers were moved or modules swapped, make the config agree, as in layer_types."
        )
    if is_half and gap > 0.005:
        notify(
            f"The last layer of {source} differs from the copy's by {gap:.1%}. In half precision rounding can do that, "
            "but so can a module that was swapped. To rule that out, give model.float()."
        )


def _weights(model: nn.Module, source: str) -> dict[str, Tensor]:
    state = model.state_dict()
    if odd := [name for name, value in state.items() if not isinstance(value, Tensor) or value.is_quantized]:
        raise BertologyError(f"{source} is quantised, or {odd[0]} is no plain tensor; weights must be floats.")
    if absent := [name for name, tensor in state.items() if tensor.is_meta]:
        raise BertologyError(f"{source} has no values for {absent[0]}: it is on the meta device, or offloaded.")
    return {name: tensor.cpu() for name, tensor in state.items()}


def _renaming(place: str, source: str, read: Callable[[], T]) -> T:
    """`read()`, whose errors and notices name the model, and not a folder that will be gone."""
    notices: list[str] = []

    def quietly() -> T:
        with show_notices(notices.append):
            return read()

    try:
        found = Context().run(quietly)  # an empty context, so that no result collects them as they are
    except BertologyError as error:
        raise BertologyError(str(error).replace(place, source)) from None
    for notice in notices:
        notify(notice.replace(place, source))
    return found
