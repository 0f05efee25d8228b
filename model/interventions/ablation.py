"""Hooks that switch parts of a model off."""

import torch
from torch import Tensor

from bertology.model.errors import BertologyError
from bertology.model.hooks import DescribedHook, Hook, HookContext
from bertology.model.interventions.units import Names, Units, select_units
from bertology.model.sites import Heads


def ablate(
    heads: Heads | None = None,
    *,
    neurons: Names | None = None,
    layers: Names | None = None,
    dimensions: Names | None = None,
) -> dict[str, Hook]:
    """Hooks that set parts of a model to zero, at every token. Pass them to any analysis as `hooks=`.

    - `heads="8-11,7-6"`: the head's output, as with the head mask of Michel et al. (2019).
    - `neurons="8:1203"`: a feed-forward neuron of layer 8, after its activation function.
    - `layers="8"`, `"9-12"`, `"8:attention"` or `"8:mlp"`: what the layer, or that half, adds to its input.
      Its LayerNorms still act.
    - `dimensions="308,381"`: these dimensions of the hidden state after every layer; `"8:308"` after one.
    """
    return {
        units.site: replacing(units, torch.zeros(()), "zero")
        for units in select_units(heads, neurons, layers, dimensions)
    }


def replacing(units: Units, fill: Tensor, description: str) -> DescribedHook:
    """A hook that overwrites these units with `fill`, which broadcasts to the whole site."""

    def hook(value: Tensor, context: HookContext) -> Tensor:
        filled = fill.to(value).expand_as(value)
        if units.entries is None:
            return filled.clone()
        width = value.shape[-1]
        if units.entries[-1] >= width:
            raise BertologyError(f"No {units.noun} {units.entries[-1]}: this model has {units.noun}s 0 to {width - 1}.")
        chosen = torch.zeros(width, dtype=torch.bool, device=value.device)
        chosen[list(units.entries)] = True
        return torch.where(chosen, filled, value)

    where = "" if units.entries is None else f" at {units.noun}s {','.join(map(str, units.entries))}"
    return DescribedHook(hook, description + where, fitted=bool(fill.any()))
