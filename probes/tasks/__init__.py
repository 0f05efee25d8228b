"""From labelled records to the things that a probe classifies: words, spans, pairs of spans, and texts."""

from bertology.probes.tasks.items import Items
from bertology.probes.tasks.spans import arc_items, coreference_items, sense_items, span_items
from bertology.probes.tasks.texts import text_items
from bertology.probes.tasks.words import tree_depths, word_items

__all__ = [
    "Items",
    "arc_items",
    "coreference_items",
    "sense_items",
    "span_items",
    "text_items",
    "tree_depths",
    "word_items",
]
