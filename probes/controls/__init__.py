"""What a score is held against: baselines, the control task, and how far it moves with the test sample."""

from bertology.probes.controls.baselines import control_labels, predict_by_type, predict_constant
from bertology.probes.controls.bootstrap import Bootstrap, Estimate

__all__ = ["Bootstrap", "Estimate", "control_labels", "predict_by_type", "predict_constant"]
