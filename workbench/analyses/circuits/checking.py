"""Running a circuit: how much of a behaviour is left with only its edges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd
import torch

from bertology.model.circuits.keeping import keeping
from bertology.model.errors import notify
from bertology.model.hooks import Hooks, describe_hooks
from bertology.model.progress import report
from bertology.probes.controls.bootstrap import Bootstrap
from bertology.probes.controls.intervals import with_draws
from bertology.probes.copies import note_leakage
from bertology.workbench.analyses.circuits.circuit import FoundCircuit, check_size, opened
from bertology.workbench.analyses.circuits.finding import both_passes, note_opposed
from bertology.workbench.analyses.interventions.contrasts import (
    ContrastTable,
    CorruptedTemplates,
    choose_contrasts,
    note_small_gap,
    rows_of_contrasts,
)
from bertology.workbench.core.declaration import analysis
from bertology.workbench.core.loaded import LoadedModel
from bertology.workbench.core.means import by_item, columns_named, means
from bertology.workbench.core.measures import Measurement
from bertology.workbench.core.options import By, ColumnRoles, NumpySeed, Option, PairOrder
from bertology.workbench.core.targets.explanation import Explanation
from bertology.workbench.core.targets.options import SampleSize, TextTemplates
from bertology.workbench.core.targets.prompts import Templates
from bertology.workbench.core.targets.rows import MeanOverRows
from bertology.workbench.figures.descriptions import Curves, Series

_ALIKE = 0.01
_KINDS = {"found": "Circuit", "random": "Random edges"}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CircuitCurve(Explanation, MeanOverRows):
    """How much of a behaviour a circuit recovers at each size, beside as many random edges.

    A row of `frame` is a number of `edges` and a `kind`, found or random. `output` is the explained number with only
    those edges kept, and `effect` is that minus the corrupted text's. `recovered` is the effect as a share of the gap
    between clean and corrupted.
    """

    kinds = ("curves",)
    measure, grouping = "effect", ("edges", "kind")

    edges: tuple[int, ...]  # the sizes at which the circuit was run
    total: int  # how many edges the model has
    outputs: np.ndarray  # (pairs, sizes, 1 + draws): the explained number of the circuit, then of each random draw
    clean: np.ndarray  # (pairs,): the explained number on each clean text
    corrupted: np.ndarray  # (pairs,): the same on each corrupted text

    @property
    def draws(self) -> int:
        """How many sets of random edges were run at each size."""
        return int(self.outputs.shape[-1]) - 1

    @property
    def _measured(self) -> pd.DataFrame:
        keys = {"edges": np.repeat(self.edges, 2), "kind": np.tile(list(_KINDS), len(self.edges))}
        table = by_item(np.stack([self.outputs[..., 0], self.outputs[..., 1:].mean(-1)], -1), "output", **keys)
        clean, corrupted = self.clean[table["item"]], self.corrupted[table["item"]]
        return table.assign(effect=table["output"] - corrupted, gap=clean - corrupted)

    def table(self, by: str | Sequence[str] | None = None) -> pd.DataFrame:
        """`recovered` is the mean effect over the mean gap, with a 95% interval over pairs, and over random draws.

        `by` names columns of `items` to group by.
        """
        items = self.items
        keys = list(dict.fromkeys([*columns_named(items, by), *self.grouping]))
        effect, gap = (items.groupby(keys, dropna=False)[name].transform("mean") for name in ("effect", "gap"))
        ratio = effect / gap.where(gap != 0)
        # The delta method: these have the ratio as their mean, and its error as theirs.
        items["recovered"] = ratio + (items["effect"] - ratio * items["gap"]) / gap
        table = means(items, keys, "recovered", self.originals)
        draws = [f"(draw {number})" for number in range(self.draws)]
        each = (self.outputs[..., 1:] - self.corrupted[:, None, None]).repeat(2, 1).reshape(len(items), -1)
        items[draws] = each / gap.where(gap != 0).to_numpy()[:, None]
        others = items.groupby(keys, dropna=False, sort=False)[["effect", "output", *draws]].mean().reset_index()
        table = others.merge(table, how="left", on=keys)
        drawn = (table["kind"] == "random") & table["edges"].between(1, self.total - 1)
        ends = with_draws(table["low"], table["high"], table[draws].to_numpy())
        table.loc[drawn, ["low", "high"]] = np.transpose(ends)[drawn]
        # Most draws form no path. That a few of them agree says nothing of the rare ones that do.
        table.loc[drawn & (np.ptp(table[draws].to_numpy(), axis=1) < _ALIKE), ["low", "high"]] = np.nan
        return table[[*keys, "recovered", "low", "high", "effect", "output", "count"]]

    @property
    def summary(self) -> str:
        """A line with the mean clean and corrupted outputs, and the numbers of pairs and edges."""
        numbers = f"Clean: {self.clean.mean():.3f}; corrupted: {self.corrupted.mean():.3f}."
        return f"{numbers} {len(self.clean)} pairs; the model has {self.total:,} edges."

    def _measurement(self, name: str | None = None) -> Measurement:
        if name not in (None, "recovered"):
            return self._mean_of(name, ["recovered"])
        return replace(self._mean_of("effect"), name="recovered", statistic=Bootstrap.ratio, reads=("effect", "gap"))

    @property
    def _default_kind(self) -> str:
        return "curves"

    def _papers(self) -> Sequence[str]:
        return ("hanna2024",)

    def _draw_curves(self, *, by: str | Sequence[str] | None = None) -> Curves:
        groups = columns_named(self.items, by or self.grouped_by)
        series = []
        for (kind, *names), rows in self.table(by or self.grouped_by).groupby(["kind", *groups], dropna=False):
            x, y, low, high = (rows[column].to_numpy(float) for column in ("edges", "recovered", "low", "high"))
            name = ", ".join([_KINDS[str(kind)], *("(none)" if pd.isna(one) else str(one) for one in names)])
            series.append(Series(name=name, x=x, y=y, low=low, high=high, baseline=kind == "random"))
        return Curves(
            series=tuple(series),
            x_title=f"Edges kept, of {self.total:,}",
            y_title="Share recovered",
            x_scale="log" if self.edges[-1] >= 10 * min(filter(None, self.edges), default=1) else "linear",
            title=self.explained,
            note=f"Pairs: {len(self.clean)}. Random draws: {self.draws}." + " 95% intervals." * (len(self.clean) > 1),
        )


@analysis(keep="test-circuit")
def test_circuit(
    wb: LoadedModel,
    circuit: FoundCircuit,
    pairs: ContrastTable,
    *,
    edges: Annotated[
        int | Sequence[int] | None,
        Option(
            "How many of the top edges to keep. By default from 0 to 5 times the circuit's size.", typed_as=list[int]
        ),
    ] = None,
    draws: Annotated[int, Option("How many sets of random edges to compare with.", least=1)] = 3,
    template: TextTemplates = None,
    corrupted_template: CorruptedTemplates = None,
    limit: SampleSize = None,
    seed: NumpySeed = 0,
    columns: ColumnRoles = None,
    pair_order: PairOrder = None,
    by: By = None,
    hooks: Hooks = None,
) -> CircuitCurve:
    """Run the model with a circuit's edges kept and all others corrupted, on held-out pairs, beside random edges.

    This is the faithfulness of Hanna et al. (2024): 0 is the corrupted text's number, and 1 the clean text's.

    >>> wb.test_circuit("runs/results/demo-circuit.json", "runs/demo/data/contrasts-test.tsv", edges=[10, 40], limit=10)

    $ bertology test-circuit runs/demo runs/results/demo-circuit.json runs/demo/data/contrasts-test.tsv --edges 40
    """
    found = opened(wb, circuit)
    wiring, total = found._wiring, len(found.scores)
    if edges is None:
        edges = [min(total, round(found.size * times)) for times in (0, 0.1, 0.25, 0.5, 1, 2.5, 5)]
    for size in (sizes := sorted({edges} if isinstance(edges, int) else {*edges} or {found.size})):
        check_size(size, wiring)
    contrasts, named = choose_contrasts(wb, pairs, Templates.of(template, corrupted_template), limit, seed, hooks)
    rows = rows_of_contrasts(contrasts, by)
    if found.provenance.get("tokenizer") == wb.tokenizer.fingerprint:
        note_leakage(map(frozenset, found.pairs), [frozenset(one.pieces) for one in contrasts], "test pairs")

    if [*found.provenance.get("interventions", ())] != describe_hooks(hooks):
        notify("The circuit was found under other hooks than it is tested with.")

    generator = np.random.default_rng(seed)
    orders = [found._order, *(generator.permutation(total) for _ in range(draws))]
    outputs, ends, done = np.zeros((len(contrasts), len(sizes), len(orders))), np.zeros((2, len(contrasts))), 0
    for passes in both_passes(wb, contrasts, hooks):
        ends[:, passes.indices] = passes.numbers
        for at, size in enumerate(sizes):
            with torch.no_grad():
                kept = [wiring.kept(order[:size]) for order in orders[: None if 0 < size < total else 1]]
                numbers = [passes.read(keeping(wb.model, one, passes.corrupted, hooks)) for one in kept]
            outputs[passes.indices, at] = torch.stack(numbers, 1).cpu().numpy()
            report("Running circuits", done := done + len(passes.indices), len(contrasts) * len(sizes))

    note_small_gap(float(ends[0].mean() - ends[1].mean()))
    note_opposed(ends[0] - ends[1])
    named["provenance"] |= {"circuit": f"{found.method} on {len(found.pairs)} pairs ({found._digest})", "edges": sizes}
    return CircuitCurve(
        **named,
        **rows,
        edges=tuple(sizes),
        total=total,
        outputs=outputs,
        clean=ends[0],
        corrupted=ends[1],
    )
