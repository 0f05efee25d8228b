"""What every declared function is held to, whatever it computes. `model/hooks.py` guards the pass itself."""

from collections.abc import Iterator
from contextlib import contextmanager

from bertology.model.errors import notify
from bertology.model.text.unknown import watching_unknown
from bertology.workbench.core.forward import ForwardPass
from bertology.workbench.core.loaded import LoadedModel


@contextmanager
def guarded(subject: object, *others: object) -> Iterator[None]:
    """Round the work on a model or a trace. A trace has had its notice of unknown pieces."""
    for given in (subject, *others):
        for model in given if isinstance(given, list | tuple) else [given]:
            if isinstance(model, LoadedModel):
                model.check_weights()
    with watching_unknown(None if isinstance(subject, ForwardPass) else "the input"):
        yield


def note_precision(precision: object) -> None:
    if precision == "bfloat16":
        notify(
            "In bfloat16 a number has two or three digits, so close pairs can flip, as can a close ranking, and small "
            "scores and effects are rounding. Use float32 where that matters."
        )
