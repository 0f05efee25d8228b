"""What a result records about how it was made."""

from functools import cache
from importlib.metadata import version
from typing import Any

from bertology.workbench.codec import encode

_LIBRARIES = ("bertology", "torch", "tokenizers", "numpy", "scikit-learn", "captum")


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


def provenance(**settings: Any) -> dict[str, Any]:
    """Settings (with seed, model and data hashes) and library versions. No clock time, so equal runs save equally."""
    return {**encode(settings), "versions": dict(_versions())}
