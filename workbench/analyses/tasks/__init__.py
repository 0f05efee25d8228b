"""Scoring a fine-tuned model, and asking it for predictions."""

from bertology.workbench.analyses.tasks.evaluation import evaluate
from bertology.workbench.analyses.tasks.prediction import predict, predict_one
from bertology.workbench.analyses.tasks.results import Evaluation, TaskPredictions

__all__ = ["Evaluation", "TaskPredictions", "evaluate", "predict", "predict_one"]
