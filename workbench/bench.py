"""`Workbench` and `Trace`: a loaded model and one pass through it, with the analyses as methods."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from torch import Tensor

from bertology.model.hooks import Hooks
from bertology.model.sites import note_pooled
from bertology.workbench import analyses
from bertology.workbench.analyses import (
    attention,
    attribution,
    behaviour,
    embedding,
    geometry,
    interventions,
    probing,
    tasks,
)
from bertology.workbench.core.declaration import ANALYSES, checked
from bertology.workbench.core.forward import ForwardPass, forward_pass
from bertology.workbench.core.loaded import LoadedModel
from bertology.workbench.core.options import SecondText, Text


@dataclass(frozen=True, eq=False, repr=False)
class Trace(ForwardPass):
    """What a model computed for one text or pair. Tensors have no batch axis, and index layers and heads from 0."""

    workbench: "Workbench"

    attention_map = attention.attention_map
    query_key = attention.query_key
    head_statistics = attention.trace_statistics
    fill_mask = behaviour.read_masks
    predict_by_layer = behaviour.read_layers
    next_sentence = behaviour.read_next_sentence

    def __getitem__(self, site: str) -> Tensor:
        """Any hook site. Each `*` adds an axis in front."""
        note_pooled([site], self.workbench.config)
        return super().__getitem__(site)


class Workbench(LoadedModel):
    """A model and its tokenizer. It holds no state between calls, so threads may share one."""

    @checked
    def run(
        self,
        text: Text,
        pair: SecondText = None,
        hooks: Hooks = None,
        *,
        keep: str | Sequence[str] | None = None,
        gradients: bool = False,
    ) -> Trace:
        """Run the model on a text, a pair, or a list of words.

        Every site is kept, unless `keep` names some; `gradients` makes `Trace.gradient` possible.
        """
        return Trace(**vars(forward_pass(self, text, pair, hooks, keep=keep, gradients=gradients)))

    embed = embedding.embed
    mean_ablate = interventions.mean_ablate
    erase = geometry.erase

    if TYPE_CHECKING:  # each declaration makes its own method, below; editors and mypy need to be told
        fill_mask = behaviour.fill_mask
        predict_by_layer = behaviour.predict_by_layer
        next_sentence = behaviour.next_sentence
        cloze = behaviour.cloze
        score = behaviour.score
        score_pairs = behaviour.score_pairs
        score_regions = behaviour.score_regions
        evaluate = tasks.evaluate
        predict = tasks.predict
        predict_one = tasks.predict_one
        head_statistics = attention.head_statistics
        head_relations = attention.head_relations
        head_coreference = attention.head_coreference
        head_clusters = attention.head_clusters
        attribute = attribution.attribute
        conductance = attribution.conductance
        faithfulness = attribution.faithfulness
        intervene = interventions.intervene
        ablate_heads = interventions.ablate_heads
        patch_activations = interventions.patch_activations
        head_importance = interventions.head_importance
        prune_heads = interventions.prune_heads
        probe = probing.probe
        decode_trees = geometry.decode_trees
        amnesic = geometry.amnesic
        cka = geometry.cka
        snapshot_cka = geometry.snapshot_cka
        anisotropy = geometry.anisotropy
        outlier_dimensions = geometry.outlier_dimensions
        project_word = geometry.project_word


analyses.import_analyses()
for _name, _declared in ANALYSES.items():
    setattr(Workbench, _name, _declared.call)
