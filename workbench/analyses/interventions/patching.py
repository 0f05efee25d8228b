"""Activation patching: where a clean run's activations restore the prediction of a corrupted one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from bertology.model.errors import BertologyError, unknown
from bertology.model.hooks import Hooks, refuse_circuit
from bertology.model.progress import report
from bertology.model.sites import Site
from bertology.model.text.batch import TOKEN_BUDGET, in_batches
from bertology.workbench.analyses.interventions.contrasts import (
    OWN_PASSES,
    ROLES,
    Contrast,
    CorruptedTemplates,
    contrast,
    note_small_gap,
    read_contrasts,
    rows_of_contrasts,
)
from bertology.workbench.analyses.interventions.sweep import strongest_bars
from bertology.workbench.analyses.interventions.variants import (
    EditablePass,
    EditMethod,
    NeuronLayers,
    each,
    head_outputs,
    neuron_sites,
    note_many_passes,
)
from bertology.workbench.core.declaration import analysis
from bertology.workbench.core.loaded import LoadedModel
from bertology.workbench.core.means import (
    beside,
    by_item,
    mean_interval,
    names_of,
    note_hidden,
    stored_items,
)
from bertology.workbench.core.measures import Measurement
from bertology.workbench.core.options import ColumnRoles, Option, PairOrder, Seed
from bertology.workbench.core.targets.corpus import check_one_input, templates_for
from bertology.workbench.core.targets.explanation import Explanation, naming, naming_rows
from bertology.workbench.core.targets.options import (
    Foil,
    OutputHead,
    PairOrChoices,
    Prompts,
    SampleSize,
    SimilarTo,
    TargetName,
    TextTemplates,
    TokenPosition,
)
from bertology.workbench.core.targets.resolve import Pair, encode_rows, resolve_target, warn_of_limits
from bertology.workbench.core.targets.rows import MeanOverRows, units_of
from bertology.workbench.core.targets.target import GRADIENT_BUDGET
from bertology.workbench.figures.descriptions import Array, Bars, Heatmap

_SITES = ("out", "attn_out", "mlp_out")
_UNITS = ("position", "head", "neuron")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Patching(Explanation, MeanOverRows):
    """What the corrupted run's explained number gains when one activation is taken from the clean run.

    A row of `frame` is a layer and a position, head, neuron or role. `effect` is patched minus corrupted, and
    `recovered` is that as a share of clean minus corrupted. Over data they are means, and tokens are patched in groups
    by their role: changed, predicted, between (those two), other, [CLS] and [SEP].
    """

    kinds = ("heatmap", "bars")
    measure = "effect"

    by: str  # what was patched at a time: "position", "head", "neuron", or over data "role"
    site: str  # the activation that was patched: out, attn_out, mlp_out, z (heads) or mlp_post (neurons)
    method: str  # "exact" or "gradient"
    layers: tuple[int, ...]  # the layer of each row of `effects`
    columns: tuple[str, ...]  # the token, head, neuron or role of each column of `effects`
    effects: np.ndarray  # (layers, columns): patched minus corrupted
    low: np.ndarray  # (layers, columns): the lower end of the mean's 95% interval; NaN for one text
    high: np.ndarray  # its upper end
    counts: np.ndarray  # (columns,): how many texts are behind each mean
    clean_output: float  # the explained number on the clean text; over data, the mean
    corrupted_output: float  # the same on the corrupted text
    examples: pd.DataFrame  # a row for each pair of inputs, with what was explained and its two outputs
    item_effects: np.ndarray | None = None  # (examples, layers, columns): each pair's own effects

    @property
    def recovered(self) -> np.ndarray:
        """(layers, columns): the effects as shares of clean minus corrupted, in the texts behind each; 1 is full."""
        gaps = self._gaps
        return np.asarray(self.effects / np.where(gaps == 0, np.nan, gaps))

    @property
    def _gaps(self) -> np.ndarray:
        """(columns,): clean minus corrupted, in the texts behind each column."""
        if self.item_effects is None or self.counts.min() == len(self.examples):
            return np.full(len(self.columns), self.clean_output - self.corrupted_output)
        own = (self.examples["clean_output"] - self.examples["corrupted_output"]).to_numpy()
        return np.asarray(own @ np.isfinite(self.item_effects[:, 0]) / self.counts)

    @property
    def grouping(self) -> tuple[str, ...]:
        """Internal. The columns that tell one item's effects apart."""
        return "layer", self.by

    @property
    def _places(self) -> dict[str, Array]:
        row, column = np.indices(self.effects.shape).reshape(2, -1)
        labels = np.array(self.columns, dtype=object)[column]
        keys = {
            "head": {"head": column + 1},
            "neuron": {"neuron": column},
            "position": {"position": column, "token": labels},
            "role": {"role": labels},
        }
        return {"layer": np.array(self.layers)[row], **keys[self.by]}

    @property
    def _measured(self) -> pd.DataFrame:
        return by_item(stored_items(self.item_effects), "effect", **self._places)

    def _measurement(self, name: str | None = None) -> Measurement:
        """A position is the same in two models only if its token is."""
        found = self._mean_of(name)
        return replace(found, keys=(*found.keys, "token")) if self.by == "position" else found

    @property
    def _overall(self) -> pd.DataFrame:
        values = {"effect": self.effects, "low": self.low, "high": self.high, "recovered": self.recovered}
        flat = {name: part.ravel() for name, part in values.items()}
        return pd.DataFrame(
            {"site": self.site, **self._places, **flat, "count": np.tile(self.counts, len(self.layers))}
        )

    @property
    def summary(self) -> str:
        """A line with the clean and corrupted outputs."""
        return (
            f"Clean: {self.clean_output:.3f}; corrupted: {self.corrupted_output:.3f}."
            + f" Mean of {len(self.examples)} pairs." * (len(self.examples) > 1)
            + " Gradient approximation." * (self.method == "gradient")
        )

    @property
    def _default_kind(self) -> str:
        usual = super()._default_kind
        return "bars" if self.by == "neuron" else usual

    def _papers(self) -> Sequence[str]:
        return ("nanda2023", "syed2024") if self.method == "gradient" else ("vig2020", "meng2022")

    def _draw_bars(self, top: int = 10) -> Bars:
        joint = {"head": "-", "neuron": ":"}.get(self.by, ", ")
        names = [f"{layer}{joint}{column}" for layer in self.layers for column in self.columns]
        bars = strongest_bars(names, self.effects, self.low, self.high, top, self.summary)
        return Bars(**bars, value_title="Patched − corrupted", title=self.explained)

    def _draw_heatmap(self, recovered: bool = False, annotate: bool = False) -> Heatmap:
        return Heatmap(
            values=self.recovered if recovered else self.effects,
            rows=tuple(map(str, self.layers)),
            columns=self.columns,
            row_title="Layer",
            column_title=f"{self.by.capitalize()} patched"
            if self.by in _UNITS[1:]
            else f"Tokens patched ({self.site})",
            value_title="Share recovered" if recovered else "Patched − corrupted",
            signed=True,
            annotate=annotate,
            title=self.explained,
            note=self.summary,
        )


