"""What kind of records a file holds, for showing it to someone who has named no analysis."""

import re
from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from typing import Any, NamedTuple

from bertology.model.errors import check_choice, show_notices
from bertology.model.records import NO_LABEL, Sentence
from bertology.workbench.data.bio import is_bio
from bertology.workbench.data.choices import CHOICES, read_choices
from bertology.workbench.data.conllu import is_conllu
from bertology.workbench.data.corpus import DOCUMENTS
from bertology.workbench.data.data import Data, Kind
from bertology.workbench.data.examples import EXAMPLES, has_text, is_senteval, read_examples, read_senteval
from bertology.workbench.data.layouts import LAYOUTS
from bertology.workbench.data.layouts.regions import Stimulus
from bertology.workbench.data.minimal_pairs import MINIMAL_PAIRS, read_minimal_pairs
from bertology.workbench.data.regions import REGIONS
from bertology.workbench.data.roles import Roles
from bertology.workbench.data.sentences import SENTENCES, read_tagged
from bertology.workbench.data.sources import label_file, part_named
from bertology.workbench.data.span_pairs import COREFERENCES, SENSE_PAIRS, read_gap, read_wic
from bertology.workbench.data.squad import QUESTIONS, read_squad
from bertology.workbench.data.texts import TEXTS, has_words, text_records


class _Reader(NamedTuple):
    kind: Kind[Any]
    fits: Callable[[Roles], bool]
    read: Callable[[Data], Iterable[Any]]


def _has(*roles: str) -> Callable[[Roles], bool]:
    return lambda found: all(map(found.has, roles))


def _has_choices(roles: Roles) -> bool:
    return roles.has("context") and (
        roles.has("choices") or roles.has("gold") or bool(roles.table.find(*CHOICES.header))
    )


def _has_regions(roles: Roles) -> bool:
    return bool(roles.chosen) and _has("content", "item", "condition", "region")(roles)


def _has_words(roles: Roles) -> bool:
    words = roles.table.find(*SENTENCES.roles["words"])
    return roles.has("tags") or has_words(roles) or (words is not None and roles.table.holds_lists(words))


def _is_squad(roles: Roles) -> bool:
    return _has("question", "context", "answers")(roles) or roles.table.find("paragraphs") is not None


def _examples(data: Data) -> Iterable[Any]:
    if len(data.sources) == 1 and is_senteval(data.sources[0]):
        return [example for part in read_senteval(data.sources[0]).values() for example in part]
    roles = data.first_table(EXAMPLES)
    has_labels = roles is not None and roles.has("label")
    has_test_part = any(part_named(path.name) == "test" for path in data.files(EXAMPLES)[1:])  # which may have none
    return read_examples(data, labelled=None if has_labels and has_test_part else has_labels)


_MARKS = [name for layout in LAYOUTS for name in layout.marks]
# The more particular come first.
READERS = {
    "pairs": _Reader(MINIMAL_PAIRS, _has("good", "bad"), read_minimal_pairs),
    "regions": _Reader(REGIONS, _has_regions, lambda data: data.read(REGIONS)),
    "coreference": _Reader(COREFERENCES, _has("pronoun_offset"), read_gap),
    "senses": _Reader(SENSE_PAIRS, _has("lemma", "positions"), read_wic),
    "questions": _Reader(QUESTIONS, _is_squad, read_squad),
    "choices": _Reader(CHOICES, _has_choices, read_choices),
    "words": _Reader(SENTENCES, _has_words, read_tagged),
    "examples": _Reader(EXAMPLES, lambda roles: has_text(roles) and roles.has("label"), _examples),
    "texts": _Reader(TEXTS, has_text, lambda data: text_records(data, TEXTS)),
    "corpus": _Reader(DOCUMENTS, lambda roles: False, lambda data: data.read(DOCUMENTS)),
    "rows": _Reader(TEXTS, lambda roles: True, lambda data: data.read(_ROWS)),
}
# Every name that shows a row to be the header, and no role.
_ROWS: Kind[Any] = Kind(
    noun="records",
    expects="Give a file",
    roles={},
    from_table=lambda roles: (dict(zip(row.columns, row.cells, strict=True)) for row in roles.table.rows),
    from_item=lambda item: None,
    suffixes=None,
    header=[name for reader in READERS.values() for name in reader.kind.names],
)


def kind_of(data: Data) -> str:
    """The key of the reader that suits the data's first file."""
    path = data.files(TEXTS)[0]
    if data.pair_order:
        return "pairs"
    if not data.columns and (is_conllu(path) or is_bio(path) or label_file(path)):
        return "words"
    if is_senteval(path):
        return "examples"
    able = {name: reader for name, reader in READERS.items() if data.columns.keys() <= reader.kind.roles.keys()}
    if (raw := _as_it_stands(data)) is None:
        return "texts"
    for layout in LAYOUTS:
        named = [name for name, reader in able.items() if reader.kind.noun == layout.kinds[0]]
        if (
            named
            and not layout.refusal
            and layout.is_of(raw.table)
            and not layout.is_overruled(raw.table, data.columns)
        ):
            return named[0]
    roles = {name: Roles(raw.table, {**TEXTS.roles, **one.kind.roles}, data.columns) for name, one in able.items()}
    return next((name for name, reader in able.items() if reader.fits(roles[name])), "rows")


def columns_of(data: Data) -> list[str]:
    """What `columns` may name in the data's first table.

    A first row with no usual name is a header once one of its cells is named, so those come before the numbers.
    """
    if (raw := _as_it_stands(data)) is None:
        return []
    names = list(raw.table.columns)
    if raw.table.has_header:
        return [name if name and names.count(name) == 1 else str(number) for number, name in enumerate(names, 1)]
    first = [raw.table.rows[0].optional(at) for at in range(len(names))]
    are_names = all(re.fullmatch(r"(?!\d+$)[^\n.!?]{0,40}", cell) for cell in first)
    return [*dict.fromkeys(filter(None, first * are_names)), *names]


def _as_it_stands(data: Data) -> Roles | None:
    return data.first_table(replace(_ROWS, header=[*_ROWS.header, *_MARKS]))


def read_any(data: Data, kind: str | None = None) -> Iterable[Any]:
    """The records as the reader `kind` gives them, by default the one that suits the data."""
    if kind is None:
        with show_notices(lambda notice: None):  # the reader says them again, where they hold for it
            kind = kind_of(data)
    check_choice("kind of data", kind, READERS)
    return READERS[kind].read(data)


def as_row(record: Any) -> dict[str, object]:
    """A record's fields that hold something, each as one cell."""
    if isinstance(record, dict):
        return {name: _cell(value) for name, value in record.items()}
    cells = {field.name: getattr(record, field.name) for field in fields(record) if field.name != "extra"}
    if isinstance(record, Sentence):
        labels = {name: " ".join(own) for name, own in cells.pop("columns").items() if {*own} != {NO_LABEL}}
        cells = {"words": record.text, **labels, **{name: cells[name] for name in ("heads", "document", "source")}}
    if isinstance(record, Stimulus):
        cells["regions"] = tuple(region.content for region in record.regions)
    return {name: _cell(value) for name, value in cells.items() if value not in (None, "")}


def _cell(value: Any) -> object:
    if isinstance(value, tuple):
        cells = (" ".join(map(str, one)) if isinstance(one, tuple) else str(_cell(one)) for one in value)
        return (" " if all(type(one) is int for one in value) else " | ").join(cells)
    return value if isinstance(value, str | int | float | None) else getattr(value, "text", None) or str(value)
