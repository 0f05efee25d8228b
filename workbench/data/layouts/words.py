"""A sentence a row, with its words in one cell and their tags in another, each parted by spaces."""

from bertology.workbench.data.tables import Table

ROLES = {"words": "words", "tags": "tags"}
SENTENCE_NAMES = ("words", "tokens", "sentence", "text")
_TAG_NAMES = ("tags", "ner_tags", "labels", "label", "bio", "tag", "word_labels")


def are_spaced(table: Table) -> bool:
    words, tags = table.find(*SENTENCE_NAMES), table.find(*_TAG_NAMES)
    if words is None or tags is None or table.holds_lists(words):
        return False
    cells = [(row.cells[words], row.cells[tags]) for row in table.rows[:50]]
    if not all(isinstance(cell, str) for both in cells for cell in both):
        return False
    counts = [len(one.split()) for one, other in cells if len(one.split()) == len(other.split())]
    return len(counts) > 0.8 * len(cells) and max(counts) > 2


def as_lists(table: Table) -> Table:
    both = [table.require(*SENTENCE_NAMES), table.require(*_TAG_NAMES)]
    kept = [at for at in range(len(table.columns)) if at not in both]
    rows = (
        ([*(row.text(at).split() for at in both), *(row.cells[at] for at in kept)], row.source) for row in table.rows
    )
    return table.made([*ROLES, *(table.columns[at] for at in kept)], rows)