@analysis(command="patch", keep="patch")
def patch_activations(
    wb: LoadedModel,
    clean: Annotated[
        str | Sequence[str] | None, Option("The text whose activations are copied.", is_text=True, positional=True)
    ] = None,
    corrupted: Annotated[
        str | Sequence[str] | None,
        Option("The text that they are copied into, of as many tokens.", is_text=True, positional=True),
    ] = None,
    *,
    data: Prompts = None,
    template: TextTemplates = None,
    corrupted_template: CorruptedTemplates = None,
    pair: PairOrChoices = None,
    corrupted_pair: Annotated[Pair, Option("The corrupted run's second text, if it differs.", is_text=True)] = None,
    target: TargetName = None,
    foil: Foil = None,
    similar_to: SimilarTo = None,
    position: TokenPosition = None,
    output: OutputHead = None,
    by: Annotated[
        str | Sequence[str],
        Option(
            "What is patched at a time: position, head or neuron. Also any column to give the means by.",
            typed_as=list[str],
        ),
    ] = "position",
    site: Annotated[
        str | None,
        Option(
            "What is patched at a position. By default out, the hidden state.", choices=_SITES, noun="site to patch"
        ),
    ] = None,
    method: EditMethod = "exact",
    layers: NeuronLayers = None,
    limit: SampleSize = None,
    seed: Seed = 0,
    columns: ColumnRoles = None,
    pair_order: PairOrder = None,
    hooks: Hooks = None,
) -> Patching:
    """Copy activations from a clean run into a corrupted one, and see which restore the prediction.

    One is copied at a time (Vig et al. 2020, Meng et al. 2022). The corruption is another text, where Meng et al. add
    noise. `by="position"` patches one token of one layer; `by="head"` or `"neuron"` patches one of those at all tokens.
    `method="gradient"` estimates every effect from one backward pass (attribution patching). `data` is minimal pairs,
    or a table with the columns clean, corrupted, target and foil; its tokens are patched in groups by their role.

    >>> clean, corrupted = "The keys by the cabinet [MASK] here.", "The key by the cabinet [MASK] here."
    >>> wb.patch_activations(clean, corrupted, target="are", foil="is")

    $ bertology patch runs/demo "The keys [MASK] here." "The key [MASK] here." --target are --foil is --by head
    """
    given = {"pair": pair, "corrupted_pair": corrupted_pair, "target": target, "foil": foil, "position": position}
    check_one_input(clean, data, corrupted=corrupted, output=output, similar_to=similar_to, **given)
    refuse_circuit(hooks, OWN_PASSES)
    templates = templates_for(data, template, corrupted_template)
    groups = [name for name in names_of(by) if name not in _UNITS]
    if len(units := [name for name in names_of(by) if name in _UNITS]) > 1 or (groups and data is None):
        raise unknown("thing to patch by", groups[0] if groups else by, _UNITS)
    by = units[0] if units else "position"
    sites = _sites(wb, by, site, layers)
    site = sites[0].part

    if data is not None:
        function = target if callable(target) else None
        contrasts, explained = read_contrasts(wb, data, limit, seed, hooks, templates, function)
        named = naming_rows(contrasts[0].clean, explained)
        by = "role" if by == "position" else by
    elif corrupted is None and corrupted_pair is None:
        raise BertologyError("Patching needs a corrupted text beside the clean one.")
    else:
        chosen = resolve_target(wb, clean or "", pair, target, foil, position, output, hooks, similar_to=similar_to)
        other = (
            (clean or "") if corrupted is None else corrupted,
            pair if corrupted_pair is None else corrupted_pair,
        )
        contrasts = [contrast(wb, chosen, encode_rows(wb, chosen.output, *other)[0])]
        named = naming(chosen)
    rows = rows_of_contrasts(contrasts, groups)
    note_hidden(rows["others"], *units)
    named["provenance"] |= {"site": site, "by": [by, *groups] if groups else by}
    warn_of_limits(wb, [side for found in contrasts for side in (found.clean, found.corrupted)])
    note_many_passes(len(contrasts) * len(sites) * wb.config.intermediate * (by == "neuron" and method == "exact"))
    numbers, effects = _patch(wb, contrasts, by, sites, method == "gradient", hooks)
    at_clean, at_corrupted = numbers.mean(0).tolist()
    note_small_gap(at_clean - at_corrupted)

    labels, counts = _labels(wb, contrasts[0], by), np.isfinite(effects[:, 0]).sum(0)
    shown = [label for label, count in zip(labels, counts, strict=True) if count]
    mean, low, high = mean_interval(effects[..., counts > 0], units_of(rows["originals"], rows["rows"]))
    patching = Patching(
        **named,
        **rows,
        by=by,
        site=site,
        method=method,
        layers=tuple(found.layer or 0 for found in sites),
        columns=tuple(shown),
        effects=mean,
        low=low,
        high=high,
        counts=counts[counts > 0],
        clean_output=at_clean,
        corrupted_output=at_corrupted,
        examples=beside(_examples(contrasts, numbers), rows["others"]),
        item_effects=effects[..., counts > 0].astype(np.float32),
    )
    for role, count, gap in zip(shown, patching.counts, patching._gaps, strict=True):
        if count < len(contrasts):
            note_small_gap(gap, f" in the texts that have the role {role!r}")
    return patching


