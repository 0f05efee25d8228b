"""The files of a run: its record, the state that it resumes from, its log, and its models."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import filelock
import safetensors
import safetensors.torch
import torch
from torch import Tensor

from bertology.model.errors import BertologyError, notify
from bertology.model.kernels import kernel
from bertology.model.snapshots import list_snapshots
from bertology.model.storage import atomic, check_format_version, read_json, write_text
from bertology.model.swap import settle
from bertology.model.text.tokenizer import Tokenizer
from bertology.model.training.corpus import Corpus
from bertology.model.training.recipe import Recipe
from bertology.model.validation import validated

FORMAT_VERSION = 1
# In the order of removal: without its record and config.json, what is left is neither a run nor a model.
_FILES = (
    "run.json", "config.json", "state.safetensors", "metrics.jsonl",
    "model.safetensors", "tokenizer.json", "tokenizer_config.json", "vocab.txt",
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Record:
    """What run.json holds."""

    recipe: Recipe  # with nothing left to choose: it has a budget and a precision
    corpus: Corpus
    vocabulary: str  # a hash of vocab.txt
    machine: Mapping[str, Any]  # what the exact bits depend on
    metrics: Mapping[str, float] = field(default_factory=dict)  # empty until the run has finished
    notices: Sequence[str] = ()
    verbatim: bool = False  # the corpus is read with its escapes, as release 0.1.0 read it
    base: Mapping[str, Any] = field(default_factory=dict)  # the model that it started from, if any
    read: Sequence[str] = ()  # how the corpus was read
    started: Mapping[str, Any] = field(default_factory=dict)  # what the caller needs to go on; dropped at the end


@dataclass(kw_only=True)
class Position:
    """How far a run has come."""

    step: int = 0
    progress: float = 0.0
    tokens: int = 0
    seconds: float = 0.0
    longest: int = 0  # row that was trained on
    saw_pairs: bool = False


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def log(self) -> Path:
        return self.folder / "metrics.jsonl"

    @property
    def vocabulary(self) -> Path:
        return self.folder / "vocab.txt"

    @property
    def files(self) -> list[Path]:
        """Those that a run writes over."""
        return [self.folder / name for name in _FILES]

    def holds_anything(self) -> bool:
        """A run or a model. A vocabulary alone is what a kill before the record leaves."""
        files = (self.folder / name for name in _FILES if name != "vocab.txt")
        return any(file.exists() for file in files) or bool(list_snapshots(self.folder))

    def holds_other_vocabulary(self, tokenizer: Tokenizer) -> bool:
        return self.vocabulary.is_file() and self.vocabulary.read_bytes().split() != _listed(tokenizer).encode().split()

    def has_record(self) -> bool:
        return (self.folder / "run.json").is_file()

    def read_record(self) -> Record:
        if not (path := self.folder / "run.json").is_file():
            raise BertologyError(f"{self.folder} is not a pretraining run: it has no run.json.")
        document = read_json(path)
        check_format_version(document.pop("format_version", None), FORMAT_VERSION, path)
        try:
            recipe = Recipe(**validated(Recipe, {**document["recipe"]}))
            return Record(**{"verbatim": True, **document, "recipe": recipe, "corpus": Corpus(**document["corpus"])})
        except (KeyError, TypeError, BertologyError) as error:
            raise BertologyError(f"{path} is damaged: {error}") from error

    def write_record(self, record: Record) -> None:
        write_text(self.folder / "run.json", json.dumps({"format_version": FORMAT_VERSION, **asdict(record)}, indent=2))

    def write_vocabulary(self, tokenizer: Tokenizer) -> None:
        write_text(self.vocabulary, _listed(tokenizer))

    def read_state(self) -> tuple[Position, dict[str, Tensor]] | None:
        if not (path := self.folder / "state.safetensors").is_file():
            return None
        try:
            with safetensors.safe_open(path, "pt") as file:
                header = json.loads(file.metadata()["run"])
                check_format_version(header.pop("format_version", None), FORMAT_VERSION, path)
                return Position(**header), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (safetensors.SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
            raise BertologyError(f"{path} is damaged, so the run cannot go on: {error}") from error

    def write_state(self, position: Position, tensors: Mapping[str, Tensor]) -> None:
        """One file, so that weights, optimiser and position are always of the same step."""
        header = {"run": json.dumps({"format_version": FORMAT_VERSION, **asdict(position)})}
        on_cpu = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
        with atomic(self.folder / "state.safetensors") as partial:
            partial.write_bytes(safetensors.torch.save(on_cpu, header))

    def clear(self) -> None:
        """Remove what a run writes, and nothing else."""
        for name in _FILES:
            (self.folder / name).unlink(missing_ok=True)
        for snapshot in self.folder.glob("snapshots/step-*"):
            (snapshot / "config.json").unlink(missing_ok=True)
            shutil.rmtree(snapshot)

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Keep other trainers out, and clear away what a killed one left half-written."""
        lock = filelock.FileLock(self.folder / ".lock", timeout=0)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise BertologyError(f"Another process is training in {self.folder}.") from None
        except OSError as error:
            raise BertologyError(f"Cannot write {self.folder}: {error.strerror or error}.") from error
        try:
            for partial in [*self.folder.glob(".partial-*"), *self.folder.glob("snapshots/.partial-*")]:
                shutil.rmtree(partial) if partial.is_dir() else partial.unlink()
            settle(self.folder)
            yield
        finally:
            lock.release()


def describe_machine(device: torch.device, processes: int = 1) -> dict[str, Any]:
    """What the exact bits of training depend on. `dropout` numbers the way in which that is drawn."""
    software = {"threads": torch.get_num_threads(), "kernel": kernel(), "torch": str(torch.__version__), "dropout": 2}
    return {"device": device.type, "processes": processes, **software}


def note_other_machine(then: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    if then and "dropout" not in then:
        notify(
            "An earlier release started this run. It rounded otherwise and drew other dropout from a seed, so the "
            "weights will differ from those that it would have given."
        )
    if changed := [f"{name} {was} then, {now[name]} now" for name, was in then.items() if was != now[name]]:
        notify(f"The weights will differ in their rounding from an uninterrupted run's: {'; '.join(changed)}.")


def vocabulary_hash(tokenizer: Tokenizer) -> str:
    return hashlib.sha256(_listed(tokenizer).encode()).hexdigest()


def _listed(tokenizer: Tokenizer) -> str:
    return "".join(f"{tokenizer.piece(number)}\n" for number in range(tokenizer.vocab_size))
