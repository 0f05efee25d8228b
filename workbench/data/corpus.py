"""Running text: corpora as a stream of documents, and plain lists of sentences."""

import html
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from bertology.model.errors import BertologyError, notify
from bertology.model.records import Document, Sentence
from bertology.workbench.data.bio import is_bio, read_bio
from bertology.workbench.data.conllu import is_conllu, stream_conllu
from bertology.workbench.data.examples import KNOWN_NAMES, TEXT_NAMES, text_columns
from bertology.workbench.data.sources import Sources, gather
from bertology.workbench.data.structured import is_json, is_json_lines, read_json_lines
from bertology.workbench.data.tables import is_table, key, read_table
from bertology.workbench.data.text import check_characters, check_text, compose, first_lines, read_lines, suffix

# A longer document is cut, so that memory stays flat and a file without blank lines can still be split.
_DOCUMENT_LINES = 5_000
_DOCUMENT_CHARACTERS = 1_000_000

_Line = tuple[int, str, int, str]  # a number that changes with the document, its title, the line's number, its text


def _plain(path: Path) -> Iterator[_Line]:
    document = 0
    for number, line in read_lines(path, whole=False):
        if line.strip():
            yield document, "", number, line
        else:
            document = number


def _wikiextractor(path: Path) -> Iterator[_Line]:
    opened, title, at_start, has_text = 0, "", False, False
    for number, stored in read_lines(path, whole=False):
        line = stored.strip()
        if line.startswith("<doc "):
            if opened:
                raise BertologyError(f"{path}:{opened}: this <doc> has no </doc>.")
            named = re.search(r'title="(.*)">', line)
            opened, title, at_start, has_text = number, html.unescape(named[1]) if named else "", True, False
        elif line == "</doc>":
            if not has_text:
                notify("Articles with no text below their title were left out.")
            opened = 0
        elif line and not opened:
            raise BertologyError(f"{path}:{number}: text outside <doc> and </doc>.")
        elif line:
            if not (at_start and html.unescape(line) == title):
                has_text = True
                yield opened, title, number, line
            at_start = False
    if opened:
        notify(f"{path}:{opened}: the last <doc> has no </doc>, so the file may be cut short.")


def _wikitext(path: Path) -> Iterator[_Line]:
    notify("WikiText: headings were left out, @-@ and its like were joined up again, and <unk> was read as [UNK].")
    document, title, after_blank = 0, "", True
    for number, stored in read_lines(path, whole=False):
        line = stored.strip()
        if after_blank and re.fullmatch(r"= [^=].* =|= [^=] =", line):  # table keys look alike, but follow text
            document, title = number, line[2:-2]
        elif line and not (line.startswith("= = ") and line.endswith(" = =")):
            yield document, title, number, re.sub(r" @([-,.])@ ", r"\1", line).replace("<unk>", "[UNK]")
        after_blank = not line


def _json_lines(path: Path, text_column: str | None) -> Iterator[_Line]:
    names = [key(name) for name in ([text_column] if text_column else TEXT_NAMES)]
    empty = 0
    for item in read_json_lines(path, whole=False):
        fields = {key(name): value for name, value in item.items()}
        name = next((name for name in names if name in fields), None)
        if name is None or not isinstance(fields[name], str | None):
            raise BertologyError(
                f"{path}:{item.line}: no text under {text_column or 'text'!r}. The keys are {', '.join(item)}."
            )
        names = [name]
        text = check_characters(fields[name] or "", f"{path}:{item.line}")
        empty += not text.strip()
        yield from ((item.line, str(fields.get("title") or ""), item.line, line) for line in text.split("\n"))
    if empty:
        notify(f"{path}: {empty} documents with no text were left out.")


def _annotated(sentences: Iterable[tuple[Sentence, str]]) -> Iterator[_Line]:
    for document, (title, group) in enumerate(itertools.groupby(sentences, lambda found: found[0].document)):
        yield from ((document, title, int(sentence.source.rpartition(":")[2]), text) for sentence, text in group)


