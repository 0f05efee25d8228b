"""Vectors for words, spans and sentences at any site, computed once and cached on disk."""

from bertology.probes.activations.cache import Activations, cache_folder, cache_size, clear_cache
from bertology.probes.activations.extract import POOLINGS, Passage, stream_vectors

__all__ = ["POOLINGS", "Activations", "Passage", "cache_folder", "cache_size", "clear_cache", "stream_vectors"]
