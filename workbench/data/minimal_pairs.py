"""An acceptable and an unacceptable sentence a row."""

from collections.abc import Iterator

from bertology.model.errors import notify
from bertology.probes.records import MinimalPair
from bertology.workbench.data.data import Columns, Data, DataLike, Kind
from bertology.workbench.data.labels import check_spelling
from bertology.workbench.data.roles import Roles
from bertology.workbench.data.text import compose


def _from_table(roles: Roles) -> Iterator[MinimalPair]:
    good, bad = roles.require("good"), roles.require("bad")
    paradigm, phenomenon = roles.find("paradigm"), roles.find("phenomenon")
    file = compose(roles.table.path.name.partition(".")[0]) if roles.table.path else ""
    for row, extra in roles.rows():
        name = row.optional(paradigm) or file
        yield MinimalPair(row.text(good), row.text(bad), name, row.optional(phenomenon) or name, row.source, extra)


def _from_item(item: object) -> MinimalPair | None:
    if isinstance(item, tuple | list) and len(item) == 2 and all(isinstance(text, str) for text in item):
        return MinimalPair(*item)
    return item if isinstance(item, MinimalPair) else None


MINIMAL_PAIRS = Kind(
    expects="A minimal pair is a good and a bad sentence",
    roles={
        "good": ("good", "sentence_good", "good_sentence", "grammatical", "acceptable", "correct"),
        "bad": ("bad", "sentence_bad", "bad_sentence", "ungrammatical", "unacceptable", "incorrect", "wrong"),
        "paradigm": ("paradigm", "UID"),
        "phenomenon": ("phenomenon", "linguistics_term", "category"),
    },
    from_table=_from_table,
    from_item=_from_item,
    ignored="(one|two)_prefix_.*",  # BLiMP's, for left-to-right models
)


def is_minimal_pairs(sources: DataLike) -> bool:
    """Whether the data is such records, or its first table has a column of good sentences and one of bad."""
    data = Data.of(sources)
    if data.columns.keys() & {"good", "bad"} or _from_item(data.first_item):
        return True
    roles = data.first_table(MINIMAL_PAIRS)
    return roles is not None and roles.has("good") and roles.has("bad")


def read_minimal_pairs(
    sources: DataLike,
    *,
    good_column: str | None = None,
    bad_column: str | None = None,
    split: str | None = None,
    columns: Columns | None = None,
) -> list[MinimalPair]:
    """BLiMP's files (Warstadt et al. 2020), or a table with the columns `good` and `bad`.

    Without a `paradigm` column the paradigm is the file's name, and without `phenomenon` that is the paradigm.
    """
    pairs = list(Data.of(sources, columns, split, good=good_column, bad=bad_column).read(MINIMAL_PAIRS))
    read = [pair for pair in pairs if pair.source]
    check_spelling(((pair.paradigm, pair.source) for pair in read), "paradigms")
    check_spelling(((pair.phenomenon, pair.source) for pair in read), "phenomena")
    if alike := [pair for pair in read if pair.good == pair.bad]:
        notify(f"In {len(alike)} minimal pairs both sentences are the same, the first at {alike[0].source}.")
    return pairs
