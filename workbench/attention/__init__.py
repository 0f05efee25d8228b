"""What attention heads do: views of one text, and statistics, relations and clusters over a corpus."""

from bertology.workbench.attention.axes import AttentionUnit
from bertology.workbench.attention.maps import AttentionMap
from bertology.workbench.attention.query_key import QueryKey
from bertology.workbench.attention.statistics import HeadStatistics

__all__ = ["AttentionMap", "AttentionUnit", "HeadStatistics", "QueryKey"]
