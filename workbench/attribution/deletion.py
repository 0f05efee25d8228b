"""Faithfulness: whether the words that a method ranks first are the ones that the prediction needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch

from bertology.model.errors import BertologyError, check_choice, collect_notices, notify
from bertology.model.hooks import Hooks
from bertology.model.progress import report, show_progress
from bertology.workbench.attribution.path import Path, sum_ends
from bertology.workbench.attribution.tokens import BASELINE_NAMES, word_numbers
from bertology.workbench.figures.descriptions import Bars, Curves, Series
from bertology.workbench.targets.corpus import Data, check_count, check_one_input, data_settings, read_targets
from bertology.workbench.targets.resolve import Name, Pair, resolve_target, warn_of_limits
from bertology.workbench.targets.results import Array, Explanation, mean_interval, naming
from bertology.workbench.targets.target import Target

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench

DEFAULT_METHODS = ("integrated-gradients", "gradient-x-input", "saliency", "occlusion")
_PERCENTS = np.array([0, 1, 5, *range(10, 101, 10)])
_ERASER_SHARES = (0.01, 0.05, 0.1, 0.2, 0.5)
_METRICS = {"comprehensiveness": "higher", "sufficiency": "lower", "deletion_area": "lower"}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Faithfulness(Explanation):
    """The explained number as each method's top words are deleted, or are all that is kept."""

    kinds = ("deletion", "insertion", "comprehensiveness", "sufficiency")

    methods: tuple[str, ...]  # the last is "random"
    baseline: str
    shares: np.ndarray  # of the words, from 0 to 1
    deleted: np.ndarray  # (texts, methods, shares)
    kept: np.ndarray  # (texts, methods, shares)

    @property
    def frame(self) -> pd.DataFrame:
        """Means with 95% intervals. `gain` is how much better than the random ranking a method is, text by text."""
        tables = []
        for metric, better in _METRICS.items():
            values = self._metric(metric)
            gains = values - values[:, -1:] if better == "higher" else values[:, -1:] - values
            names = ("value", "low", "high", "gain", "gain_low", "gain_high")
            columns = dict(zip(names, (*mean_interval(values), *mean_interval(gains)), strict=True))
            tables.append(pd.DataFrame({"method": self.methods, "metric": metric, **columns, "count": len(values)}))
        return pd.concat(tables, ignore_index=True)

    @property
    def curves(self) -> pd.DataFrame:
        """The mean curves as a tidy table."""
        tables = []
        for curve, values in (("deletion", self.deleted), ("insertion", self.kept)):
            for number, method in enumerate(self.methods):
                columns = dict(zip(("value", "low", "high"), mean_interval(values[:, number]), strict=True))
                tables.append(pd.DataFrame({"method": method, "curve": curve, "share": self.shares, **columns}))
        return pd.concat(tables, ignore_index=True)

    @property
    def summary(self) -> str:
        return (
            f"Deleted words become {BASELINE_NAMES[self.baseline]}. Higher is better for comprehensiveness and lower "
            "for the others; a positive gain beats the random ranking."
        )

    def _metric(self, metric: str) -> Array:
        """(texts, methods)."""
        if metric == "deletion_area":
            return np.asarray(np.trapezoid(self.deleted, self.shares))
        curves = self.deleted if metric == "comprehensiveness" else self.kept
        return np.asarray(self.deleted[..., 0] - curves[..., np.isin(self.shares, _ERASER_SHARES)].mean(-1))

    def _note(self, better: str, intervals: bool = True) -> str:
        count = len(self.deleted)
        spread = f" Mean of {count} texts{', with 95% intervals' * intervals}." * (count > 1)
        return f"{better.capitalize()} is more faithful. Deleted words become {BASELINE_NAMES[self.baseline]}.{spread}"

    def _curves(self, values: Array, x_title: str, better: str, intervals: bool) -> Curves:
        series = []
        for number, method in enumerate(self.methods):
            mean, low, high = mean_interval(values[:, number])
            band = {"low": low, "high": high} if intervals and len(values) > 1 else {}
            series.append(Series(name=method, x=self.shares, y=mean, baseline=method == "random", **band))
        return Curves(series=tuple(series), x_title=x_title, y_title=self.explained, note=self._note(better, intervals))

    def _bars(self, metric: str) -> Bars:
        mean, low, high = (part[None] for part in mean_interval(self._metric(metric)))
        many = len(self.deleted) > 1
        return Bars(
            labels=self.methods,
            values=mean,
            low=low if many else None,
            high=high if many else None,
            value_title=metric.capitalize(),
            title=self.explained,
            note=self._note(_METRICS[metric]),
        )

    def _draw_deletion(self, intervals: bool = False) -> Curves:
        return self._curves(self.deleted, "Share of words deleted, top first", "lower", intervals)

    def _draw_insertion(self, intervals: bool = False) -> Curves:
        return self._curves(self.kept, "Share of words kept, top first", "higher", intervals)

    def _draw_comprehensiveness(self) -> Bars:
        return self._bars("comprehensiveness")

    def _draw_sufficiency(self) -> Bars:
        return self._bars("sufficiency")


