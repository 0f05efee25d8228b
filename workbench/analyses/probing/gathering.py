"""Puts the findings of one or more models together as a report."""

import math
from typing import Any

import numpy as np
import pandas as pd

from bertology.model.errors import BertologyError, notify
from bertology.probes.engine.probing import MIX, Findings, Probing
from bertology.workbench.analyses.probing.applying import labels_words
from bertology.workbench.analyses.probing.report import ProbeReport
from bertology.workbench.analyses.probing.scores import COLUMNS, Fit
from bertology.workbench.analyses.probing.splitting import learn_splits
from bertology.workbench.core.loaded import LoadedModel
from bertology.workbench.core.provenance import model_identity

_WEIGHT_BYTES = 16_000_000  # of fitted probes in one report


class Gathering:
    def __init__(self) -> None:
        self._rows: list[tuple[Any, ...]] = []
        self._fits: list[Fit] = []
        self._models: dict[tuple[str, int | None], dict[str, Any]] = {}
        self._metric = ""

    def check_new(self, name: str, step: int | None) -> None:
        if (name, step) in self._models:
            raise BertologyError(f"Two of the models are called {name}, so their rows could not be told apart.")

    def add(self, name: str, wb: LoadedModel, probing: Probing, findings: Findings) -> None:
        settings, classes = probing.settings, _classes(probing)
        known = wb.provenance() | {"weights": wb.checkpoint.fingerprint(fresh=True)}
        identity = self._models[name, wb.step] = {"model": wb.name, **model_identity(known)}
        for (site, seed), finding in findings.items():
            place = ("mix", None, None) if site is MIX else (site.name, site.layer, site.head)
            start = (name, wb.step, probing.dataset.task, settings.name, *place, settings.pooling, seed)
            for metric, score in finding.scores.items():
                self._rows.append((*start, metric, score.value, *score.interval))
                if math.isnan(score.value):
                    notify(f"{metric} is not defined everywhere on this test data, and is left empty there.")
            if seed == settings.seed and (finding.predicted is not None or finding.weights is not None):
                self._metric, headline = next(iter(finding.scores.items()))
                fit = Fit(
                    model=name,
                    step=wb.step,
                    site=place[0],
                    layer=place[1],
                    head=place[2],
                    score=headline.value,
                    fingerprints=(identity["weights"], identity["tokenizer"]),
                    predicted=None if finding.predicted is None else _compact(finding.predicted, classes),
                    weights=finding.weights,
                )
                self._fits.append(fit)

    def report(self, wb: LoadedModel, probing: Probing) -> ProbeReport:
        """Of the last model; the test items are the same for all."""
        settings, test, classes = probing.settings, probing.test, _classes(probing)
        task = probing.dataset.task
        self._drop_heavy_weights()
        whole = dict.fromkeys(("step", "layer", "head"), "Int64")
        trees = probing.dataset.test if settings.probe == "structural" else []
        provenance = wb.provenance(
            hooks=probing.hooks,
            task=task,
            controls=settings.controls,
            sites=[site.name for site in probing.sites],
            seeds=settings.seeds,
            train_items=len(probing.train),
            test_items=len(test),
            pairs=len(test.passages[0].alignment.texts) > 1,
            models=list(self._models.values()),
        )
        return ProbeReport(
            task=task,
            probe=settings.name,
            pooling=settings.pooling,
            metric=self._metric,
            rows=pd.DataFrame(self._rows, columns=COLUMNS).astype(whole),
            fits=tuple(self._fits),
            classes=classes,
            fitted_classes=() if test.is_number else tuple(np.unique(probing.train.labels).tolist()),
            gold=_compact(test.labels, classes),
            names=tuple(test.names),
            groups=test.groups.astype(np.int32),
            texts=tuple(test.texts),
            sources=tuple(record.source for record in probing.dataset.test),
            heads=np.array([head for sentence in trees for head in sentence.heads], np.int32),
            tags=tuple(tag for sentence in trees for tag in sentence.labels("upos")),
            splits=learn_splits([*probing.dataset.train, *probing.dataset.test] if labels_words(task) else []),
            provenance=provenance,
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


def _classes(probing: Probing) -> tuple[str, ...]:
    return () if probing.train.is_number else tuple(np.union1d(probing.train.labels, probing.test.labels).tolist())


def _compact(labels: np.ndarray, classes: tuple[str, ...]) -> np.ndarray:
    if not classes:
        return labels.astype(np.float64)
    return np.searchsorted(np.array(classes), labels).astype(np.min_scalar_type(len(classes)))
