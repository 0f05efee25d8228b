"""Wikipedia as WikiExtractor and WikiText give it, in files of lines and in tables."""

import html
import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from bertology.model.errors import notify
from bertology.workbench.data.tables import Table

WIKI_KEYS = ("id", "revid", "url", "title", "text")
WIKITEXT_START = "= .* ="


def unescaped(text: str) -> str:
    """Only whole entities: in the output of older versions, which escape nothing, `&copy=1` is part of an address."""
    return re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), text)


def articles(table: Table) -> Table:
    rows = (([unescaped(one) if isinstance(one, str) else one for one in row.cells], row.source) for row in table.rows)
    return table.made(table.columns, rows)


def wikitext(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str, int, str]]:
    """For each paragraph: the number of its article's first line, the title, its own line's number, and its text."""
    notify("WikiText: headings were left out, @-@ and its like were joined up again, and <unk> was read as [UNK].")
    document, title, after_blank = 0, "", True
    for number, stored in lines:
        line = stored.strip()
        if after_blank and re.fullmatch(r"= [^=].* =|= [^=] =", line):  # table keys look alike, but follow text
            document, title = number, line[2:-2]
        elif line and not (line.startswith("= = ") and line.endswith(" = =")):
            yield document, title, number, re.sub(r" @([-,.])@ ", r"\1", line).replace("<unk>", "[UNK]")
        after_blank = not line


def is_wikitext(table: Table) -> bool:
    """The Hub's copy has a row a line."""
    filled = filter(None, (row.optional(0) for row in table.rows[:5]))
    return [*table.columns] == ["text"] and bool(re.fullmatch(WIKITEXT_START, next(filled, "")))


def _paragraphs(table: Table) -> Iterator[tuple[int, str, int, str]]:
    return wikitext(enumerate(row.optional(0) for row in table.rows))


def paragraphs(table: Table) -> Table:
    return table.made(table.columns, (([text], table.rows[at].source) for _, _, at, text in _paragraphs(table)))


def whole_articles(table: Table) -> Table:
    found = groupby(_paragraphs(table), lambda paragraph: paragraph[0])
    rows = ((["\n".join(text for *_, text in lines)], table.rows[start].source) for start, lines in found)
    return table.made(table.columns, rows)
