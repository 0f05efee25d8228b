"""Scoring every edge of a model on clean and corrupted texts."""

from collections.abc import Iterator, Sequence
from typing import Annotated, NamedTuple

import numpy as np
import torch

from bertology.model.circuits.parts import Written
from bertology.model.circuits.scoring import edge_scores
from bertology.model.circuits.wiring import Wiring
from bertology.model.errors import BertologyError, notify
from bertology.model.hooks import Hooks
from bertology.model.progress import report
from bertology.model.text.batch import in_batches
from bertology.workbench.analyses.circuits.circuit import METHODS, Circuit, check_size
from bertology.workbench.analyses.interventions.contrasts import (
    Contrast,
    ContrastTable,
    CorruptedTemplates,
    choose_contrasts,
    note_small_gap,
)
from bertology.workbench.core.declaration import analysis
from bertology.workbench.core.loaded import LoadedModel
from bertology.workbench.core.options import INTEGRATION_STEPS, ColumnRoles, Option, PairOrder, Seed
from bertology.workbench.core.targets.options import SampleSize, TextTemplates
from bertology.workbench.core.targets.prompts import Templates
from bertology.workbench.core.targets.target import Readout
from bertology.workbench.figures.descriptions import Array

_TOKENS = 128  # in a batch. Every head has its own copies of the stream, so a token takes 4 MB in bert-base.
_STEPS, _SHARE_KEPT, _MOST_ERROR = 5, 0.02, 0.1


class BothPasses(NamedTuple):
    indices: list[int]
    read: Readout  # of the clean texts
    clean: Written
    corrupted: Written
    numbers: Array  # (clean and corrupted, rows)


def both_passes(wb: LoadedModel, contrasts: Sequence[Contrast], hooks: Hooks) -> Iterator[BothPasses]:
    for indices, batch in in_batches(contrasts, Contrast.size, budget=_TOKENS):
        sides = [one.clean for one in batch], [one.corrupted for one in batch]
        reads = [Readout(wb, [target.terms[0] for target in side]) for side in sides]
        clean, corrupted = Written(wb.model, hooks), Written(wb.model, hooks)
        with torch.no_grad():
            numbers = torch.stack([reads[0](clean.hooks), reads[1](corrupted.hooks)])
        yield BothPasses(indices, reads[0], clean, corrupted, numbers.cpu().double().numpy())


@analysis(keep="circuit")
def find_circuit(
    wb: LoadedModel,
    pairs: ContrastTable,
    *,
    method: Annotated[
        str,
        Option(
            "Edge attribution patching, with integrated gradients or without.",
            choices=tuple(METHODS),
            noun="circuit method",
        ),
    ] = "eap-ig",
    steps: Annotated[
        int | None, Option("Steps of the integral, for eap-ig. By default 5.", least=1, flag=INTEGRATION_STEPS)
    ] = None,
    edges: Annotated[int | None, Option("How many edges the circuit keeps. By default 2% of all.", least=0)] = None,
    template: TextTemplates = None,
    corrupted_template: CorruptedTemplates = None,
    limit: SampleSize = None,
    seed: Seed = 0,
    columns: ColumnRoles = None,
    pair_order: PairOrder = None,
    hooks: Hooks = None,
) -> Circuit:
    """Find a circuit: score every edge between a model's parts on pairs of clean and corrupted texts.

    `eap` is edge attribution patching (Syed et al. 2024), with the gradient of the clean pass. `eap-ig` (Hanna et al.
    2024) averages it along the line between the two embeddings, at the middle of each step. Here each change is also
    carried through the LayerNorms of a post-norm model, and the circuit is the top edges, with no greedy search.
    The scores are estimates: `test_circuit` runs the circuit.

    >>> wb.find_circuit("runs/demo/data/contrasts-train.tsv", edges=20, limit=10)

    $ bertology find-circuit runs/demo runs/demo/data/contrasts-train.tsv --edges 20 --subsample 10 -o circuit.json
    """
    if method == "eap" and steps is not None:
        raise BertologyError("Only eap-ig takes steps; eap does not.")
    wiring, steps = Wiring(wb.config.layers, wb.config.heads), steps or _STEPS
    check_size(edges := max(1, round(_SHARE_KEPT * wiring.edge_count)) if edges is None else edges, wiring)
    contrasts, named = choose_contrasts(wb, pairs, Templates.of(template, corrupted_template), limit, seed, hooks)
    shares = [1.0] if method == "eap" else [(step + 0.5) / steps for step in range(steps)]

    scores, numbers, done = np.zeros(wiring.possible.shape), np.zeros((2, len(contrasts))), 0
    for passes in both_passes(wb, contrasts, hooks):
        numbers[:, passes.indices] = passes.numbers
        for share in shares:
            scores += edge_scores(wb.model, passes.read, passes.clean, passes.corrupted, share, hooks).numpy()
            report("Scoring edges", done := done + len(passes.indices), len(contrasts) * len(shares))
    scores /= len(contrasts) * len(shares)

    at_clean, at_corrupted = numbers.mean(1).tolist()
    note_small_gap(at_clean - at_corrupted)
    note_opposed(numbers[0] - numbers[1])
    if method == "eap-ig" and abs(scores[0].sum() - (change := at_clean - at_corrupted)) > _MOST_ERROR * abs(change):
        notify(
            f"The scores of the edges from the embeddings sum to {scores[0].sum():.3g}, and would sum to the whole "
            f"change, {change:.3g}, with enough steps. Give more than {steps}."
        )
    named["provenance"] |= {"edges": edges, "steps": None if method == "eap" else steps}
    return Circuit(
        **named,
        layers=wiring.layers,
        heads=wiring.heads,
        method=method,
        scores=scores[wiring.possible].astype(np.float32),
        size=edges,
        clean_output=at_clean,
        corrupted_output=at_corrupted,
        pairs=tuple(one.pieces for one in contrasts),
    )


def note_opposed(gaps: Array) -> None:
    if abs(gaps.sum()) < 0.5 * np.abs(gaps).sum():
        notify(
            f"The clean number is the higher in {(gaps > 0).sum()} of {len(gaps)} pairs, so their effects largely "
            "cancel in a mean. Each row's target should be the answer to its clean text, and its foil to the other."
        )
