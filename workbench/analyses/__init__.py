"""The analyses, a folder a subject. They are found in the source, so that listing them needs no torch."""

import ast
import importlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, cast


class Listed(NamedTuple):
    command: str
    summary: str


def _sources() -> Iterator[tuple[str, str]]:
    """Each module that declares an analysis, with its source."""
    for folder in map(Path, __path__):
        for path in sorted(folder.rglob("*.py")):
            if "\n@analysis(" in (source := path.read_text(encoding="utf-8")):
                yield ".".join([__name__, *path.relative_to(folder).with_suffix("").parts]), source


def import_analyses() -> None:
    for module, _ in _sources():
        importlib.import_module(module)


def list_analyses() -> dict[str, Listed]:
    """By name, without importing any."""
    found = {}
    for _, source in _sources():
        for decorator, name, summary in re.findall(
            r'\n@(analysis\(.*?\))\ndef (\w+)\(.*?\n    """(.*?)(?:"""|\n)', source, re.S
        ):
            call = cast(ast.Call, ast.parse(decorator, mode="eval").body)
            options = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
            found[name] = Listed(options.get("command") or name.replace("_", "-"), summary)
    return found
