"""Measures beyond a probe's accuracy: description length, and where in the layers a task is solved."""

from bertology.probes.measures.online_code import online_code_length
from bertology.probes.measures.scalar_mix import LayerStack, centre_of_gravity, expected_layer

__all__ = ["LayerStack", "centre_of_gravity", "expected_layer", "online_code_length"]
