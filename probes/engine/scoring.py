"""From predictions on the test items to named scores, and the baselines that need no model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bertology.model.errors import BertologyError, notify
from bertology.probes.controls import Bootstrap, Estimate, predict_by_type, predict_constant
from bertology.probes.controls.intervals import SHARE
from bertology.probes.controls.predictions import entity_marks, f1
from bertology.probes.copies import copy_groups
from bertology.probes.tasks import Items
from bertology.probes.tasks.spans import NO, YES

Estimates = dict[str, Estimate]
_MANY_CLASSES = 200


class Scorer:
    def __init__(self, task: str, train: Items, test: Items, seed: int) -> None:
        self.train, self.test = train, test
        self.metric = "r2" if train.is_number else "accuracy"
        self.bootstrap = Bootstrap(copy_groups(test), seed=seed)
        self._has_entities = task == "bio"
        self._unseen = np.zeros(len(test), bool)
        if train.types is not None and test.types is not None:
            seen = set(train.types)
            self._unseen = np.array([word not in seen for word in test.types])
        _check_classes(train, test)

    def headline(self, predicted: NDArray[Any], gold: NDArray[Any] | None = None) -> Estimate:
        gold = self.test.labels if gold is None else gold
        return self.bootstrap.r2(predicted, gold) if self.test.is_number else self.bootstrap.mean(predicted == gold)

    def scores(self, predicted: NDArray[Any], preference: NDArray[Any] | None = None) -> Estimates:
        """`preference` is higher where the probe is surer of a `yes`."""
        gold, bootstrap = self.test.labels, self.bootstrap
        scores = {self.metric: self.headline(predicted)}
        if self.test.is_number:
            scores["pearson"] = bootstrap.pearson(predicted, gold)
            scores["spearman"] = bootstrap.spearman(predicted, gold)
            scores["rmse"] = bootstrap.rmse(predicted, gold)
            return scores
        scores["macro_f1"] = bootstrap.macro_f1(predicted, gold)
        if self._unseen.any():
            scores["unseen_accuracy"] = bootstrap.mean(predicted == gold, self._unseen)
        if self._has_entities:
            scores["entity_f1"] = f1(bootstrap, *entity_marks(predicted, gold, self.test.groups))
        if self.test.nearer is not None:
            said, true = predicted == YES, gold == YES
            scores["f1"] = f1(bootstrap, said & true, said, true)
            scores["choice_accuracy"] = self._choice_accuracy(said if preference is None else preference)
        return scores

    def baselines(self) -> Estimates:
        train, test = self.train, self.test
        guesses = {"mean" if test.is_number else "majority": predict_constant(train.labels, len(test))}
        if test.nearer is not None:
            guesses["nearer"] = np.where(test.nearer, YES, NO)
        if train.types is not None and test.types is not None:
            name = "word_mean" if test.is_number else "most_frequent"
            guesses[name] = predict_by_type(train.types, train.labels, test.types)
        kept = (self.metric, "macro_f1", "entity_f1")
        return {
            f"{name}_{metric}": score
            for name, predicted in guesses.items()
            for metric, score in self.scores(predicted).items()
            if metric in kept or (name == "nearer" and metric in ("f1", "choice_accuracy"))
        }

    def _choice_accuracy(self, preference: NDArray[Any]) -> Estimate:
        """Where exactly one of the two names is meant, how often it is the one preferred. A tie counts half."""
        true = (self.test.labels == YES).reshape(-1, 2).astype(int)
        first, second = preference.astype(float).reshape(-1, 2).T
        right = (1 + np.sign(first - second) * (true[:, 0] - true[:, 1])) / 2
        return self.bootstrap.mean(right.repeat(2), (true.sum(1) == 1).repeat(2), SHARE)


def _check_classes(train: Items, test: Items) -> None:
    known = np.unique(train.labels)
    if len(known) < 2:
        raise BertologyError(f"Everything in the training data has the label '{known[0]}', so there is nothing to fit.")
    if train.is_number:
        return
    if len(known) > _MANY_CLASSES:
        notify(f"The task has {len(known)} classes, so fitting will be slow.")
    if len(new := test.labels[~np.isin(test.labels, known)]):
        names = np.unique(new).tolist()
        notify(
            f"{len(new)} of {len(test)} test items have a label that the training data lacks "
            f"({', '.join(names[:5])}{', ...' * (len(names) > 5)}), and count as errors."
        )
