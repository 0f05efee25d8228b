"""Words with labels: from CoNLL-U, from BIO columns, or from a table with a sentence or a word a row."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from bertology.model.errors import BertologyError
from bertology.model.records import NO_LABEL, Extra, Sentence
from bertology.workbench.data.bio import BIO_TAG, as_iob2, bio_sentences
from bertology.workbench.data.conllu import CONLLU_SUFFIXES, conllu_sentences, is_conllu, parse_tree
from bertology.workbench.data.data import Columns, Data, DataLike, Kind
from bertology.workbench.data.labels import check_spelling
from bertology.workbench.data.roles import Roles, flag
from bertology.workbench.data.tables import Row, key
from bertology.workbench.data.text import first_lines, suffix

_OWN_NAMES = ("upos", "xpos", "deprel", "lemma")  # as in a treebank, in whatever case the table has them


def _by_sentence(roles: Roles, words: int) -> Iterator[tuple[dict[int, Row], Row, Extra]]:
    """Each sentence: its columns that have a cell a word, its first row, and its other columns."""
    table = roles.table
    if table.holds_lists(words):
        lists = list(filter(table.holds_lists, range(len(table.columns))))
        for row, extra in roles.rows():
            count = len(row.entries(words).cells)
            listed = {at: row.entries(at) for at in lists if row.several(at) is not None}
            found = {at: cells for at, cells in listed.items() if len(cells.cells) == count}
            yield (
                found,
                row,
                {name: value for name, value in extra.items() if name not in map(table.columns.__getitem__, found)},
            )
        return
    sentence = roles.require("sentence", "It says which words belong together, unless each cell is a list of words.")
    runs = [list(run) for _, run in groupby(roles.rows(), lambda found: found[0].text(sentence))]
    if len(runs) == len(table.rows) > 1 or len(runs) > len({run[0][0].text(sentence) for run in runs}):
        raise BertologyError(
            f"{table.source}: the column {table.columns[sentence]!r} does not mark sentences. With a word a row, the "
            "rows of a sentence stand together and share a value that no other has."
        )
    constant = [name for name in runs[0][0][1] if all(len({extra[name] for _, extra in run}) == 1 for run in runs)]
    for run in runs:
        first, extra = run[0]
        found = {
            at: Row([row.cells[at] for row, _ in run], [name] * len(run), first.source)
            for at, name in enumerate(table.columns)
            if at != sentence
        }
        yield found, first, {name: extra[name] for name in constant}


def _from_table(roles: Roles) -> list[Sentence]:
    """Every column with a cell a word is a column of labels. That of `tags` is also `bio` if it holds entity tags."""
    words, names = roles.require("words"), roles.table.columns
    tags, heads, document = map(roles.find, ("tags", "heads", "document"))
    sentences = []
    for cells, first, extra in _by_sentence(roles, words):
        for at in (tags, heads):
            if at is not None and at not in cells:
                raise BertologyError(f"{first.source}: the column {names[at]!r} needs one entry a word.")
        places = range(len(cells[words].cells))
        forms = tuple(map(cells.pop(words).text, places))
        labels = {at: tuple(row.optional(place) or NO_LABEL for place in places) for at, row in cells.items()}
        tree = None if heads is None else parse_tree(forms, labels.pop(heads), partial(_word_of, first.source))
        columns = {key(names[at]) if key(names[at]) in _OWN_NAMES else names[at]: own for at, own in labels.items()}
        columns |= {} if tags is None else {"tags": labels[tags]}
        columns = {name: own for name, own in columns.items() if set(own) != {NO_LABEL}}
        sentences.append(Sentence(forms, columns, tree, first.optional(document), first.source, extra))
    if all(word.isdecimal() for sentence in sentences for word in sentence.words):
        raise BertologyError(f"{roles.table.source}: the column {names[words]!r} holds numbers, not words.")
    found = {tag: sentence.source for sentence in reversed(sentences) for tag in sentence.labels("tags")}
    if all(map(BIO_TAG.fullmatch, found)) and any(tag == "O" or "-" in tag for tag in found):
        check_spelling(((tag[2:], source) for tag, source in found.items()), "entity types")
        return [replace(one, columns={**one.columns, "bio": as_iob2(one.labels("tags"))}) for one in sentences]
    return sentences


def _word_of(source: str, position: int) -> str:
    return f"{source}, word {position + 1}"


def as_sentence(item: object) -> Sentence | None:
    if isinstance(item, list | tuple | np.ndarray) and all(isinstance(word, str) for word in item):
        return Sentence(tuple(map(str, item)))
    return item if isinstance(item, Sentence) else None


def _numbers_its_sentences(path: Path) -> bool:
    """Whether a header names a column of words and one of sentences, so that blank lines do not part these."""
    header = {key(cell.strip('" ')) for line in first_lines(path)[:1] for cell in re.split("[\t,;]", line)}
    return all(header & set(map(key, SENTENCES.roles[role])) for role in ("words", "sentence"))


def _own_layout(read: Callable[[Path], Iterable[Sentence]]) -> Callable[..., Iterable[Sentence] | None]:
    def from_file(path: Path, chosen: Mapping[str, str]) -> Iterable[Sentence] | None:
        if suffix(path) in (".json", ".jsonl", ".ndjson", ".parquet", ".xlsx"):
            return None
        if chosen and is_conllu(path):
            raise BertologyError(f"{path} is CoNLL-U, whose columns are fixed and cannot be chosen.")
        return None if chosen or _numbers_its_sentences(path) else read(path)

    return from_file


SENTENCES: Kind[Sentence] = Kind(
    expects="A list for this task takes Sentence records, as `read_conllu` returns, lists of words, or dicts",
    roles={
        "words": ("words", "tokens", "word", "token", "form"),
        "tags": ("tags", "ner_tags", "bio", "tag"),
        "heads": ("heads", "head"),
        "sentence": ("sentence_id", "sent_id", "sentence"),
        "document": ("document",),
    },
    from_table=_from_table,
    from_item=as_sentence,
    from_file=_own_layout(lambda path: conllu_sentences(path) if is_conllu(path) else bio_sentences(path)),
    suffixes=(*CONLLU_SUFFIXES, ".bio", ".iob", ".iob2", ".annotated", ".txt", ".tsv", ".csv"),
    ignored="text",  # the sentence once more
)
TREES = replace(SENTENCES, from_file=_own_layout(conllu_sentences), suffixes=CONLLU_SUFFIXES)


def read_conllu(sources: DataLike, *, split: str | None = None, columns: Columns | None = None) -> list[Sentence]:
    """The sentences of a treebank. Rows numbered `3-4` or `8.1` are not words."""
    return list(Data.of(sources, columns, split).read(TREES))


def read_bio(
    sources: DataLike, *, tag_column: int | None = None, split: str | None = None, columns: Columns | None = None
) -> list[Sentence]:
    """Sentences with IOB2 tags in the column `bio`, or with no labels if the file has only words.

    The tags are found by their look, unless `tag_column` (from 1) says where they are.
    """
    kind = replace(SENTENCES, from_file=_own_layout(lambda path: bio_sentences(path, tag_column)))
    data = Data.of(sources, columns, split)
    if tag_column is not None:
        if not data.sources:
            raise BertologyError(f"tag_column is for files. For a table, use {flag('tags')}.")
        kind = replace(kind, from_file=lambda path, chosen: bio_sentences(path, tag_column))
    return list(data.read(kind))


def read_tagged(sources: DataLike, *, split: str | None = None, columns: Columns | None = None) -> list[Sentence]:
    """CoNLL-U or BIO columns, whichever each file holds, or a table of words."""
    return list(Data.of(sources, columns, split).read(SENTENCES))