def _sites(wb: LoadedModel, by: str, site: str | None, layers: str | int | Iterable[int] | None) -> list[Site]:
    if by != "position" and site is not None:
        part = "z" if by == "head" else "mlp_post"
        raise BertologyError(f"Patching by {by} takes no site: it patches each {by}'s output, {part}.")
    if by == "neuron":
        return neuron_sites(wb, layers)
    if layers is not None:
        raise BertologyError("layers says whose neurons are patched, so it goes with by='neuron'.")
    site = site or "out"
    return head_outputs(wb) if by == "head" else [Site(n, site) for n in range(site != "out", wb.config.layers + 1)]


def _labels(wb: LoadedModel, first: Contrast, by: str) -> Sequence[str]:
    if by == "position":
        return [a if a == b else f"{a} / {b}" for a, b in zip(first.clean.tokens, first.corrupted.tokens, strict=True)]
    if by == "neuron":
        return [str(neuron) for neuron in range(wb.config.intermediate)]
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
    wb: LoadedModel, contrasts: list[Contrast], by: str, sites: list[Site], gradients: bool, hooks: Hooks
) -> tuple[Array, Array]:
    """The clean and corrupted numbers (contrasts, 2) and the effects (contrasts, sites, columns)."""
    numbers = np.zeros((len(contrasts), 2))
    effects = np.zeros((len(contrasts), len(sites), len(_labels(wb, contrasts[0], by))))
    budget, done = GRADIENT_BUDGET if gradients else TOKEN_BUDGET, 0
    terms = len(contrasts[0].clean.terms)  # more than one only for a single contrast of two choices
    for indices, batch in in_batches(contrasts, Contrast.size, budget=budget):
        first = 0
        for term in range(terms):
            clean = EditablePass(wb, [found.clean.terms[term] for found in batch], hooks, sites)
            run = EditablePass(wb, [found.corrupted.terms[term] for found in batch], hooks, sites, gradients=gradients)
            numbers[indices] += torch.stack([clean.numbers, run.numbers], 1).numpy()
            chosen = _roles(batch) if by == "role" else each(wb.config.heads if by == "head" else run.mask.shape[1])
            for row, site in enumerate(sites):
                if by == "neuron":
                    found = run.neuron_effects(site, clean.values[site.name], torch.arange(wb.config.intermediate))
                else:
                    found = run.effects(site, clean.values[site.name], chosen)
                    found = torch.where(chosen.any(2), found, torch.nan)  # a role that a text has no token for
                effects[indices, row, first : first + len(found)] += found.T.numpy()
                done += len(indices)
                report("Patching", done, len(contrasts) * terms * len(sites))
            first += len(chosen) * (by == "position")
    return numbers, effects


def _roles(batch: list[Contrast]) -> Tensor:
    """(roles, rows, tokens)."""
    roles = torch.nn.utils.rnn.pad_sequence([found.roles() for found in batch], batch_first=True, padding_value=-1)
    return roles == torch.arange(len(ROLES))[:, None, None]
