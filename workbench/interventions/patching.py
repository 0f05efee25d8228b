"""Activation patching: where a clean run's activations restore the prediction of a corrupted one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from bertology.model.errors import BertologyError, check_choice, collect_notices, notify
from bertology.model.hooks import Hooks
from bertology.model.progress import report
from bertology.model.sites import Site
from bertology.model.text.batch import TOKEN_BUDGET, plan_batches
from bertology.workbench.figures.descriptions import Heatmap
from bertology.workbench.interventions.contrasts import ROLES, Contrast, contrast, read_contrasts
from bertology.workbench.interventions.variants import Run, each, head_outputs
from bertology.workbench.targets.corpus import Data, check_one_input, data_settings
from bertology.workbench.targets.resolve import Name, Pair, encode_rows, resolve_target, warn_of_limits
from bertology.workbench.targets.results import Array, Explanation, mean_interval, naming
from bertology.workbench.targets.target import GRADIENT_BUDGET

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench

_SITES = ("out", "attn_out", "mlp_out")
_SMALLEST_GAP = 0.01


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Patching(Explanation):
    """What the corrupted run's number gains when one activation is taken from the clean run. Over a file, means."""

    kinds = ("heatmap",)

    by: str  # "position", "head", or over a file "role"
    site: str
    method: str
    layers: tuple[int, ...]
    columns: tuple[str, ...]  # tokens, heads or roles
    effects: np.ndarray  # (layers, columns): patched minus corrupted
    low: np.ndarray  # the 95% interval of the mean; NaN for one text
    high: np.ndarray
    counts: np.ndarray  # (columns,): texts behind each mean
    clean_output: float
    corrupted_output: float
    examples: pd.DataFrame  # each clean and corrupted input, with what was read from it

    @property
    def recovered(self) -> np.ndarray:
        """The effects as shares of clean minus corrupted: 1 restores the clean number."""
        return np.asarray(self.effects / ((self.clean_output - self.corrupted_output) or np.nan))

    @property
    def frame(self) -> pd.DataFrame:
        row, column = np.indices(self.effects.shape).reshape(2, -1)
        labels = np.array(self.columns, dtype=object)[column]
        keys = {
            "head": {"head": column + 1},
            "position": {"position": column, "token": labels},
            "role": {"role": labels},
        }
        values = {"effect": self.effects, "low": self.low, "high": self.high, "recovered": self.recovered}
        flat = {name: part.ravel() for name, part in values.items()}
        layers = np.array(self.layers)[row]
        return pd.DataFrame({"site": self.site, "layer": layers, **keys[self.by], **flat, "count": self.counts[column]})

    @property
    def summary(self) -> str:
        return (
            f"Clean: {self.clean_output:.3f}; corrupted: {self.corrupted_output:.3f}."
            + f" Mean of {len(self.examples)} pairs." * (len(self.examples) > 1)
            + " Gradient approximation." * (self.method == "gradient")
        )

    def _draw_heatmap(self, recovered: bool = False, annotate: bool = False) -> Heatmap:
        return Heatmap(
            values=self.recovered if recovered else self.effects,
            rows=tuple(map(str, self.layers)),
            columns=self.columns,
            row_title="Layer",
            column_title="Head patched" if self.by == "head" else f"Tokens patched ({self.site})",
            value_title="Share recovered" if recovered else "Patched − corrupted",
            signed=True,
            annotate=annotate,
            title=self.explained,
            note=self.summary,
        )


