"""Probing: what can be read from a model's vectors, with the controls that say whether to believe it."""

from bertology.workbench.analyses.probing.applying import ProbeReading
from bertology.workbench.analyses.probing.comparing import ProbeComparison, compare_probes
from bertology.workbench.analyses.probing.report import ProbeReport
from bertology.workbench.analyses.probing.running import probe

__all__ = ["ProbeComparison", "ProbeReading", "ProbeReport", "compare_probes", "probe"]
