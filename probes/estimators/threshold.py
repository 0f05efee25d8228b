"""The cosine-threshold method of WiC (Pilehvar and Camacho-Collados 2019). Every threshold is tried, not a grid."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from bertology.model.errors import BertologyError


class ThresholdProbe(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts the second of two classes where the only feature is above `threshold_`."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        features, labels = validate_data(self, X, y, dtype=np.float64)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if features.shape[1] != 1 or len(self.classes_) != 2:
            raise BertologyError(
                f"A threshold parts two classes by one feature, not {len(self.classes_)} by {features.shape[1]}."
            )
        values, places = np.unique(features[:, 0], return_inverse=True)
        gains = np.concatenate([[0], np.bincount(places, 1 - 2 * codes).cumsum()])
        self.threshold_ = float(np.concatenate([[-np.inf], (values[:-1] + values[1:]) / 2, [np.inf]])[gains.argmax()])
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        check_is_fitted(self)
        above = validate_data(self, X, dtype=np.float64, reset=False)[:, 0] > self.threshold_
        return np.asarray(self.classes_[above.astype(int)])
