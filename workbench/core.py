"""`Workbench`: a loaded model, with every analysis as a method."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from bertology.model.checkpoints import Checkpoint, load_checkpoint, save_checkpoint
from bertology.model.errors import BertologyError, notify
from bertology.model.hooks import Hooks, describe_hooks
from bertology.model.sites import Head, Heads, parse_heads
from bertology.model.storage import PathLike, write_bytes
from bertology.model.text.alignment import Alignment
from bertology.model.text.tokenizer import truncate
from bertology.workbench import (
    attention,
    attribution,
    behaviour,
    embedding,
    finetuning,
    geometry,
    interventions,
    probing,
    trace,
)
from bertology.workbench.finetuning.reading import RECORD_FILE
from bertology.workbench.results import provenance
from bertology.workbench.workspace import find_model


class Workbench:
    """A model and its tokenizer. It holds no state between calls, so threads may share one."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self.model = checkpoint.model
        self.tokenizer = checkpoint.tokenizer
        self.config = checkpoint.model.config
        self.name = checkpoint.name
        self.step = checkpoint.step

    @classmethod
    def load(cls, model: PathLike, *, device: str | None = None, precision: str = "float32") -> Self:
        """Open a folder, a run in the workspace, or a Hub name, tried in that order."""
        return cls(load_checkpoint(find_model(model), device=device, precision=precision))

    def save(self, folder: PathLike) -> Path:
        """Write the model to a new folder, which transformers opens too."""
        saved = save_checkpoint(self.checkpoint, folder)
        if (record := Path(self.name) / RECORD_FILE).is_file():  # the task and columns that it was fine-tuned with
            write_bytes(saved / RECORD_FILE, record.read_bytes())
        return saved

    def encode(self, text: str | Sequence[str], pair: str | None = None) -> Alignment:
        """A text, a pair or a list of words as the model will read it: cut to its length, with a notice."""
        limit = self.config.max_length
        if not isinstance(text, list | tuple):
            return self.tokenizer.encode(text, pair, max_length=limit)  # type: ignore[arg-type]
        if pair is not None:
            raise BertologyError("A pair takes two strings, not a list of words.")
        (alignment,) = self.tokenizer.encode_words([text])
        if len(alignment) > limit:
            notify(f"The words make {len(alignment)} tokens and were cut to {limit}, the most that fit.")
        return truncate(alignment, limit)

    def parse_heads(self, heads: Heads) -> list[Head]:
        """`8-11`, `8-11,7-6`, `8-*` or `all`, checked against this model."""
        return parse_heads(heads, self.config.layers, self.config.heads)

    def provenance(self, *, hooks: Hooks = None, **settings: Any) -> dict[str, Any]:
        """What a result of this model records: its identity, the interventions and these settings."""
        return provenance(
            model=self.name,
            step=self.step,
            weights=self.checkpoint.fingerprint(),
            tokenizer=self.tokenizer.fingerprint,
            precision=str(self.model.dtype).removeprefix("torch."),
            interventions=describe_hooks(hooks),
            **settings,
        )

    def __repr__(self) -> str:
        outputs = ", ".join(self.config.outputs) or "no output heads"
        return f"Workbench({self.name!r}: {self.config.family} {self.config.size}, {outputs})"

    # Each analysis is a function of a workbench, in a module of its own.
    run = trace.run
    embed = embedding.embed

    fill_mask = behaviour.fill_mask
    predict_by_layer = behaviour.predict_by_layer
    next_sentence = behaviour.next_sentence
    score = behaviour.score
    score_pairs = behaviour.score_pairs

    evaluate = finetuning.evaluate
    predict = finetuning.predict
    predict_one = finetuning.predict_one

    head_statistics = attention.head_statistics
    head_relations = attention.head_relations
    head_coreference = attention.head_coreference
    head_clusters = attention.head_clusters

    attribute = attribution.attribute
    conductance = attribution.conductance
    faithfulness = attribution.faithfulness

    intervene = interventions.intervene
    ablate_heads = interventions.ablate_heads
    mean_ablate = interventions.mean_ablate
    patch_activations = interventions.patch_activations
    head_importance = interventions.head_importance
    prune_heads = interventions.prune_heads

    probe = probing.probe

    decode_trees = geometry.decode_trees
    amnesic = geometry.amnesic
    erase = geometry.erase
    cka = geometry.cka
    snapshot_cka = geometry.snapshot_cka
    anisotropy = geometry.anisotropy
    outlier_dimensions = geometry.outlier_dimensions
    project_word = geometry.project_word
