"""A sentence a row, with its words in one cell and their tags in another, as lists or parted by spaces."""

from bertology.workbench.data.tables import Row, Table

ROLES = {"words": "words", "tags": "tags"}
SENTENCE_NAMES = ("words", "tokens", "sentence", "text")
_TAG_NAMES = ("tags", "ner_tags", "labels", "label", "bio", "tag", "word_labels")


def _entries(row: Row, column: int) -> list[object]:
    cell = row.cells[column]
    return row.several(column) or [*(cell.split() if isinstance(cell, str) else ())]


def _has_one_a_word(table: Table, *names: str) -> bool:
    words, tags = table.find(*SENTENCE_NAMES), table.find(*names)
    if words is None or tags is None:
        return False
    counts = [(len(_entries(row, words)), len(_entries(row, tags))) for row in table.rows[:50]]
    equal = [one for one, other in counts if one == other]
    return len(equal) > 0.8 * len(counts) and max(equal) > 2


def are_spaced(table: Table) -> bool:
    return _has_one_a_word(table, *_TAG_NAMES) and not table.holds_lists(table.require(*SENTENCE_NAMES))


def labels_words(table: Table) -> bool:
    """Whether the column that would be taken for the text's label has one for each word."""
    return _has_one_a_word(table, "label", "labels")


def as_lists(table: Table) -> Table:
    both = [table.require(*SENTENCE_NAMES), table.require(*_TAG_NAMES)]
    kept = [at for at in range(len(table.columns)) if at not in both]
    rows = (([*(_entries(row, at) for at in both), *(row.cells[at] for at in kept)], row.source) for row in table.rows)
    return table.made([*ROLES, *(table.columns[at] for at in kept)], rows)
