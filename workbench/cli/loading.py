"""From the shared flags to a model and its interventions."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bertology.model.hooks import Hooks
    from bertology.workbench.core import Workbench


def load(model: str, device: str | None, precision: str) -> "Workbench":
    from bertology.workbench.core import Workbench

    return Workbench.load(model, device=device, precision=precision)


def ablation(heads: str | None) -> "Hooks":
    """The hooks that `--ablate` asks for."""
    if not heads:
        return None
    from bertology.workbench.interventions import ablate

    return ablate(heads)
