"""What attention heads do: views of one text, and statistics, relations and clusters over a corpus."""

from bertology.workbench.attention.accuracies import HeadRelations
from bertology.workbench.attention.axes import AttentionUnit
from bertology.workbench.attention.clusters import HeadClusters
from bertology.workbench.attention.corpus import head_clusters, head_statistics
from bertology.workbench.attention.maps import AttentionMap
from bertology.workbench.attention.query_key import QueryKey
from bertology.workbench.attention.relations import head_coreference, head_relations
from bertology.workbench.attention.statistics import HeadStatistics

__all__ = [
    "AttentionMap",
    "AttentionUnit",
    "HeadClusters",
    "HeadRelations",
    "HeadStatistics",
    "QueryKey",
    "head_clusters",
    "head_coreference",
    "head_relations",
    "head_statistics",
]
