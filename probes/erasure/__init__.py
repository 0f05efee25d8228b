"""Erasing a property from hidden states, and what the model's predictions then lose."""

from bertology.probes.erasure.damage import measure_damage
from bertology.probes.erasure.eraser import Eraser, fit_leace, random_eraser
from bertology.probes.erasure.hook import erasure_hook
from bertology.probes.erasure.masking import MaskedText, mask_words

__all__ = ["Eraser", "MaskedText", "erasure_hook", "fit_leace", "mask_words", "measure_damage", "random_eraser"]
