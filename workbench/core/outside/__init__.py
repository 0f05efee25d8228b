"""Files of outside vectors, opened where a model would be."""

from bertology.workbench.core.outside.opening import LoadedVectors, ModelOrVectors, matched, open_like, open_model

__all__ = ["LoadedVectors", "ModelOrVectors", "matched", "open_like", "open_model"]
