"""Tells a table from prose, and either from what is neither, whatever a file is called."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from bertology.model.errors import BertologyError, notify
from bertology.workbench.data.bio import is_bio
from bertology.workbench.data.conllu import is_conllu
from bertology.workbench.data.tables import WHOLE_LINE, Row, Table, is_table, key, read_table, whole_lines_hint
from bertology.workbench.data.text import first_lines, read_lines, suffix

_SEEN = 10_000  # characters of a line, by which it is told
_NAME = re.compile(r"(\S+ ){0,2}\S*(?<![.?!:])")
_WORDY = r"(?P<text>(?=.*?[^\W\d]{2})\S.*)"
# A label and a text on one line, with no delimiter that tables have. With True, prose may look like that by chance,
# so the labels must also be few and come again, or count the lines.
_LABELLED = {
    re.compile(r"(?P<label>(?:__label__\S+\s+)+)(?P<text>\S.*)"): False,  # fastText
    re.compile(r"(?P<label>True|False|TRUE|FALSE) +(?P<text>\S.*)"): False,  # CLAMS
    re.compile(r"(?P<label>\S.*?) \|\|\| (?P<text>\S.*)"): False,
    re.compile(r"(?P<label>[A-Z]{3,4}:[a-z]+) (?P<text>\S.*)"): False,  # TREC
    re.compile(rf"\(?(?P<label>[-+]?[0-9]+)[.):]? +{_WORDY}"): True,
    re.compile(r"(?P<label>(?i:pos|neg|positive|negative|neutral|ham|spam)):? +(?P<text>\S+ .*)"): True,
    re.compile(r"(?P<text>\S+ .*[.?!]) +(?P<label>-?[0-9]|True|False)"): True,
    re.compile(r"(?P<text>\S+ .*)@(?P<label>[A-Za-z]+)"): True,
}
_FIRST_CELL = re.compile(r'"?(true|false|-?[0-9]+)"?([,;|])(?![0-9]{3})\S.*', re.IGNORECASE)
_LAST_CELL = re.compile(r'\S+ .*[,;|]"?(?P<label>[A-Za-z_]+|-?[0-9])"?')
_XML = "XML or a web page. Save its texts as lines or as a table"
_TREE = r"\( ?([A-Z][\w-]*|[0-4])? ?\( ?([A-Z][^\s()]*|[0-4]) ?[^\s)]"
# What is neither prose nor a table: by how a file starts, and by how nearly all its lines look.
_OPENINGS = {
    r"version https://git-lfs": "a Git LFS pointer, not the data. Fetch that with `git lfs pull`",
    r"(?i)<(\?xml|!doctype html|html)": _XML,
    _TREE: "bracketed trees. Save their sentences as lines, or as CoNLL-U",
    r"S .* A -?[0-9]+ -?[0-9]+\|\|\|": "corrections in the M2 format. Save its sentences as lines",
    r"#begin document": "the columns of CoNLL-2012. Save them as CoNLL-U, or as a table",
}
_LINES = {
    r"(?!<s> )</?[A-Za-z].*(</[\w:-]+|/)>|</?[A-Za-z][^<>]*>": _XML,
    r"(\S+[/_|][^\s/_|]++ ++)++\S+[/_|][^\s/_|]++": "words with their tags attached. Save them a word a line",
    r"\S+( -?[0-9]\.[0-9e-]++| -?[0-9]){10,}+ ?": "word vectors, not texts",
}


def _matches(pattern: re.Pattern[str], lines: list[str]) -> list[re.Match[str]]:
    """Those of the lines, if nearly all match."""
    found = [match for line in lines if (match := pattern.fullmatch(line.strip()[:_SEEN]))]
    return found if len(lines) > 1 and len(found) > 0.9 * len(lines) else []


def check_format(path: Path) -> None:
    lines = first_lines(path)
    start = " ".join(line.strip() for line in lines[:3])
    found = [what for pattern, what in _OPENINGS.items() if re.match(pattern, start)]
    found += [what for pattern, what in _LINES.items() if not is_table(path) and _matches(re.compile(pattern), lines)]
    if found:
        raise BertologyError(f"{path} holds {found[0]}. {whole_lines_hint(path)}".strip())


def _are_labels(matches: list[re.Match[str]]) -> bool:
    labels = [match["label"] for match in matches]
    count_lines = labels[:3] in (["0", "1", "2"], ["1", "2", "3"])
    are_years = any(len(label) > 3 and label.isdecimal() for label in labels)
    return count_lines or (0 < 2 * len({*labels}) <= len(labels) and not are_years)


def _label_pattern(path: Path) -> re.Pattern[str] | None:
    lines = first_lines(path)
    for pattern, is_weak in _LABELLED.items():
        if (found := _matches(pattern, lines)) and not (is_weak and (_has_cells(path) or not _are_labels(found))):
            return pattern
    return None


def _has_cells(path: Path) -> bool:
    return is_table(path) or "\t" in first_lines(path)[0].strip()


def _labelled_lines(path: Path, pattern: re.Pattern[str]) -> Table:
    rows, has_header = [], "__label__" in pattern.pattern
    for number, line in read_lines(path):
        if found := pattern.fullmatch(line.strip()):
            labels = found["label"].replace("__label__", "").split() if has_header else [found["label"]]
            rows.append((labels, found["text"].strip(), f"{path}:{number}"))
        elif line.strip():
            raise BertologyError(
                f"{path}:{number}: the other lines have a label, and this has none. {whole_lines_hint(path)}".strip()
            )
    several = any(len(labels) > 1 for labels, _, _ in rows)
    columns = ["label", "text"] if has_header else ["1", "2"]
    order = 1 if pattern.groupindex["label"] == 1 else -1
    made = [Row([labels if several else labels[0], text][::order], columns, source) for labels, text, source in rows]
    return Table(columns, made, made[0].source, has_header, path=path)


def wants_whole_lines(path: Path, chosen: Mapping[str, str]) -> bool:
    """The user's word that a file is prose, whatever it looks like."""
    return chosen.get("text") == WHOLE_LINE and not is_table(path)


def whole_lines(path: Path) -> Table:
    rows = [Row([line], [WHOLE_LINE], f"{path}:{number}") for number, line in read_lines(path) if line.strip()]
    return Table([WHOLE_LINE], rows, str(path), path=path)


def read_rows(path: Path, names: Iterable[str], headers: Iterable[Iterable[str]]) -> Table:
    """As `read_table`, and also lines that have a label beside their text."""
    check_format(path)
    return _labelled_lines(path, pattern) if (pattern := _label_pattern(path)) else read_table(path, names, headers)


def looks_like_table(path: Path, names: Iterable[str]) -> bool:
    """Nearly all lines have equally many tabs or have a label, or the first is a header with one of `names`.

    Words with their labels are in columns too, but they have layouts of their own.
    """
    if is_table(path):
        return True
    lines, known = [line.strip()[:_SEEN] for line in first_lines(path)], set(map(key, names))
    if len(lines) < 2 or is_conllu(path) or is_bio(path):
        return False
    tabs, count = Counter(line.count("\t") for line in lines).most_common(1)[0]
    if (tabs and count > 0.8 * len(lines)) or _label_pattern(path):
        return True
    if _matches(_FIRST_CELL, lines) or _are_labels(_matches(_LAST_CELL, lines)):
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
