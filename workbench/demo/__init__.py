"""A generated English, and the small BERT that `bertology demo` trains on it."""

from bertology.workbench.demo.building import build_demo
from bertology.workbench.demo.examples import EXAMPLES
from bertology.workbench.demo.files import write_demo_data
from bertology.workbench.demo.marker import is_demo

__all__ = ["EXAMPLES", "build_demo", "is_demo", "write_demo_data"]
