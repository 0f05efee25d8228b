"""The text that a fingerprint is a hash of. Stored probes and caches are found by it, so it never changes."""

from dataclasses import MISSING, Field, fields
from functools import cache
from typing import Any

# The fields that each class had when it was first released, in their order then. Never change a line; a new class
# that is hashed gets a new one. Classes go by name, since they may move and some live on the floor above.
_RELEASED = {
    "BertConfig": "vocab_size layers hidden heads intermediate max_length segments positions causal activation "
    "norm_eps dropout attention_dropout pad_id family pooler tied outputs labels multi_label",
    "Alignment": "texts ids tokens offsets segments special word_of words",
    "Sentence": "words columns heads document source",
    "Example": "text pair label id source",
    "Answer": "text start",
    "Question": "question context answers article id source",
    "MultipleChoice": "context choices label id source",
    "Document": "lines title source",
    "Mention": "text start",
    "Coreference": "text pronoun candidates labels id source",
    "SensePair": "lemma part_of_speech sentences positions same source",
    "MinimalPair": "good bad paradigm phenomenon source",
}
_PLAIN = frozenset({str, int, float, bool, type(None)})


def spelled(value: Any) -> str:
    """`repr` as the first release gave it, also for records within lists, tuples, dicts and other records.

    A field that was added later is spelled only where it differs from its default, and one with `compare=False` never.
    """
    kind: type = type(value)
    if kind in _PLAIN or (kind in (list, tuple) and _PLAIN.issuperset(map(type, value))):
        return repr(value)
    if kind in (list, tuple):
        items = ", ".join(map(spelled, value))
        return f"[{items}]" if kind is list else f"({items}{',' * (len(value) == 1)})"
    if kind is dict:
        return "{" + ", ".join(f"{spelled(key)}: {spelled(item)}" for key, item in value.items()) + "}"
    if (known := _defaults(kind)) is None:
        return repr(value)
    names = (name for name, default in known.items() if default is MISSING or getattr(value, name) != default)
    return f"{kind.__qualname__}({', '.join(f'{name}={spelled(getattr(value, name))}' for name in names)})"


@cache
def _defaults(kind: type) -> dict[str, Any] | None:
    """For each field in the order of spelling, the value at which it is left out. None for a class of someone else."""
    ours = [base.__name__ for base in kind.__mro__ if base.__module__.startswith("bertology.")]
    released = next((_RELEASED[name].split() for name in ours if name in _RELEASED), None)
    if released is None:
        return None
    compared = {field.name: field for field in fields(kind) if field.compare}
    later = sorted(compared.keys() - set(released))  # so that their order in the class is free too
    return {name: MISSING for name in released if name in compared} | {name: _default(compared[name]) for name in later}


def _default(field: Field[Any]) -> Any:
    return field.default if field.default_factory is MISSING else field.default_factory()
