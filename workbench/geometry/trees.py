"""From a treebank to decoded trees in one call."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from bertology.model.errors import collect_notices, notify
from bertology.model.hooks import Hooks
from bertology.workbench.data import Sources, read_tagged
from bertology.workbench.geometry.texts import Texts, read_sentences, text_of
from bertology.workbench.probing import ProbeReading, probe

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench


def decode_trees(
    wb: "Workbench", texts: Texts, *, train: Sources, layer: int, rank: int = 128, seed: int = 0, hooks: Hooks = None
) -> list[ProbeReading]:
    """Fit a distance probe on `train` and decode each sentence, beside its gold tree where it has one."""
    options: dict[str, Any] = {"layers": [layer], "rank": rank, "seed": seed, "seeds": 1, "controls": "none"}
    with collect_notices() as notices:
        sentences = read_sentences(texts)
        report = probe(wb, "distance", probe="structural", train=train, hooks=hooks, **options)
        known = {_letters(sentence.text) for sentence in read_tagged(train, split="train")}
        if seen := sum(_letters(text_of(sentence)) in known for sentence in sentences):
            notify(f"{seen} of the {len(sentences)} sentences are in the training data, which flatters their trees.")
    readings = (report.apply(wb, sentence, hooks=hooks) for sentence in sentences)
    return [replace(reading, notices=(*notices, *reading.notices)) for reading in readings]


def _letters(text: str) -> str:
    """The same for a typed sentence as for a treebank's words."""
    return "".join(text.split())
