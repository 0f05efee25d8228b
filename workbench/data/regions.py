"""Sentences that are cut into regions, in several conditions."""

from bertology.workbench.data.data import Data, Kind, instances
from bertology.workbench.data.layouts.regions import REGION_ROLES, Stimulus, are_regions, stimuli

REGIONS = Kind(
    noun="sentences in regions",
    expects="Give a file or a table with a row for each region of each item and condition",
    roles=REGION_ROLES,
    from_table=stimuli,
    from_item=instances(Stimulus),
)


def has_regions(data: Data) -> bool:
    if data.columns.keys() & REGION_ROLES.keys():
        return True
    roles = None if data.columns else data.first_table(REGIONS)
    return roles is not None and are_regions(roles.table)
