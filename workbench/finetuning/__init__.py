"""Fine-tuning a model on a task, scoring it, and asking it for predictions."""

from bertology.model.finetuning.answers import AnswerSpan, best_answers
from bertology.workbench.finetuning.evaluation import evaluate
from bertology.workbench.finetuning.prediction import predict, predict_one
from bertology.workbench.finetuning.results import Evaluation, FinetuningLog, FinetuningRun, TaskPredictions
from bertology.workbench.finetuning.training import finetune, read_finetuning_log

__all__ = [
    "AnswerSpan",
    "Evaluation",
    "FinetuningLog",
    "FinetuningRun",
    "TaskPredictions",
    "best_answers",
    "evaluate",
    "finetune",
    "predict",
    "predict_one",
    "read_finetuning_log",
]
