"""Changing what a model computes, and measuring what that does to a prediction."""

from bertology.workbench.interventions.ablation import ablate

__all__ = ["ablate"]
