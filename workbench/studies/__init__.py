"""Grids of probes and analyses from a TOML file, which can be stopped, extended and spread over machines."""

from bertology.workbench.studies.report import ExperimentReport
from bertology.workbench.studies.running import run_experiment

__all__ = ["ExperimentReport", "run_experiment"]
