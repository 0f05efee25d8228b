"""The frozen values that every analysis returns, and how they are stored."""

from bertology.workbench.results.base import Result
from bertology.workbench.results.origin import provenance
from bertology.workbench.results.store import load_result

__all__ = ["Result", "load_result", "provenance"]
