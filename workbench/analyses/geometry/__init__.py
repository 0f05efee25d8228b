"""The shape of a model's hidden states: similarity, anisotropy, outliers, senses, and erasing a property."""

from bertology.workbench.analyses.geometry.amnesia import AmnesicReport, amnesic
from bertology.workbench.analyses.geometry.erasing import erase
from bertology.workbench.analyses.geometry.isotropy import Anisotropy, anisotropy
from bertology.workbench.analyses.geometry.outliers import OutlierDimensions, outlier_dimensions
from bertology.workbench.analyses.geometry.senses import WordProjection, project_word
from bertology.workbench.analyses.geometry.similarity import LayerSimilarity, SnapshotSimilarity, cka, snapshot_cka
from bertology.workbench.analyses.geometry.trees import decode_trees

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
