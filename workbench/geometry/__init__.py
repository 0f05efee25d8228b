"""The shape of a model's hidden states: similarity, anisotropy, outliers, senses, and erasing a property."""

from bertology.workbench.geometry.amnesia import AmnesicReport, amnesic
from bertology.workbench.geometry.erasing import erase
from bertology.workbench.geometry.isotropy import Anisotropy, anisotropy
from bertology.workbench.geometry.outliers import OutlierDimensions, outlier_dimensions
from bertology.workbench.geometry.senses import WordProjection, project_word
from bertology.workbench.geometry.similarity import LayerSimilarity, SnapshotSimilarity, cka, snapshot_cka
from bertology.workbench.geometry.trees import decode_trees

__all__ = [
    "AmnesicReport",
    "Anisotropy",
    "LayerSimilarity",
    "OutlierDimensions",
    "SnapshotSimilarity",
    "WordProjection",
    "amnesic",
    "anisotropy",
    "cka",
    "decode_trees",
    "erase",
    "outlier_dimensions",
    "project_word",
    "snapshot_cka",
]
