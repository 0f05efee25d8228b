"""What a result records about how it was made."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

from bertology.workbench.codec import encode

_LIBRARIES = ("bertology", "torch", "tokenizers", "numpy", "scikit-learn", "captum")
_OF_A_MODEL = ("step", "weights", "tokenizer", "precision", "commit", "outside_layers", "sentence_pooling")


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


def provenance(**settings: Any) -> dict[str, Any]:
    """Settings (with seed, model and data hashes) and library versions. No clock time, so equal runs save equally."""
    return {**encode(settings), "versions": dict(_versions())}


def model_identity(known: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a provenance that tells one model from another, whatever they are called."""
    return {key: known[key] for key in _OF_A_MODEL if key in known}
