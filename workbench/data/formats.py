"""Tells a table from prose, and either from what is neither, whatever a file is called."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from bertology.model.errors import BertologyError, notify
from bertology.workbench.data.bio import is_bio
from bertology.workbench.data.conllu import is_conllu
from bertology.workbench.data.tables import Row, Table, is_table, key, read_table
from bertology.workbench.data.text import first_lines, read_lines, suffix

_NAME = re.compile(r"(\S+ ){0,2}\S*(?<![.?!:])")
# Labels in front of a text with only a space between: fastText's, or a flag.
_IN_FRONT = re.compile(r"((?:__label__\S+\s+)+|(?:True|False|TRUE|FALSE) +)(\S.*)")
_FIRST_CELL = re.compile(r'"?(true|false|-?[0-9]+)"?([,;|])(?![0-9]{3})\S.*', re.IGNORECASE)
_NEITHER = {
    r"version https://git-lfs": "a Git LFS pointer, not the data. Fetch that with `git lfs pull`",
    r"(?i)<(\?xml|!doctype html|html)": "XML or a web page. Save its texts as lines or as a table",
    r"\( ?(\(|ROOT|TOP|S|[0-4]) ?\(?[A-Z0-4]\S* ": "bracketed trees. Save their sentences as lines, or as CoNLL-U",
}


def check_format(path: Path) -> None:
    start = " ".join(line.strip() for line in first_lines(path)[:3])
    for pattern, what in _NEITHER.items():
        if re.match(pattern, start):
            raise BertologyError(f"{path} holds {what}.")


def _all_match(pattern: re.Pattern[str], lines: list[str]) -> bool:
    return len(lines) > 1 and sum(bool(pattern.fullmatch(line.strip())) for line in lines) > 0.9 * len(lines)


def _labels_in_front(path: Path) -> Table:
    rows = []
    for number, line in read_lines(path):
        if found := _IN_FRONT.fullmatch(line.strip()):
            rows.append((found[1].replace("__label__", "").split(), found[2], f"{path}:{number}"))
        elif line.strip():
            raise BertologyError(f"{path}:{number}: the other lines start with a label, and this does not.")
    has_header, several = "__label__" in first_lines(path)[0], any(len(labels) > 1 for labels, _, _ in rows)
    columns = ["label", "text"] if has_header else ["1", "2"]
    made = [Row([labels if several else labels[0], text], columns, source) for labels, text, source in rows]
    return Table(columns, made, made[0].source, has_header, path=path)


def read_rows(path: Path, names: Iterable[str], headers: Iterable[Iterable[str]]) -> Table:
    """As `read_table`, and also lines that have their labels in front."""
    check_format(path)
    return _labels_in_front(path) if _all_match(_IN_FRONT, first_lines(path)) else read_table(path, names, headers)


def looks_like_table(path: Path, names: Iterable[str]) -> bool:
    """Nearly all lines have equally many tabs or start with a label, or the first is a header with one of `names`.

    Words with their labels are in columns too, but they have layouts of their own.
    """
    if is_table(path):
        return True
    lines, known = [line.strip()[:10_000] for line in first_lines(path)], set(map(key, names))
    if len(lines) < 2 or is_conllu(path) or is_bio(path):
        return False
    tabs, count = Counter(line.count("\t") for line in lines).most_common(1)[0]
    if (tabs and count > 0.8 * len(lines)) or _all_match(_IN_FRONT, lines) or _all_match(_FIRST_CELL, lines):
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
