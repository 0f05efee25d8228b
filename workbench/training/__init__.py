"""Pretraining and fine-tuning: the workspace, the data and the results around the trainers of `bertology.model`."""

from bertology.workbench.training.finetuning import finetune, read_finetuning_log
from bertology.workbench.training.finetuning_result import FinetuningLog, FinetuningRun
from bertology.workbench.training.pretraining import pretrain, read_run
from bertology.workbench.training.pretraining_result import PretrainingResult
from bertology.workbench.training.resuming import resume, run_state

__all__ = [
    "FinetuningLog",
    "FinetuningRun",
    "PretrainingResult",
    "finetune",
    "pretrain",
    "read_finetuning_log",
    "read_run",
    "resume",
    "run_state",
]
