"""The error and the warning, so that a script needs only this package."""

from bertology.model.errors import BertologyError, BertologyWarning

__all__ = ["BertologyError", "BertologyWarning"]
