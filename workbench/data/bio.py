"""Entity tags in columns, a word a line: the layouts of WNUT-17, Universal NER and CoNLL-2003."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from bertology.model.errors import BertologyError, notify
from bertology.model.records import Sentence, bio_spans
from bertology.workbench.data.labels import check_spelling
from bertology.workbench.data.text import check_text, compose, first_lines, read_lines, shorten

BIO_TAG = re.compile(r"O|[BIESLU](-\S.*)?")
_HEADER_NAMES = ("tag", "tags", "label", "labels", "ner", "ner_tag", "ner_tags", "bio", "entity")

_Rows = list[tuple[int, list[str]]]


def is_bio(path: Path) -> bool:
    lines = [line.split() for line in first_lines(path) if not line.startswith("#")]
    tagged = sum(len(cells) <= 6 and any(map(BIO_TAG.fullmatch, cells[1:])) for cells in lines)
    return tagged > 0.9 * len(lines) and any("O" in cells[1:] for cells in lines)


def as_iob2(tags: Sequence[str]) -> tuple[str, ...]:
    rewritten = ["O"] * len(tags)
    for start, end, kind in bio_spans(tags):
        ending = f"-{kind}" if kind else ""
        rewritten[start:end] = [f"B{ending}"] + [f"I{ending}"] * (end - start - 1)
    return tuple(rewritten)


def _splitter(lines: Sequence[str]) -> Callable[[str], list[str]]:
    sample = [line for line in lines if line.strip(" \t,;") and not line.startswith("#")][:500]
    if 2 * sum("\t" in line.strip() for line in sample) > len(sample):
        return lambda line: line.split("\t") if "\t" in line else re.split(" +", line.strip(" "))
    for delimiter in ",;":
        if 2 * sum(bool(re.search(rf'{delimiter} ?"?(O|[BI]-[^\s"]+)"?(?!\w)', line)) for line in sample) > len(sample):
            return lambda line: next(csv.reader([line], delimiter=delimiter), [])
    return lambda line: re.split("[ \t]+", line.strip(" \t"))


def _blocks(path: Path) -> list[tuple[str, _Rows]]:
    """The rows of each sentence, with its document."""
    lines = [compose(line) for _, line in read_lines(path)]
    split = _splitter(lines)
    blocks: list[tuple[str, _Rows]] = []
    document, inside = "", False
    for number, line in enumerate(lines, 1):
        cells = [cell.strip(" ") for cell in split(line)]
        while cells and not cells[-1].strip():
            cells.pop()
        if not cells:
            inside = False
        elif cells[0] == "-DOCSTART-":
            document, inside = f"{path}:{number}", False
        elif line.startswith("# ") and ("=" in line or not BIO_TAG.fullmatch(cells[-1])):  # "#" and "#tag" are words
            if newdoc := re.fullmatch(r"# newdoc(?: id)?\s*(?:=(.*))?", line.strip()):
                document = (newdoc[1] or "").strip() or f"{path}:{number}"
        elif not blocks and len(cells) > 1 and cells[-1].lower() in _HEADER_NAMES:
            continue
        else:
            if not inside:
                blocks.append((document, []))
            blocks[-1][1].append((number, cells))
            inside = True
    if not blocks:
        raise BertologyError(f"{path} holds no sentences.")
    return blocks


def _layout(blocks: list[tuple[str, _Rows]], path: Path, chosen: int | None) -> tuple[int, int | None]:
    """The column of the words, and that of the tags."""
    rows = [row for _, block in blocks for row in block]
    width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
    for line, cells in rows:
        if len(cells) != width:
            raise BertologyError(
                f"{path}:{line}: most rows have {width} column{'s' * (width > 1)}, and this has {len(cells)}: "
                f"{shorten(' '.join(cells))}."
            )
    word = int(width > 2 and all(cells[0].isdecimal() for _, cells in rows))
    if chosen is not None:
        if not word + 1 < chosen <= width:
            raise BertologyError(
                f"{path} has {width} columns, with words in {word + 1}, so tags cannot be in {chosen}."
            )
        return word, chosen - 1
    if width == 1:
        return word, None
    tagged = [
        column
        for column in range(word + 1, width)
        if 2 * sum(bool(BIO_TAG.fullmatch(cells[column])) for _, cells in rows) > len(rows)
    ]
    if not tagged:
        raise BertologyError(f"{path}:{rows[0][0]}: no column holds tags such as O, B-PER and I-PER.")
    # CoNLL-2003 puts chunks before its entities; numbered layouts put nested entities after theirs.
    column = tagged[0] if word else tagged[-1]
    if len(tagged) > 1:
        notify(f"{path} has {len(tagged)} columns of tags, and column {column + 1} was read.")
    return word, column


def bio_sentences(path: Path, tag_column: int | None = None) -> list[Sentence]:
    blocks = _blocks(path)
    word, tag = _layout(blocks, path, tag_column)
    sentences, rewritten = [], []
    types: dict[str, str] = {}
    for document, rows in blocks:
        for line, cells in rows:
            if not cells[word]:
                raise BertologyError(f"{path}:{line}: the word is missing.")
            if tag is not None and cells[tag] != "O":
                if not BIO_TAG.fullmatch(cells[tag]):
                    raise BertologyError(
                        f"{path}:{line}: {shorten(cells[tag])} is not a tag such as O, B-PER or I-PER."
                    )
                types.setdefault(cells[tag][2:], f"{path}:{line}")
        source, words = f"{path}:{rows[0][0]}", tuple(cells[word] for _, cells in rows)
        check_text(" ".join(words), source)
        columns = {}
        if tag is not None:
            tags = tuple(cells[tag] for _, cells in rows)
            columns["bio"] = as_iob2(tags)
            if columns["bio"] != tags:
                rewritten.append(source)
        sentences.append(Sentence(words, columns, None, document, source))
    check_spelling(types.items(), "entity types")
    if rewritten:
        notify(
            f"The tags of {len(rewritten)} sentences were rewritten so that every entity starts with B- and goes on "
            f"with I-, the first at {rewritten[0]}."
        )
    return sentences
