"""Pretrain a BERT on your own text, and read a run's curves."""

from bertology.workbench.training.pretraining import pretrain, read_run
from bertology.workbench.training.result import PretrainingResult

__all__ = ["PretrainingResult", "pretrain", "read_run"]
