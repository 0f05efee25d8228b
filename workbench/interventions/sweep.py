"""Ablating every head in turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch

from bertology.model.errors import collect_notices
from bertology.model.hooks import Hooks
from bertology.model.progress import report
from bertology.model.text.batch import plan_batches
from bertology.workbench.attention.per_head import head_columns, head_heatmap, ranked_names
from bertology.workbench.data import data_hash
from bertology.workbench.figures.descriptions import Bars, Heatmap
from bertology.workbench.interventions.replacement import Reference, reference_name, site_means
from bertology.workbench.interventions.variants import Run, each, head_outputs
from bertology.workbench.targets.corpus import Data, check_one_input, data_settings, read_targets
from bertology.workbench.targets.resolve import Name, Pair, resolve_target, warn_of_limits
from bertology.workbench.targets.results import Array, Explanation, mean_interval, naming
from bertology.workbench.targets.target import Target

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class HeadSweep(Explanation):
    """What the explained number gains when each head alone is ablated: negative for a head that supports it."""

    kinds = ("heatmap", "bars")

    effects: np.ndarray  # (layers, heads): ablated minus intact; over a file, the mean
    low: np.ndarray  # the 95% interval of that mean; NaN for one text
    high: np.ndarray
    output: float  # intact
    count: int
    ablation: str  # "zero", or "mean over ..."

    @property
    def ranking(self) -> tuple[str, ...]:
        """All heads, starting with the one whose loss lowers the number most."""
        return ranked_names(-self.effects)

    @property
    def frame(self) -> pd.DataFrame:
        values = {"effect": self.effects.ravel(), "low": self.low.ravel(), "high": self.high.ravel()}
        return pd.DataFrame({**head_columns(*self.effects.shape), **values, "count": self.count})

    @property
    def summary(self) -> str:
        over = f" Mean of {self.count} texts." * (self.count > 1)
        return f"Intact: {self.output:.3f}. Each head alone is set to {self.ablation}.{over}"

    def _draw_heatmap(self) -> Heatmap:
        return head_heatmap(self.effects, self.explained, "Ablated − intact", note=self.summary, signed=True)

    def _draw_bars(self, top: int = 10) -> Bars:
        order = np.argsort(-np.abs(self.effects).ravel(), kind="stable")[:top]
        values, low, high = (part.ravel()[order][None] for part in (self.effects, self.low, self.high))
        return Bars(
            labels=ranked_names(np.abs(self.effects))[:top],
            values=values,
            low=low if self.count > 1 else None,
            high=high if self.count > 1 else None,
            value_title="Ablated − intact",
            title=self.explained,
            note=self.summary + " 95% intervals." * (self.count > 1),
        )


def ablate_heads(
    wb: "Workbench",
    text: str | Sequence[str] | None = None,
    *,
    data: Data | None = None,
    pair: Pair = None,
    target: Name = None,
    foil: Name = None,
    position: Name = None,
    output: str | None = None,
    reference: Reference | None = None,
    limit: int | None = None,
    seed: int = 0,
    hooks: Hooks = None,
) -> HeadSweep:
    """Ablate each head alone (Michel et al. 2019), on one text or on `limit` rows of a file, such as minimal pairs.

    A head is set to zero, or to its mean over `reference`. What is explained is chosen as in `attribute`.
    """
    check_one_input(text, data, pair=pair, target=target, foil=foil, position=position, output=output)
    with collect_notices() as notices:
        if data is None:
            targets = [resolve_target(wb, text or "", pair, target, foil, position, output, hooks)]
            named, inputs = naming(targets[0]), targets[0].settings()
        else:
            targets, explained = read_targets(wb, data, limit, seed, hooks)
            named, inputs = {"explained": explained}, data_settings(data, limit, seed)
        warn_of_limits(wb, targets)
        intact, effects = _sweep(wb, targets, reference, hooks)
    mean, low, high = mean_interval(effects)
    if reference is not None:
        inputs["reference"] = reference if isinstance(reference, list | tuple) else data_hash(reference, split="dev")
    ablation = "zero" if reference is None else f"its mean over {reference_name(reference)}"
    return HeadSweep(
        **named,
        effects=mean,
        low=low,
        high=high,
        output=float(intact.mean()),
        count=len(targets),
        ablation=ablation,
        provenance=wb.provenance(hooks=hooks, **inputs, ablation=ablation),
        notices=tuple(notices),
    )


def _sweep(wb: "Workbench", targets: list[Target], reference: Reference | None, hooks: Hooks) -> tuple[Array, Array]:
    """The intact numbers (targets,) and the effects (targets, layers, heads)."""
    sites = head_outputs(wb)
    means = {} if reference is None else site_means(wb, [site.name for site in sites], reference, hooks)
    owners, terms = zip(*((n, term) for n, target in enumerate(targets) for term in target.terms), strict=True)
    intact, effects = np.zeros(len(targets)), np.zeros((len(targets), len(sites), wb.config.heads))
    done = 0
    for indices in plan_batches([len(term.alignment) for term in terms]):
        run, rows = Run(wb, [terms[at] for at in indices], hooks, sites), [owners[at] for at in indices]
        np.add.at(intact, rows, run.numbers.numpy())
        for layer, site in enumerate(sites):
            found = run.effects(site, means.get(site.name, torch.zeros(())), each(wb.config.heads))
            np.add.at(effects[:, layer], rows, found.T.numpy())
            done += len(indices)
            report("Ablating heads", done, len(terms) * len(sites))
    return intact, effects
