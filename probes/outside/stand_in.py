"""What outside vectors answer when they are asked for something that only a model has."""

from typing import TYPE_CHECKING

from bertology.model.errors import BertologyError


class NoModelError(BertologyError, AttributeError):
    """An `AttributeError` too, so that `hasattr` and `copy` work."""


def needs_model(name: str, what: str) -> NoModelError:
    return NoModelError(f"{what} needs a model, and {name} holds only word vectors.")


class StandIn:
    """Has some of the attributes of a model's part. Any other is refused, so that new code cannot guess at it."""

    name: str = "the file"

    if not TYPE_CHECKING:  # or mypy would accept every attribute

        def __getattr__(self, attribute):
            raise needs_model(self.name, f"What was asked for ({attribute})")
