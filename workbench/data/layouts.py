"""Tells a table from prose, whatever a file is called."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from bertology.model.errors import notify
from bertology.workbench.data.bio import is_bio
from bertology.workbench.data.conllu import is_conllu
from bertology.workbench.data.tables import is_table, key
from bertology.workbench.data.text import first_lines, suffix

_NAME = re.compile(r"(\S+ ){0,2}\S*(?<![.?!:])")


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
    if tabs and count > 0.8 * len(lines):
        return True
    if key(lines[0]) in known and suffix(path) != ".txt":
        notify(f"{path}: the first line, {lines[0]!r}, was read as a header. In a .txt file it would be a text.")
        return True
    for delimiter in "\t,;|":
        header, *rows = (
            next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []) for line in lines[:20]
        )
        is_even = 2 * sum(len(row) == len(header) for row in rows) > len(rows)
        are_names = len(header) > 1 and all(map(_NAME.fullmatch, header))
        # Prose has a space after a comma, and may well open with "Review" or "Question".
        if are_names and is_even and len(known & set(map(key, header))) > (f"{delimiter} " in lines[0]):
            return True
    return False