def faithfulness(
    wb: "Workbench",
    text: str | Sequence[str] | None = None,
    *,
    data: Data | None = None,
    pair: Pair = None,
    target: Name = None,
    foil: Name = None,
    position: Name = None,
    output: str | None = None,
    methods: str | Sequence[str] = DEFAULT_METHODS,
    baseline: str = "pad",
    steps: int | None = None,
    draws: int = 10,
    limit: int | None = None,
    seed: int = 0,
    hooks: Hooks = None,
) -> Faithfulness:
    """Compare attribution methods with `draws` random rankings, on one text or on `limit` rows of a file.

    Comprehensiveness and sufficiency are those of DeYoung et al. (2020), averaged over the top 1, 5, 10, 20 and 50% of
    the words. Unlike there, they are in units of the explained number, not of probability, and a deleted word is
    replaced by the baseline, so that the others keep their positions.
    """
    from bertology.workbench.attribution.methods import METHODS, Settings

    check_one_input(text, data, pair=pair, target=target, foil=foil, position=position, output=output)
    check_count("draws", draws)
    names = list(dict.fromkeys(map(str.strip, methods.split(",") if isinstance(methods, str) else methods)))
    for name in names:
        check_choice("attribution method", name, METHODS)
    generator, settings = np.random.default_rng(seed), Settings(steps=steps, seed=seed)

    with collect_notices() as notices:
        if data is None:
            targets = [resolve_target(wb, text or "", pair, target, foil, position, output, hooks)]
            named, inputs = naming(targets[0]), {**targets[0].settings(), "seed": seed}
        else:
            targets, explained = read_targets(wb, data, limit, seed, hooks)
            named, inputs = {"explained": explained}, data_settings(data, limit, seed)
        warn_of_limits(wb, targets)
        curves, complaints = [], []
        for done, chosen in enumerate(targets):
            report("Comparing methods", done, len(targets))
            paths = [Path(wb, term, baseline, hooks) for term in chosen.terms]
            if not any(path.free.any() for path in paths):
                raise BertologyError(f"{chosen.rows[0].texts[0][:60]!r} has no word to delete.")
            at_input, at_baseline = sum_ends(paths)
            with show_progress(lambda *_: None):  # one bar for the file, not one for each text
                scores = [METHODS[name].score(paths, at_input - at_baseline, settings) for name in names]
            complaints += [s.integral.complaint for s in scores if s.integral and s.integral.complaint]
            curves.append(_delete(chosen, paths, [s.values.numpy() for s in scores], draws, generator))
        report("Comparing methods", len(targets), len(targets))
        if complaints:
            notify(
                f"Integrated gradients is rough on {len(complaints)} of {len(targets)} texts. First: {complaints[0]}"
            )

    deleted, kept = np.stack(curves, 1)
    return Faithfulness(
        **named,
        methods=(*names, "random"),
        baseline=baseline,
        shares=_PERCENTS / 100,
        deleted=deleted,
        kept=kept,
        provenance=wb.provenance(hooks=hooks, **inputs, methods=names, baseline=baseline, steps=steps, draws=draws),
        notices=tuple(notices),
    )


def _delete(
    target: Target, paths: list[Path], scores: list[Array], draws: int, generator: np.random.Generator
) -> Array:
    """(deleted and kept, methods and then random, shares)."""
    word_of = np.array(word_numbers(target))
    free = torch.cat([path.free for path in paths]).cpu().numpy()
    words = np.unique(word_of[free])
    by_word = [np.bincount(word_of, values)[words] for values in scores]
    orders = [np.argsort(-values, kind="stable") for values in by_word]
    orders += [generator.permutation(len(words)) for _ in range(draws)]
    ranks = np.zeros((len(orders), word_of[-1] + 1), dtype=int)
    ranks[:, words] = np.argsort(orders, axis=1)
    counts = -(-_PERCENTS * len(words) // 100)  # rounded up
    top = ranks[:, None, word_of] < counts[:, None]  # (orders, shares, tokens)
    present = torch.from_numpy(np.stack([~top, top]) | ~free).flatten(0, 2)

    numbers = torch.zeros(len(present))
    for path, part in zip(paths, present.split([len(path.free) for path in paths], 1), strict=True):
        distinct, back = part.unique(dim=0, return_inverse=True)
        numbers += path.at(distinct)[back]
    curves = numbers.view(2, len(orders), -1).double().numpy()
    return np.concatenate([curves[:, : len(scores)], curves[:, len(scores) :].mean(1, keepdims=True)], 1)
