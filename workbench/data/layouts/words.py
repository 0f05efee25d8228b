"""A sentence a row, with its words in one cell and their tags in another, as lists or parted by spaces."""

from itertools import compress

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
    cells = ([_entries(row, at) for at in both] for row in table.rows)
    return table.changed([*ROLES], cells, [table.columns[at] for at in both])


def _are_words(row: Row, heads: int) -> list[bool]:
    return [head != "None" for head in row.several(heads) or ()]


def has_ranges(table: Table) -> bool:
    """The Hub's Universal Dependencies list a contraction before its words, and empty nodes, with the head `None`."""
    heads = table.find("head")
    return heads is not None and any({*_are_words(row, heads)} == {True, False} for row in table.rows)


def without_ranges(table: Table) -> Table:
    def cells(row: Row) -> list[object]:
        kept, lists = _are_words(row, table.require("head")), map(row.several, range(len(row.cells)))
        return [
            [*compress(entries, kept)] if entries and len(entries) == len(kept) else cell
            for cell, entries in zip(row.cells, lists, strict=True)
        ]

    return table.made(table.columns, ((cells(row), row.source) for row in table.rows))