def _table(path: Path, text_column: str | None) -> Iterator[Document]:
    table = read_table(path, (*KNOWN_NAMES, text_column))
    columns = text_columns(table, text_column, None)
    empty = 0
    for row in table.rows:
        lines = [line.strip() for column in columns for line in row.optional(column).split("\n")]
        if any(lines):
            yield Document(tuple(filter(None, lines)), source=row.source)
        else:
            empty += 1
    if empty:
        notify(f"{path}: {empty} rows with no text were left out.")


def _group(found: Iterable[_Line], path: Path) -> Iterator[Document]:
    for (_, title), group in itertools.groupby(found, lambda line: line[:2]):
        lines: list[str] = []
        start = size = 0
        for _, _, number, stored in group:
            if not (line := compose(stored).strip()):
                continue
            if len(lines) >= _DOCUMENT_LINES or size >= _DOCUMENT_CHARACTERS:
                notify(
                    f"Documents of more than {_DOCUMENT_LINES:,} lines or {_DOCUMENT_CHARACTERS:,} characters were "
                    "cut into several. In plain text, a blank line ends a document."
                )
                yield Document(tuple(lines), compose(title), f"{path}:{start}")
                lines, size = [], 0
            start = start if lines else number
            lines.append(line)
            size += len(line)
        if lines:
            yield Document(tuple(lines), compose(title), f"{path}:{start}")


def _running_text(path: Path) -> Iterator[_Line]:
    if is_conllu(path):
        return _annotated(stream_conllu(path, whole=False))
    if is_bio(path):
        return _annotated((sentence, sentence.text) for sentence in read_bio(path))
    first = next(iter(first_lines(path)), "").strip()
    if first.startswith("<doc "):
        return _wikiextractor(path)
    return _wikitext(path) if re.fullmatch("= .* =", first) else _plain(path)


def _documents(path: Path, text_column: str | None) -> Iterator[Document]:
    if suffix(path) not in (".xlsx", ".xls", ".parquet") and is_json(path) and is_json_lines(path):
        return _group(_json_lines(path, text_column), path)
    return _table(path, text_column) if is_table(path) else _group(_running_text(path), path)


def read_corpus(sources: Sources, *, text_column: str | None = None, split: str | None = None) -> Iterator[Document]:
    """Stream the documents of plain text, WikiExtractor output, WikiText, JSON Lines, CoNLL-U or a table's rows.

    Each file's layout is told from its start. Only tables and BIO columns are held in memory whole.
    """
    paths = gather(sources, split, None)  # before the first document is asked for, so that a wrong path fails at once

    def stream() -> Iterator[Document]:
        empty = []
        for path in paths:
            documents = _documents(path, text_column)
            if first := next(documents, None):
                yield first
                yield from documents
            else:
                empty.append(path)
        if len(empty) == len(paths):
            raise BertologyError(f"{empty[0]} holds no text.")
        if empty:
            notify(f"{len(empty)} files hold no text, the first being {empty[0]}.")

    return stream()


def read_texts(sources: Sources, *, text_column: str | None = None, split: str | None = None) -> list[str]:
    """A list of texts: the lines of a corpus, the sentences of a treebank, or one column of a table."""
    texts = []
    paths = gather(sources, split, None)
    for path in paths:
        if is_table(path) or text_column:
            table = read_table(path, (*KNOWN_NAMES, text_column))
            column, pair = text_columns(table, text_column, None)
            if pair is not None:
                notify(f"{table.source}: only {table.columns[column]!r} was read, not {table.columns[pair]!r}.")
            texts += [row.text(column) for row in table.rows]
        else:
            lines = _running_text(path)
            texts += [check_text(compose(line).strip(), f"{path}:{number}") for _, _, number, line in lines]
    if not texts:
        raise BertologyError(f"{paths[0]} holds no text.")
    return texts
