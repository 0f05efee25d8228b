"""Probes as scikit-learn estimators. Each standardises its features and tunes itself on held-out training rows."""

from bertology.probes.estimators.linear import LinearProbe, RidgeProbe
from bertology.probes.estimators.mlp import MLPNumberProbe, MLPProbe
from bertology.probes.estimators.threshold import ThresholdProbe

__all__ = ["LinearProbe", "MLPNumberProbe", "MLPProbe", "RidgeProbe", "ThresholdProbe"]
