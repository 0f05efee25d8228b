"""Vectors that were computed elsewhere, such as GloVe's or ELMo's, where a checkpoint would stand."""

from typing import TypeAlias

from bertology.model.checkpoints import Checkpoint
from bertology.probes.outside.vectors import WordVectors

VectorSource: TypeAlias = Checkpoint | WordVectors

__all__ = ["VectorSource", "WordVectors"]
