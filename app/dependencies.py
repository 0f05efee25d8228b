"""What each value in the address depends on. When that changes, the value returns to its default.

Two causes are not in the address themselves. `topic` changes when the text is replaced, not merely edited. `answers`
changes when the model has another kind of output, or other labels.
"""

import re
from collections.abc import Iterator

_MODEL, _TEXT = ("model",), ("model", "text", "pair")

# By a pattern for the name. A cause may refer to its groups.
_CAUSES: dict[str, tuple[str, ...]] = {
    # Parts of a model
    "snapshot|step|off|everywhere|head|other-head|other|beside|zero-.+|freeze": _MODEL,
    "(.+-)?(layers?|sites|neurons?|dimension|ranking|hooks)": _MODEL,
    # Places in a text, which another tokenizer numbers in another way
    "position|from|tokens|query|key|near": _TEXT,
    "under|corrupted": ("text",),
    "under-pair|corrupted-pair|block": ("pair",),
    # What is asked about a text
    "target|foil|follow": ("topic", "answers"),
    # What goes with a file
    "(.+)-column-.+": (r"\1",),
    "test-(.+)": (r"train-\1",),
    "(finetune-.+)-dev": (r"\1",),
    "(?!patch-by)(.+)-(test|by|unit|unlabelled|pair_order|label_map|template|corrupted_template)": (r"\1-data",),
    # Which saved result is shown, and which part of it
    "(erase-)?report|series|.+-result|rank-run|run": ("model", "snapshot"),
    "any-result": ("any", "results"),
    "(.+-result|erase-report)-.+": (r"\1",),
    "report-.+|metric|compare|site|fit-step|gold|predicted|sentence": ("report",),
}


def causes_of(name: str) -> list[str]:
    matches = ((re.fullmatch(pattern, name), causes) for pattern, causes in _CAUSES.items())
    return [match.expand(cause) for match, causes in matches if match for cause in causes]


def dependants(cause: str, names: list[str]) -> Iterator[str]:
    """Those of `names` that depend on it, also through a value that is at its default and so not among them."""
    return (name for name in names if _depends(name, cause))


def _depends(name: str, cause: str) -> bool:
    return any(found == cause or _depends(found, cause) for found in causes_of(name))
