"""WikiExtractor escapes its text as HTML, in its JSON output too."""

import html
import re

from bertology.workbench.data.tables import Table

WIKI_KEYS = ("id", "revid", "url", "title", "text")


def unescaped(text: str) -> str:
    """Only whole entities: in the output of older versions, which escape nothing, `&copy=1` is part of an address."""
    return re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), text)


def articles(table: Table) -> Table:
    rows = (([unescaped(one) if isinstance(one, str) else one for one in row.cells], row.source) for row in table.rows)
    return table.made(table.columns, rows)
