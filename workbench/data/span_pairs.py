"""Pairs of spans: GAP coreference and WiC word senses."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from bertology.model.errors import BertologyError, notify
from bertology.model.records import Extra
from bertology.probes.records import Coreference, Mention, SensePair
from bertology.workbench.data.data import Columns, Data, DataLike, Kind, instances
from bertology.workbench.data.roles import Roles, flag
from bertology.workbench.data.sources import gold_file
from bertology.workbench.data.tables import TABLE_SUFFIXES, Row
from bertology.workbench.data.text import compose, locate, read_lines, shorten

_TRUTH = {"true": True, "t": True, "1": True, "yes": True, "false": False, "f": False, "0": False, "no": False}


_GAP_ROLES = ("text", "pronoun", "pronoun_offset", "a", "a_offset", "a_coref", "b", "b_offset", "b_coref")
_WIC_ROLES = ("lemma", "part_of_speech", "positions", "sentence1", "sentence2", "label")


def _truth(text: str, source: str) -> bool:
    if text.lower() not in _TRUTH:
        raise BertologyError(f"{source}: {shorten(text)} is neither TRUE nor FALSE.")
    return _TRUTH[text.lower()]


def _mention(row: Row, passage: str, name: int, offset: int) -> Mention:
    return Mention(row.text(name), locate(passage, row.text(name), row.integer(offset), row.source))


def _coreferences(roles: Roles) -> Iterator[Coreference]:
    text, pronoun, at, a, a_at, a_label, b, b_at, b_label = map(roles.require, _GAP_ROLES)
    identifier = roles.find("id")
    for row, extra in roles.rows():
        passage = row.stored(text).rstrip()
        yield Coreference(
            compose(passage),
            _mention(row, passage, pronoun, at),
            (_mention(row, passage, a, a_at), _mention(row, passage, b, b_at)),
            (_truth(row.text(a_label), row.source), _truth(row.text(b_label), row.source)),
            row.optional(identifier),
            row.source,
            extra,
        )


COREFERENCES = Kind(
    expects="Give files, a table, or the records that `read_gap` returns",
    roles={role: (role.capitalize().replace("_", "-"),) for role in (*_GAP_ROLES, "id")},
    from_table=_coreferences,
    from_item=instances(Coreference),
)


def read_gap(sources: DataLike, *, split: str | None = None, columns: Columns | None = None) -> list[Coreference]:
    """Pronouns with two candidate names, in the layout of GAP (Webster et al. 2018). Every offset is checked."""
    return list(Data.of(sources, columns, split).read(COREFERENCES))


def _gold_labels(path: Path, count: int) -> list[bool | None]:
    gold = gold_file(path)
    if gold == path or not gold.is_file():
        notify(f"{path} has no labels. They belong in a file beside it, as dev.gold.txt stands beside dev.data.txt.")
        return [None] * count
    labels: list[bool | None] = [_truth(line.strip(), f"{gold}:{n}") for n, line in read_lines(gold) if line.strip()]
    if len(labels) != count:
        raise BertologyError(f"{gold} has {len(labels)} labels, and {path} has {count} rows.")
    return labels


def _sense_pair(row: Row, at: Sequence[int], same: bool | None, extra: Extra) -> SensePair:
    found = re.fullmatch(r"([0-9]{1,9})-([0-9]{1,9})", written := row.text(at[2]))
    if not found:
        raise BertologyError(f"{row.source}: expected two word positions such as 2-5, not {shorten(written)}.")
    first, second = (tuple(row.text(column).split()) for column in at[3:5])
    positions = int(found[1]), int(found[2])
    for words, position in zip((first, second), positions, strict=True):
        if position >= len(words):
            raise BertologyError(
                f"{row.source}: position {position} (from 0) is past a sentence of {len(words)} words."
            )
    return SensePair(row.text(at[0]), row.text(at[1]), (first, second), positions, same, row.source, extra)


def _sense_pairs(roles: Roles) -> Iterator[SensePair]:
    table = roles.table
    if roles.chosen or all(map(roles.has, _WIC_ROLES)):
        at = list(map(roles.require, _WIC_ROLES))
    elif len(table.columns) in (5, 6):
        at = [roles.take(role, column) for column, role in enumerate(_WIC_ROLES[: len(table.columns)])]
    else:
        raise BertologyError(
            f"{table.source}: WiC's layout has 5 columns (lemma, part of speech, positions, two sentences), "
            f"and this has {len(table.columns)}. Name them ({', '.join(_WIC_ROLES)}) with {flag('ROLE')}."
        )
    labels: Sequence[bool | None] = [None] * len(table.rows)
    if len(at) == 6:
        labels = [_truth(row.text(at[5]), row.source) for row in table.rows]
    elif table.path:
        labels = _gold_labels(table.path, len(table.rows))
    return (_sense_pair(row, at, same, extra) for (row, extra), same in zip(roles.rows(), labels, strict=True))


SENSE_PAIRS: Kind[SensePair] = Kind(
    expects="Give files, a table, or the records that `read_wic` returns",
    roles={role: (role,) for role in _WIC_ROLES},
    from_table=_sense_pairs,
    from_item=instances(SensePair),
    numbered=True,
    from_file=lambda path, chosen: () if ".gold." in path.name else None,
    suffixes=(".txt", *TABLE_SUFFIXES),
)


def read_wic(sources: DataLike, *, split: str | None = None, columns: Columns | None = None) -> list[SensePair]:
    """Words in two contexts, in the layout of WiC (Pilehvar and Camacho-Collados 2019).

    The labels of `NAME.data.txt` are read from `NAME.gold.txt` beside it, or from a sixth column.
    """
    data = Data.of(sources, columns, split)
    if not (pairs := list(data.read(SENSE_PAIRS))):
        raise BertologyError(f"{data.files(SENSE_PAIRS)[0]} holds only labels. Give the .data.txt file beside it.")
    return pairs
