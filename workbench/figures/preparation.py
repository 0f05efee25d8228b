"""What every renderer does to a description first."""

from bertology.workbench.figures.checks import check
from bertology.workbench.figures.descriptions import Description
from bertology.workbench.figures.limits import announce_hidden
from bertology.workbench.figures.maths import fenced


def prepared(description: Description) -> Description:
    check(description)
    announce_hidden(description)
    ready: Description = fenced(description)
    return ready
