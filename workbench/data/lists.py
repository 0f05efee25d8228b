"""Lists that were written into one cell of a CSV file, by JSON, Python or numpy."""

import ast
import json
import re

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ENTRY = rf"{QUOTED}|[-+]?[0-9][0-9.e+-]*+"
# numpy puts no commas between entries, and Python's own parser would then join the strings into one.
_ENTRIES = rf"\s*+(?:(?:{_ENTRY})(?:\s*+,\s*+|\s++|(?=[\])}}])))*+"
_LIST = re.compile(rf"\[{_ENTRIES}\]|\({_ENTRIES}\)|\{{{_ENTRIES}\}}", re.DOTALL)  # `(0, 5]` is an interval
_UNQUOTED = re.compile(r"""\[[^\[\]'"]*\]""")


def written_list(cell: str) -> list[str] | None:
    """The entries of `["a", "b"]`, `['a' 'b']`, `[0, 3]` or `[a, b]`, as text. None for any other cell."""
    if _LIST.fullmatch(cell := cell.strip()):
        try:
            return [_unquoted(entry) for entry in re.findall(_ENTRY, cell, re.DOTALL)]
        except (ValueError, SyntaxError):
            return None
    return [entry.strip() for entry in cell[1:-1].split(",")] if _UNQUOTED.fullmatch(cell) else None


def is_bracketed_name(cell: object) -> bool:
    """Such as `[POS]` or `[5-8]`, which is a list of one only beside longer lists."""
    return isinstance(cell, str) and bool(re.fullmatch(r"""\[(?![0-9]+\])[^\[\]'", ]+\]""", cell.strip()))


def _unquoted(entry: str) -> str:
    if "\\" not in entry:
        return entry[1:-1] if entry[0] in "'\"" else entry
    # JSON spells an emoji as two halves. Python uses double quotes too, but only round an apostrophe.
    return str(json.loads(entry) if entry[0] == '"' and "\\x" not in entry else ast.literal_eval(entry))
