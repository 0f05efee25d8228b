"""CoNLL-U treebanks. Parsed here because every fault must name its line, and a tree must be a tree."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from bertology.model.errors import BertologyError
from bertology.model.records import NO_LABEL, Sentence
from bertology.workbench.data.labels import check_spelling
from bertology.workbench.data.text import check_text, compose, first_lines, read_lines, shorten, suffix

CONLLU_SUFFIXES = (".conllu", ".conll", ".conllx")
_COLUMNS = {"lemma": 2, "upos": 3, "xpos": 4, "deprel": 7}
_NOT_A_WORD = re.compile(r"[0-9]+[-.][0-9]+")  # the range of a contraction, or an empty node
_COMMENT = re.compile(r"#\s*(newdoc(?: id)?|text)\s*(?:=(.*))?")

_Rows = list[tuple[int, list[str]]]


def is_conllu(path: Path) -> bool:
    if suffix(path) == ".conllu":
        return True
    first = next((line for line in first_lines(path) if not line.startswith("#")), "")
    return bool(re.fullmatch(r"[01]([-.][0-9]+)?(\t[^\t]+){5}\t([0-9]+|_)(\t[^\t]+){3}\s*", first))


def parse_tree(words: Sequence[str], cells: Sequence[str], where: Callable[[int], str]) -> tuple[int, ...] | None:
    """`where` gives the source of the word at a position."""
    if all(cell == NO_LABEL for cell in cells):
        return None
    heads = []
    for at, cell in enumerate(cells):
        if not (cell.isdecimal() and len(cell) < 9 and int(cell) <= len(words)):
            raise BertologyError(
                f"{where(at)}: the head {shorten(cell)} is out of range; the sentence has {len(words)} words."
            )
        heads.append(int(cell))
    reached_from = [-1] + [0] * len(heads)  # by which word's walk to the root each word was first reached
    for start in range(1, len(heads) + 1):
        word = start
        while not reached_from[word]:
            reached_from[word], word = start, heads[word - 1]
        if reached_from[word] == start:
            raise BertologyError(
                f"{where(word - 1)}: the heads form a cycle through word {word}, {shorten(words[word - 1])}."
            )
    if heads.count(0) > 1:
        second = where(heads.index(0, heads.index(0) + 1))
        raise BertologyError(f"{second}: a second root; only one word of a sentence may have the head 0.")
    return tuple(heads)


def _sentence(rows: _Rows, path: Path, document: str) -> Sentence:
    columns = {name: [cells[index] for _, cells in rows] for name, index in _COLUMNS.items()}
    for position, (line, cells) in enumerate(rows):
        if cells[5] != NO_LABEL:
            for feature in cells[5].split("|"):
                name, _, value = feature.partition("=")
                if not (name and value) or name in _COLUMNS:
                    raise BertologyError(f"{path}:{line}: {shorten(feature)} is not a feature such as Number=Sing.")
                if name not in columns:
                    columns[sys.intern(name)] = [NO_LABEL] * len(rows)
                columns[name][position] = value
    source = f"{path}:{rows[0][0]}"
    words = tuple(sys.intern(cells[1]) for _, cells in rows)
    check_text(" ".join(words), source)
    labelled = {name: labels for name, labels in columns.items() if labels.count(NO_LABEL) < len(labels)}
    interned = {name: tuple(map(sys.intern, labels)) for name, labels in labelled.items()}
    heads = parse_tree(words, [cells[6] for _, cells in rows], lambda at: f"{path}:{rows[at][0]}")
    return Sentence(words, interned, heads, document, source)


def _cells(line: str, source: str) -> list[str]:
    cells = [cell.strip(" ") for cell in line.split("\t")] if "\t" in line else re.split(" +", line)
    if len(cells) != 10:
        raise BertologyError(f"{source}: a CoNLL-U row has 10 columns, and this has {len(cells)}: {shorten(line)}.")
    if "" in cells:
        raise BertologyError(f"{source}: column {cells.index('') + 1} is empty. CoNLL-U writes _ for no value.")
    return cells


def stream_conllu(path: Path, *, whole: bool = True) -> Iterator[tuple[Sentence, str]]:
    """Each sentence, with its running text: the `# text` comment, or else its words."""
    rows: _Rows = []
    document = text = ""
    first_seen: dict[str, dict[str, int]] = {"upos": {}, "deprel": {}}  # in xpos, case can carry meaning
    for number, stored in read_lines(path, whole=whole):
        line = compose(stored).strip(" \t\ufeff")
        if not line.strip():
            if rows:
                sentence = _sentence(rows, path, document)
                yield sentence, text or sentence.text
                rows, text = [], ""
        elif line[0] == "#":
            if comment := _COMMENT.fullmatch(line):
                value = (comment[2] or "").strip()
                document, text = (document, value) if comment[1] == "text" else (value or f"{path}:{number}", text)
        else:
            cells = line.split("\t")
            if len(cells) != 10 or " " in line or "" in cells:
                cells = _cells(line, f"{path}:{number}")
            if cells[0] == str(len(rows) + 1):
                rows.append((number, cells))
                first_seen["upos"].setdefault(cells[3], number)
                first_seen["deprel"].setdefault(cells[7], number)
            elif not _NOT_A_WORD.fullmatch(cells[0]):
                hint = " Is a blank line missing before it?" if cells[0] == "1" else ""
                raise BertologyError(f"{path}:{number}: expected word {len(rows) + 1}, not {shorten(cells[0])}.{hint}")
    if rows:
        sentence = _sentence(rows, path, document)
        yield sentence, text or sentence.text
    for name, lines in first_seen.items():
        check_spelling(((label, f"{path}:{line}") for label, line in lines.items()), f"{name} labels")


def conllu_sentences(path: Path) -> Iterator[Sentence]:
    sentence = None
    for sentence, _ in stream_conllu(path):
        yield sentence
    if sentence is None:
        raise BertologyError(f"{path} holds no sentences.")
