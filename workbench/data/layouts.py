"""Tells a table from prose, whatever a file is called."""

import csv
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from bertology.workbench.data.bio import is_bio
from bertology.workbench.data.conllu import is_conllu
from bertology.workbench.data.tables import is_table, key
from bertology.workbench.data.text import first_lines, suffix


def looks_like_table(path: Path, names: Iterable[str]) -> bool:
    """Nearly all lines have equally many tabs, or the first is a header with one of `names`.

    Words with their labels are in columns too, but they have layouts of their own.
    """
    if is_table(path):
        return True
    lines, known = [line.strip()[:10_000] for line in first_lines(path)], set(map(key, names))
    if len(lines) < 2 or is_conllu(path) or is_bio(path):
        return False
    tabs, count = Counter(line.count("\t") for line in lines).most_common(1)[0]
    if (tabs and count > 0.8 * len(lines)) or (key(lines[0]) in known and suffix(path) != ".txt"):
        return True
    for delimiter in "\t,;|":
        header, *rows = (
            next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []) for line in lines[:20]
        )
        is_even = 2 * sum(len(row) == len(header) for row in rows) > len(rows)
        if len(header) > 1 and is_even and known & set(map(key, header)):
            return True
    return False
