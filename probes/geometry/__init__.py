"""Measures of how vectors lie in their space. None of them needs labels."""

from bertology.probes.geometry.alignment import shared_words
from bertology.probes.geometry.cka import linear_cka
from bertology.probes.geometry.cosines import Cosines, measure_cosines
from bertology.probes.geometry.projection import PROJECTIONS, project

__all__ = ["PROJECTIONS", "Cosines", "linear_cka", "measure_cosines", "project", "shared_words"]
