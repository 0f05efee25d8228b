"""Puts the outcomes of one or more models together as a report."""

import math
from typing import Any

import numpy as np
import pandas as pd

from bertology.model.errors import BertologyError, notify
from bertology.workbench.probing.report import COLUMNS, Fit, ProbeReport
from bertology.workbench.probing.study import MIX, Outcomes, Study

_WEIGHT_BYTES = 16_000_000  # of fitted probes in one report
_IDENTITY = ("model", "step", "weights", "tokenizer", "precision")


class Gathering:
    def __init__(self) -> None:
        self._rows: list[tuple[Any, ...]] = []
        self._fits: list[Fit] = []
        self._models: dict[tuple[str, int | None], dict[str, Any]] = {}
        self._metric = ""

    def check_new(self, name: str, step: int | None) -> None:
        if (name, step) in self._models:
            raise BertologyError(f"Two of the models are called {name}, so their rows could not be told apart.")

    def add(self, name: str, study: Study, outcomes: Outcomes) -> None:
        wb, settings, classes = study.wb, study.settings, _classes(study)
        known = wb.provenance() | {"weights": wb.checkpoint.fingerprint(fresh=True)}
        identity = self._models[name, wb.step] = {key: known[key] for key in _IDENTITY}
        for (site, seed), outcome in outcomes.items():
            place = ("mix", None, None) if site is MIX else (site.name, site.layer, site.head)
            start = (name, wb.step, study.dataset.task, settings.name, *place, settings.pooling, seed)
            for metric, score in outcome.scores.items():
                self._rows.append((*start, metric, score.value, *score.interval))
                if math.isnan(score.value):
                    notify(f"{metric} is not defined everywhere on this test data, and is left empty there.")
            if seed == settings.seed and (outcome.predicted is not None or outcome.weights is not None):
                self._metric, headline = next(iter(outcome.scores.items()))
                fit = Fit(
                    model=name,
                    step=wb.step,
                    site=place[0],
                    layer=place[1],
                    head=place[2],
                    score=headline.value,
                    fingerprints=(identity["weights"], identity["tokenizer"]),
                    predicted=None if outcome.predicted is None else _compact(outcome.predicted, classes),
                    weights=outcome.weights,
                )
                self._fits.append(fit)

    def report(self, study: Study, origin: dict[str, Any], notices: list[str]) -> ProbeReport:
        """`study` is the last model's; the test items are the same for all."""
        settings, test, classes = study.settings, study.test, _classes(study)
        self._drop_heavy_weights()
        whole = dict.fromkeys(("step", "layer", "head"), "Int64")
        trees = study.dataset.test if settings.probe == "structural" else []
        provenance = study.wb.provenance(
            hooks=study.hooks,
            task=study.dataset.task,
            probe=settings.probe if isinstance(settings.probe, str) else repr(settings.probe),
            pooling=settings.pooling,
            controls=settings.controls,
            sites=[site.name for site in study.sites],
            description_length=settings.description_length,
            C=settings.C,
            rank=settings.rank if trees else None,
            seed=settings.seed,
            seeds=settings.seeds,
            train_items=len(study.train),
            test_items=len(test),
            pairs=len(test.passages[0].alignment.texts) > 1,
            models=list(self._models.values()),
            **origin,
        )
        return ProbeReport(
            task=study.dataset.task,
            probe=settings.name,
            pooling=settings.pooling,
            metric=self._metric,
            rows=pd.DataFrame(self._rows, columns=COLUMNS).astype(whole),
            fits=tuple(self._fits),
            classes=classes,
            fitted_classes=() if test.is_number else tuple(np.unique(study.train.labels).tolist()),
            gold=_compact(test.labels, classes),
            names=tuple(test.names),
            groups=test.groups.astype(np.int32),
            texts=tuple(test.texts),
            sources=tuple(record.source for record in study.dataset.test),
            heads=np.array([head for sentence in trees for head in sentence.heads], np.int32),
            tags=tuple(tag for sentence in trees for tag in sentence.labels("upos")),
            provenance=provenance,
            notices=tuple(notices),
        )

    def _drop_heavy_weights(self) -> None:
        total = dropped = 0
        for rank, fit in enumerate(sorted(self._fits, key=lambda fit: -np.nan_to_num(fit["score"], nan=-np.inf))):
            if fit["weights"] is not None:
                total += fit["weights"].nbytes
                if rank and total > _WEIGHT_BYTES:
                    fit["weights"], dropped = None, dropped + 1
        if dropped:
            notify(f"To keep the report small, the {dropped} weakest probes keep their scores but cannot be applied.")


def _classes(study: Study) -> tuple[str, ...]:
    return () if study.train.is_number else tuple(np.union1d(study.train.labels, study.test.labels).tolist())


def _compact(labels: np.ndarray, classes: tuple[str, ...]) -> np.ndarray:
    if not classes:
        return labels.astype(np.float64)
    return np.searchsorted(np.array(classes), labels).astype(np.min_scalar_type(len(classes)))