def patch_activations(
    wb: "Workbench",
    clean: str | Sequence[str] | None = None,
    corrupted: str | Sequence[str] | None = None,
    *,
    data: Data | None = None,
    pair: Pair = None,
    corrupted_pair: Pair = None,
    target: Name = None,
    foil: Name = None,
    position: Name = None,
    output: str | None = None,
    by: str = "position",
    site: str | None = None,
    method: str = "exact",
    limit: int | None = None,
    seed: int = 0,
    hooks: Hooks = None,
) -> Patching:
    """Copy one activation at a time from the clean run into the corrupted one (Vig et al. 2020, Meng et al. 2022).

    The corruption is another text, not Meng et al.'s noise. `by="position"` patches one token of one layer, at `site`
    out (the hidden state), attn_out or mlp_out; `by="head"` patches one head at all tokens. `method="gradient"`
    estimates every effect from one backward pass. Over a file, tokens are patched in groups by their role.
    """
    given = {"pair": pair, "corrupted_pair": corrupted_pair, "target": target, "foil": foil, "position": position}
    check_one_input(clean, data, corrupted=corrupted, output=output, **given)
    check_choice("thing to patch by", by, ("position", "head"))
    check_choice("patching method", method, ("exact", "gradient"))
    if by == "head" and site is not None:
        raise BertologyError("Patching by head takes no site: it patches each head's output, z.")
    check_choice("site to patch", site or "out", _SITES)
    site = "z" if by == "head" else site or "out"
    sites = head_outputs(wb) if by == "head" else [Site(n, site) for n in range(site != "out", wb.config.layers + 1)]

    with collect_notices() as notices:
        if data is not None:
            contrasts, explained = read_contrasts(wb, data, limit, seed, hooks)
            named, inputs = {"explained": explained}, data_settings(data, limit, seed)
            by = "role" if by == "position" else by
        elif corrupted is None and corrupted_pair is None:
            raise BertologyError("Patching needs a corrupted text beside the clean one.")
        else:
            chosen = resolve_target(wb, clean or "", pair, target, foil, position, output, hooks)
            other = (
                (clean or "") if corrupted is None else corrupted,
                pair if corrupted_pair is None else corrupted_pair,
            )
            contrasts = [contrast(wb, chosen, encode_rows(wb, chosen.output, *other))]
            named, inputs = naming(chosen), {**chosen.settings(), "corrupted": other}
        warn_of_limits(wb, [side for found in contrasts for side in (found.clean, found.corrupted)])
        numbers, effects = _patch(wb, contrasts, by, sites, method == "gradient", hooks)
        at_clean, at_corrupted = numbers.mean(0).tolist()
        if abs(at_clean - at_corrupted) < _SMALLEST_GAP:
            notify(
                f"The clean and corrupted outputs differ by {at_clean - at_corrupted:.2g}: shares of that mean little."
            )

    counts = np.isfinite(effects[:, 0]).sum(0)
    columns = [label for label, count in zip(_labels(wb, contrasts[0], by), counts, strict=True) if count]
    mean, low, high = mean_interval(effects[..., counts > 0])
    return Patching(
        **named,
        by=by,
        site=site,
        method=method,
        layers=tuple(found.layer or 0 for found in sites),
        columns=tuple(columns),
        effects=mean,
        low=low,
        high=high,
        counts=counts[counts > 0],
        clean_output=at_clean,
        corrupted_output=at_corrupted,
        examples=_examples(contrasts, numbers),
        provenance=wb.provenance(hooks=hooks, **inputs, by=by, site=site, method=method),
        notices=tuple(notices),
    )


def _labels(wb: "Workbench", first: Contrast, by: str) -> Sequence[str]:
    if by == "position":
        return [a if a == b else f"{a} / {b}" for a, b in zip(first.clean.tokens, first.corrupted.tokens, strict=True)]
    return ROLES if by == "role" else [str(head + 1) for head in range(wb.config.heads)]


def _examples(contrasts: list[Contrast], numbers: Array) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "clean": [" ".join(found.clean.tokens) for found in contrasts],
            "corrupted": [" ".join(found.corrupted.tokens) for found in contrasts],
            "explained": [found.clean.description for found in contrasts],
            "clean_output": numbers[:, 0],
            "corrupted_output": numbers[:, 1],
        }
    )


def _patch(
    wb: "Workbench", contrasts: list[Contrast], by: str, sites: list[Site], gradients: bool, hooks: Hooks
) -> tuple[Array, Array]:
    """The clean and corrupted numbers (contrasts, 2) and the effects (contrasts, sites, columns)."""
    numbers = np.zeros((len(contrasts), 2))
    effects = np.zeros((len(contrasts), len(sites), len(_labels(wb, contrasts[0], by))))
    budget, done = GRADIENT_BUDGET if gradients else TOKEN_BUDGET, 0
    terms = len(contrasts[0].clean.terms)  # more than one only for a single contrast of two choices
    for indices in plan_batches([len(found.clean.rows[0]) for found in contrasts], budget):
        batch, first = [contrasts[at] for at in indices], 0
        for term in range(terms):
            clean = Run(wb, [found.clean.terms[term] for found in batch], hooks, sites)
            run = Run(wb, [found.corrupted.terms[term] for found in batch], hooks, sites, gradients=gradients)
            numbers[indices] += torch.stack([clean.numbers, run.numbers], 1).numpy()
            chosen = _roles(batch) if by == "role" else each(wb.config.heads if by == "head" else run.mask.shape[1])
            for row, site in enumerate(sites):
                found = run.effects(site, clean.values[site.name], chosen)
                found = torch.where(chosen.any(2), found, torch.nan)  # a role that a text has no token for
                effects[indices, row, first : first + len(chosen)] += found.T.numpy()
                done += len(indices)
                report("Patching", done, len(contrasts) * terms * len(sites))
            first += len(chosen) * (by == "position")
    return numbers, effects


def _roles(batch: list[Contrast]) -> Tensor:
    """(roles, rows, tokens)."""
    roles = torch.nn.utils.rnn.pad_sequence([found.roles() for found in batch], batch_first=True, padding_value=-1)
    return roles == torch.arange(len(ROLES))[:, None, None]
