"""From a treebank to decoded trees in one call."""

from typing import TYPE_CHECKING, Any

from bertology.model.hooks import Hooks
from bertology.workbench.data import Sources
from bertology.workbench.geometry.texts import Texts, read_sentences
from bertology.workbench.probing import ProbeReading, probe

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench


def decode_trees(
    wb: "Workbench", texts: Texts, *, train: Sources, layer: int, rank: int = 128, seed: int = 0, hooks: Hooks = None
) -> list[ProbeReading]:
    """Fit a distance probe on `train` and decode each sentence, beside its gold tree where it has one."""
    sentences = read_sentences(texts)
    options: dict[str, Any] = {"layers": [layer], "rank": rank, "seed": seed, "seeds": 1, "controls": "none"}
    report = probe(wb, "distance", probe="structural", train=train, hooks=hooks, **options)
    return [report.apply(wb, sentence, hooks=hooks) for sentence in sentences]
