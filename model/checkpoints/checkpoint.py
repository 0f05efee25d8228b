"""A model with its tokenizer, loaded from or saved to a Hugging Face folder."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from bertology.model.bert import Bert, check_fits_in_memory
from bertology.model.checkpoints.companions import ADAPTER_FILE, check_adapter, is_sentence_model
from bertology.model.checkpoints.settings import read_config, write_config
from bertology.model.checkpoints.tensors import from_model, to_model
from bertology.model.checkpoints.weights import read_weights, write_weights
from bertology.model.devices import pick_device, pick_dtype
from bertology.model.errors import BertologyError, notify
from bertology.model.fingerprints import spelled
from bertology.model.storage import PathLike, atomic, expand_home, read_json
from bertology.model.swap import swapped
from bertology.model.text.tokenizer import Tokenizer
from bertology.model.text.vocabulary import ADDED_TOKEN_FILES, load_tokenizer, save_tokenizer


@dataclass(frozen=True, eq=False)
class Checkpoint:
    model: Bert
    tokenizer: Tokenizer
    name: str = "unnamed"
    step: int | None = None  # of training, for models from our trainer
    _hashes: dict[object, str] = field(default_factory=dict, init=False, repr=False)

    def fingerprint(self, *, fresh: bool = False) -> str:
        """A hash of the configuration and the weights. `fresh` also sees edits through `.data`, which torch hides."""
        state = tuple((weight.data_ptr(), weight._version) for weight in self.model.parameters())
        if fresh or state not in self._hashes:
            digest = hashlib.sha256(spelled(self.model.config).encode())
            for weight in self.model.parameters():
                digest.update(weight.detach().cpu().flatten().view(torch.uint8).numpy().data)
            self._hashes[state] = digest.hexdigest()
        return self._hashes[state]

    def randomised(self, seed: int = 0) -> "Checkpoint":
        """The same architecture and tokenizer with untrained weights, as a control."""
        model = Bert(self.model.config, seed=seed).to(self.model.device, self.model.dtype)
        return replace(self, model=model.eval().requires_grad_(False), name=f"{self.name} (random weights)")


def load_checkpoint(source: PathLike, *, device: str | None = None, precision: str = "float32") -> Checkpoint:
    """Open a folder or a Hub name, ready for analysis: in evaluation mode, with its weights frozen."""
    where, dtype = pick_device(device), pick_dtype(precision)
    folder = _find(source)
    check_adapter(folder, source)
    document = read_json(folder / "config.json")
    config = read_config(document, str(source))
    check_fits_in_memory(config)
    tokenizer = load_tokenizer(folder)
    config = replace(config, sentence_model=config.sentence_model or is_sentence_model(folder))
    model = to_model(config, read_weights(folder), tokenizer, str(source)).to(where, dtype).eval().requires_grad_(False)
    return Checkpoint(model, tokenizer, str(source), (document.get("bertology") or {}).get("step"))


def save_checkpoint(checkpoint: Checkpoint, folder: PathLike, *, overwrite: bool = False) -> Path:
    """Write a folder that transformers opens too. With `overwrite`, the folder may exist, and its other files stay."""
    target = expand_home(folder)
    if checkpoint.model.config.causal:
        notify(
            "transformers cannot express this left-to-right model in full: there its pooler reads the first token, "
            "not the last, and only BERT and RoBERTa keep the mask (through is_decoder)."
        )
    is_taken = target.is_dir() and any(target.iterdir())
    if is_taken and not overwrite:
        raise BertologyError(f"{target} already exists and is not empty.")
    # An earlier model's added tokens would be added to this one's.
    with swapped(target, key="config.json", stale=ADDED_TOKEN_FILES) if is_taken else atomic(target) as staged:
        staged.mkdir()
        _write(checkpoint, staged)
    return target


def _find(source: PathLike) -> Path:
    folder = expand_home(source)
    if not str(source).strip():
        raise BertologyError("No model was named. Give a Hub name or a folder.")
    if folder.is_file():
        raise BertologyError(f"{source} is a file. Give the folder that holds the model's config.json.")
    if folder.is_dir():
        if not any((folder / name).is_file() for name in ("config.json", ADAPTER_FILE)):
            raise BertologyError(f"{source} is not a model: it has no config.json. Has its training finished?")
        return folder
    if not isinstance(source, str) or folder.is_absolute() or source.startswith("."):
        raise BertologyError(f"There is no folder {str(source)!r}.")
    from bertology.model.checkpoints.hub import hub_folder

    return hub_folder(source)


def _write(checkpoint: Checkpoint, folder: Path) -> None:
    config = checkpoint.model.config
    write_weights(from_model(checkpoint.model), folder / "model.safetensors")
    save_tokenizer(checkpoint.tokenizer, folder, config.max_length)
    (folder / "config.json").write_text(json.dumps(write_config(config, checkpoint.step), indent=2), encoding="utf-8")
