"""What every analysis stands on: the loaded model, `@analysis`, `Result`, and the number that is explained."""

from bertology.workbench.core.declaration import analysis
from bertology.workbench.core.loaded import LoadedModel
from bertology.workbench.core.means import MeanOverItems, by_item, carried
from bertology.workbench.core.options import By, ColumnRoles, DataOption, Option
from bertology.workbench.core.result import Result

__all__ = [
    "By",
    "ColumnRoles",
    "DataOption",
    "LoadedModel",
    "MeanOverItems",
    "Option",
    "Result",
    "analysis",
    "by_item",
    "carried",
]
