"""What ELECTRA's discriminator says of each token."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bertology.model.hooks import Hooks
from bertology.workbench.core.declaration import analysis
from bertology.workbench.core.forward import forward_pass
from bertology.workbench.core.loaded import LoadedModel
from bertology.workbench.core.options import SecondText, Text
from bertology.workbench.core.result import Result
from bertology.workbench.figures.descriptions import ColouredText


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ReplacedTokens(Result):
    """For each token but the special ones, the log-odds that it stands in place of another."""

    kinds = ("text",)
    _keys, _measures = ("position", "token"), ("probability", "log_odds")

    positions: tuple[int, ...]
    tokens: tuple[str, ...]
    log_odds: NDArray[np.float32]

    @property
    def frame(self) -> pd.DataFrame:
        from scipy.special import expit

        numbers = {"probability": expit(self.log_odds), "log_odds": self.log_odds}
        return pd.DataFrame({"position": self.positions, "token": self.tokens, **numbers})

    def _draw_text(self) -> ColouredText:
        values, title = self.frame["probability"].to_numpy(), "Probability of being replaced"
        return ColouredText(words=self.tokens, values=values, value_title=title, signed=False, limits=(0, 1))


@analysis()
def replaced_tokens(wb: LoadedModel, text: Text, pair: SecondText = None, *, hooks: Hooks = None) -> ReplacedTokens:
    """Ask ELECTRA's discriminator which tokens were replaced (Clark et al. 2020)."""
    wb.model.require("replaced")
    trace = forward_pass(wb, text, pair, hooks, keep=())
    positions = trace.alignment.body
    return ReplacedTokens(
        positions=positions,
        tokens=tuple(trace.tokens[at] for at in positions),
        log_odds=trace.outputs["replaced"].numpy(force=True)[list(positions)],
    )
