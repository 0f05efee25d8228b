"""Grids of probes from a TOML file, which can be stopped, extended and spread over machines."""

from bertology.workbench.experiments.report import ExperimentReport
from bertology.workbench.experiments.running import run_experiment

__all__ = ["ExperimentReport", "run_experiment"]
