"""Any analysis over several models, and experiment files, which can be stopped, extended and spread over machines."""

from bertology.workbench.studies.report import ExperimentReport
from bertology.workbench.studies.running import run_experiment
from bertology.workbench.studies.study import Study

__all__ = ["ExperimentReport", "Study", "run_experiment"]
