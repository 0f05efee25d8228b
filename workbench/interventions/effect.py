"""One prediction, with and without an intervention."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bertology.model.errors import collect_notices
from bertology.model.hooks import Hooks
from bertology.workbench.figures.descriptions import Bars
from bertology.workbench.targets.resolve import Name, Pair, resolve_target, warn_of_limits
from bertology.workbench.targets.results import Explanation, naming
from bertology.workbench.targets.target import Target, all_logits

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Effect(Explanation):
    """The explained number in the intact model and under the hooks."""

    kinds = ("output", "probability")

    intact: float
    intervened: float
    probabilities: np.ndarray  # (intact and intervened, target and foil if any); no columns for a number

    @property
    def effect(self) -> float:
        return self.intervened - self.intact

    @property
    def frame(self) -> pd.DataFrame:
        names = [self.explained, *(f"probability({name})" for name in self._outcomes)]
        intact, intervened = np.column_stack([[self.intact, self.intervened], self.probabilities])
        return pd.DataFrame(
            {"metric": names, "intact": intact, "intervened": intervened, "effect": intervened - intact}
        )

    @property
    def _outcomes(self) -> tuple[str, ...]:
        return (self.target or "", self.foil or "")[: self.probabilities.shape[1]]

    def _draw_output(self) -> Bars:
        values = np.array([[self.intact, self.intervened]])
        return Bars(labels=("Intact", "Intervened"), values=values, value_title=self.explained)

    def _draw_probability(self) -> Bars:
        if not self._outcomes:
            return self._draw_output()
        groups = ("Intact", "Intervened")
        return Bars(labels=self._outcomes, values=self.probabilities, groups=groups, value_title="Probability")


def intervene(
    wb: "Workbench",
    text: str | Sequence[str],
    hooks: Hooks = None,
    *,
    pair: Pair = None,
    target: Name = None,
    foil: Name = None,
    position: Name = None,
    output: str | None = None,
) -> Effect:
    """What the hooks do to one prediction. Without `target`, that is the intact model's top prediction."""
    with collect_notices() as notices:
        chosen = resolve_target(wb, text, pair, target, foil, position, output)
        warn_of_limits(wb, [chosen])
        (intact, before), (intervened, after) = (_read(wb, chosen, applied) for applied in (None, hooks))
    return Effect(
        **naming(chosen),
        intact=intact,
        intervened=intervened,
        probabilities=np.array([before, after]),
        provenance=wb.provenance(hooks=hooks, **chosen.settings()),
        notices=tuple(notices),
    )


def _read(wb: "Workbench", target: Target, hooks: Hooks) -> tuple[float, list[float]]:
    masks = target.terms[0].masks
    logits = all_logits(wb, target.output, target.rows, hooks, masks or None).double()  # (rows, positions, columns)
    if target.output == "sequence" and wb.config.multi_label:
        shares = logits.sigmoid()
    else:
        shares = logits.softmax({"choice": 0, "span": 1}.get(target.output, 2))
    number, probabilities = 0.0, []
    for side, sign in ((target.outcome, 1), (target.foil, -1)):
        if side:
            positions = [masks.index(cell.position) if masks else cell.position for cell in side.cells]
            columns = [cell.column for cell in side.cells]
            number += sign * float(logits[side.row, positions, columns].sum())
            probabilities.append(float(shares[side.row, positions, columns].prod()))
    return number, [] if target.is_number else probabilities
