"""Stimuli for studies of tiny models, and studies whose numbers are planted."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bertology.workbench.core.means import MeanOverItems, by_item
from bertology.workbench.studies.assembly import Place, assemble

NOUNS = ["cat", "dog", "key", "mat", "hall", "door", "table", "cats", "dogs", "keys"]
PAIRS = pd.DataFrame(
    [
        (f"the {noun} {good} here", f"the {noun} {bad} here", paradigm, noun)
        for paradigm, good, bad in (("be", "is", "are"), ("see", "saw", "sat"), ("past", "was", "were"))
        for noun in NOUNS
    ],
    columns=["good", "bad", "paradigm", "noun"],
)
TEXTS = PAIRS[["good", "paradigm", "noun"]].rename(columns={"good": "text"})


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Planted(MeanOverItems):
    values: np.ndarray
    name: str

    @property
    def measure(self):
        return self.name

    @property
    def _measured(self):
        return by_item(self.values, self.name)


def planted(groups, others=None, name="correct", **fields):
    """`groups` has (seeds, items) for each group, or a dict of those by condition."""
    cells = [
        (
            Place(group, f"{group}{seed}", None, condition, seed, True, 3, f"{group}{seed}"),
            Planted(
                values=row, name=name, others=others, provenance={"weights": f"{group}{seed}", "interventions": []}
            ),
        )
        for group, given in groups.items()
        for condition, values in (given if isinstance(given, dict) else {"intact": given}).items()
        for seed, row in enumerate(np.asarray(values))
    ]
    return assemble(cells, [], {}, analysis="planted", **fields)
