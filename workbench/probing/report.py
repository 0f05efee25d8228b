"""What a probing run found, with enough kept to look at its errors and to apply its probes without fitting again."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bertology.model.errors import BertologyError
from bertology.model.hooks import Hooks
from bertology.model.records import NO_LABEL, Sentence
from bertology.workbench.figures.descriptions import Description
from bertology.workbench.probing import applying, drawing
from bertology.workbench.results import Result

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench

_PLACE = ("model", "step", "task", "probe", "site", "layer", "head", "pooling", "seed")
COLUMNS = [*_PLACE, "metric", "value", "low", "high"]


class Fit(TypedDict):
    """The first seed's probe at one site of one model."""

    model: str
    step: int | None
    site: str
    layer: int | None
    head: int | None
    score: float
    fingerprints: tuple[str, str]  # of the weights and the tokenizer
    predicted: NDArray[Any] | None  # one a test item, coded as `gold` is
    weights: NDArray[np.float32] | None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ProbeReport(Result):
    """Scores by site, with baselines, controls and 95% intervals.

    Methods that look at one probe take `layer=`, `head=`, `site=`, `step=` or `model=` to say which. Among several
    that fit the description they take the one with the best score, and always the first seed's.
    """

    kinds = ("auto", "curves", "heads", "steps", "bars", "mix", "confusion", "classes")

    task: str
    probe: str
    pooling: str
    metric: str  # the headline: accuracy, r2, uuas or root_accuracy
    rows: pd.DataFrame
    fits: tuple[Fit, ...]
    classes: tuple[str, ...]  # of the training and the test data; none where the labels are numbers
    fitted_classes: tuple[str, ...]  # of the training data: one for each row of a linear probe
    gold: NDArray[Any]  # for each test item, its place in `classes` or its number
    names: tuple[str, ...]  # of each test item
    groups: NDArray[np.int32]  # for each test item, its place in `texts` and `sources`
    texts: tuple[str, ...]
    sources: tuple[str, ...]
    heads: NDArray[np.int32]  # for structural probes, each test word's head and part of speech
    tags: tuple[str, ...]

    @property
    def frame(self) -> pd.DataFrame:
        return self.rows.copy()

    @property
    def summary(self) -> pd.DataFrame:
        """For reading: a row for each site and a column for each metric, as the mean over seeds."""
        return drawing.summarise(self.rows)

    @property
    def figure_kinds(self) -> tuple[str, ...]:
        """The figures that this report can draw, the most telling first."""
        return drawing.suitable_kinds(self)

    def choose(self, **where: Any) -> Fit:
        """The best fitted probe among those with this `layer`, `head`, `site`, `step` or `model`."""
        if wrong := set(where) - {"layer", "head", "site", "step", "model"}:
            raise BertologyError(f"A probe is chosen by layer, head, site, step or model, not by {min(wrong)}.")
        asked = {key: value for key, value in where.items() if value is not None}
        found = [fit for fit in self.fits if asked.items() <= fit.items()]
        if not found:
            wanted = ", ".join(f"{key} {value!r}" for key, value in asked.items())
            sites = list(dict.fromkeys(fit["site"] for fit in self.fits))
            listed = ", ".join(sites[:13]) + ", ..." * (len(sites) > 13)
            raise BertologyError(f"The report has no probe with {wanted}. Its sites are {listed}.")
        return max(found, key=lambda fit: np.nan_to_num(fit["score"], nan=-np.inf))

    def predictions(self, **where: Any) -> pd.DataFrame:
        """Every test item: `item`, `gold`, `predicted`, and the `text` and `source` that it is from."""
        predicted = self.choose(**where)["predicted"]
        if predicted is None:
            raise BertologyError("A structural probe predicts trees, not labels. `apply` decodes one.")
        labels = np.array(self.classes, object)
        return pd.DataFrame(
            {
                "item": self.names,
                "gold": labels[self.gold] if self.classes else self.gold,
                "predicted": labels[predicted] if self.classes else predicted,
                "text": np.array(self.texts, object)[self.groups],
                "source": np.array(self.sources, object)[self.groups],
            }
        )

    def mistakes(self, **where: Any) -> pd.DataFrame:
        """The misclassified test items; for numbers, all items with the largest errors first."""
        table = self.predictions(**where)
        if self.classes:
            return table[table["gold"] != table["predicted"]].reset_index(drop=True)
        table.insert(3, "error", table["predicted"] - table["gold"])
        return table.sort_values("error", key=np.abs, ascending=False, ignore_index=True)

    def confusion(self, **where: Any) -> pd.DataFrame:
        """Counts, with a row for each gold class and a column for each predicted one."""
        predicted = self.choose(**where)["predicted"]
        if predicted is None or not self.classes:
            raise BertologyError(f"The task {self.task} has no classes.")
        counts = np.zeros((len(self.classes),) * 2, np.int32)
        np.add.at(counts, (self.gold, predicted), 1)
        return pd.DataFrame(counts, pd.Index(self.classes, name="gold"), pd.Index(self.classes, name="predicted"))

    def class_scores(self, **where: Any) -> pd.DataFrame:
        """`precision`, `recall`, `f1` and `count` of each `label`. A share of nothing is left empty."""
        counts = self.confusion(**where).to_numpy()
        right, gold, said = pd.Series(counts.diagonal()), counts.sum(1), counts.sum(0)
        scores = {"precision": right / said, "recall": right / gold, "f1": 2 * right / (gold + said)}
        table = pd.DataFrame({"label": self.classes, **scores, "count": gold})
        return table.iloc[np.flatnonzero(gold + said)].sort_values(
            "count", ascending=False, kind="stable", ignore_index=True
        )

    def sentence(self, index: int) -> Sentence:
        """A test sentence with its gold labels or tree, to give to `apply`."""
        if not applying.labels_words(self) or self.provenance.get("labelled_only"):
            raise BertologyError("This report does not keep every word of its test sentences. See `texts`.")
        if not 0 <= index < len(self.texts):
            raise BertologyError(f"No test sentence {index}: there are {len(self.texts)}, counted from 0.")
        rows = np.flatnonzero(self.groups == index)
        words, source = tuple(self.names[row] for row in rows), self.sources[index]
        if self.probe == "structural":
            tags = tuple(self.tags[row] for row in rows)
            columns = {"upos": tags} if set(tags) != {NO_LABEL} else {}
            return Sentence(words, columns, tuple(self.heads[rows].tolist()), source=source)
        columns = {self.task: tuple(self.classes[code] for code in self.gold[rows])} if self.classes else {}
        return Sentence(words, columns, source=source)

    def apply(
        self,
        wb: "Workbench",
        sentence: str | Sequence[str] | Sentence,
        pair: str | None = None,
        *,
        hooks: Hooks = None,
        **where: Any,
    ) -> "applying.ProbeReading":
        """Label a text or a list of words, or decode its tree; a `Sentence` also shows its gold labels or tree.

        `wb` must have the weights that the probe was fitted on, and `hooks` the same interventions.
        """
        return applying.apply(self, wb, sentence, pair, hooks, where)

    def describe(self, kind: str | None = None, **options: Any) -> Description:
        return drawing.draw(self, kind or "auto", options)

    def __repr__(self) -> str:
        table = self.summary.to_string(index=False, max_rows=40, float_format="{:.4g}".format, na_rep="")
        return f"ProbeReport: {self.probe} probe for {self.task}\n{table}" + "".join(
            f"\nNote: {n}" for n in self.notices
        )

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>Note: {html.escape(notice)}</p>" for notice in self.notices)
        table = self.summary.to_html(index=False, max_rows=40, float_format="{:.4g}".format, na_rep="")
        return f"<b>ProbeReport: {html.escape(f'{self.probe} probe for {self.task}')}</b>{table}{notes}"
