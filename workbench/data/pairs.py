"""Pairs of spans and of sentences: GAP coreference, WiC word senses, and minimal pairs."""

import re
from pathlib import Path

from bertology.model.errors import BertologyError, notify
from bertology.probes.records import Coreference, Mention, MinimalPair, SensePair
from bertology.workbench.data.labels import check_spelling
from bertology.workbench.data.sources import Sources, gather, gold_file
from bertology.workbench.data.tables import TABLE_SUFFIXES, Row, is_table, read_table
from bertology.workbench.data.text import compose, locate, read_lines, shorten

_TRUTH = {"true": True, "t": True, "1": True, "yes": True, "false": False, "f": False, "0": False, "no": False}
_GAP_NAMES = ("Text", "Pronoun", "Pronoun-offset", "A", "A-offset", "A-coref", "B", "B-offset", "B-coref")
_GOOD_NAMES = ("good", "sentence_good", "good_sentence", "grammatical", "acceptable", "correct")
_BAD_NAMES = ("bad", "sentence_bad", "bad_sentence", "ungrammatical", "unacceptable", "incorrect", "wrong")
_PARADIGM_NAMES = ("paradigm", "UID")
_PHENOMENON_NAMES = ("phenomenon", "linguistics_term", "category")


def _truth(text: str, source: str) -> bool:
    if text.lower() not in _TRUTH:
        raise BertologyError(f"{source}: {shorten(text)} is neither TRUE nor FALSE.")
    return _TRUTH[text.lower()]


def _mention(row: Row, passage: str, name: int, offset: int) -> Mention:
    return Mention(row.text(name), locate(passage, row.text(name), row.integer(offset), row.source))


def read_gap(sources: Sources, *, split: str | None = None) -> list[Coreference]:
    """Pronouns with two candidate names, in the layout of GAP (Webster et al. 2018). Every offset is checked."""
    examples = []
    for path in gather(sources, split, TABLE_SUFFIXES):
        table = read_table(path, _GAP_NAMES)
        text, pronoun, at, a, a_at, a_label, b, b_at, b_label = map(table.require, _GAP_NAMES)
        identifier = table.find("ID")
        for row in table.rows:
            passage = row.stored(text).rstrip()
            examples.append(
                Coreference(
                    compose(passage),
                    _mention(row, passage, pronoun, at),
                    (_mention(row, passage, a, a_at), _mention(row, passage, b, b_at)),
                    (_truth(row.text(a_label), row.source), _truth(row.text(b_label), row.source)),
                    row.optional(identifier),
                    row.source,
                )
            )
    return examples


def _gold_labels(path: Path, count: int) -> list[bool | None]:
    gold = gold_file(path)
    if gold == path or not gold.is_file():
        notify(f"{path} has no labels. They belong in a file beside it, as dev.gold.txt stands beside dev.data.txt.")
        return [None] * count
    labels: list[bool | None] = [_truth(line.strip(), f"{gold}:{n}") for n, line in read_lines(gold) if line.strip()]
    if len(labels) != count:
        raise BertologyError(f"{gold} has {len(labels)} labels, and {path} has {count} rows.")
    return labels


def _sense_pair(row: Row, same: bool | None) -> SensePair:
    found = re.fullmatch(r"([0-9]{1,9})-([0-9]{1,9})", row.text(2))
    if not found:
        raise BertologyError(f"{row.source}: expected two word positions such as 2-5, not {shorten(row.text(2))}.")
    first, second = (tuple(row.text(column).split()) for column in (3, 4))
    positions = int(found[1]), int(found[2])
    for words, position in zip((first, second), positions, strict=True):
        if position >= len(words):
            raise BertologyError(
                f"{row.source}: position {position} (from 0) is past a sentence of {len(words)} words."
            )
    return SensePair(row.text(0), row.text(1), (first, second), positions, same, row.source)


def read_wic(sources: Sources, *, split: str | None = None) -> list[SensePair]:
    """Words in two contexts, in the layout of WiC (Pilehvar and Camacho-Collados 2019).

    The labels of `NAME.data.txt` are read from `NAME.gold.txt` beside it, or from a sixth column.
    """
    pairs = []
    paths = gather(sources, split, (".txt", *TABLE_SUFFIXES))
    if all(".gold." in path.name for path in paths):
        raise BertologyError(f"{paths[0]} holds only labels. Give the .data.txt file beside it.")
    for path in (path for path in paths if ".gold." not in path.name):
        table = read_table(path, ("sentence1", "sentence2"))
        if len(table.columns) not in (5, 6):
            raise BertologyError(
                f"{table.source}: WiC's layout has 5 columns (lemma, part of speech, positions, two sentences), "
                f"and this has {len(table.columns)}."
            )
        if len(table.columns) == 6:
            pairs += [_sense_pair(row, _truth(row.text(5), row.source)) for row in table.rows]
        else:
            pairs += map(_sense_pair, table.rows, _gold_labels(path, len(table.rows)))
    return pairs


def is_minimal_pairs(sources: Sources) -> bool:
    """Whether the first table among the files has a column of good sentences and one of bad."""
    for path in filter(is_table, gather(sources, None, None)):
        table = read_table(path, (*_GOOD_NAMES, *_BAD_NAMES))
        return table.find(*_GOOD_NAMES) is not None and table.find(*_BAD_NAMES) is not None
    return False


def read_minimal_pairs(
    sources: Sources, *, good_column: str | None = None, bad_column: str | None = None, split: str | None = None
) -> list[MinimalPair]:
    """BLiMP's files (Warstadt et al. 2020), or a table with the columns `good` and `bad`.

    Without a `paradigm` column the paradigm is the file's name, and without `phenomenon` that is the paradigm.
    """
    pairs = []
    for path in gather(sources, split, TABLE_SUFFIXES):
        table = read_table(path, (*_GOOD_NAMES, *_BAD_NAMES, good_column, bad_column))
        hint = "Say which columns hold the good and the bad sentence, by name or by number."
        good = table.choose(good_column) if good_column else table.require(*_GOOD_NAMES, hint=hint)
        bad = table.choose(bad_column) if bad_column else table.require(*_BAD_NAMES, hint=hint)
        if good == bad:
            raise BertologyError(f"{table.source}: one column was chosen for both sentences.")
        paradigm, phenomenon = table.find(*_PARADIGM_NAMES), table.find(*_PHENOMENON_NAMES)
        for row in table.rows:
            name = row.optional(paradigm) or compose(path.name.partition(".")[0])
            pairs.append(MinimalPair(row.text(good), row.text(bad), name, row.optional(phenomenon) or name, row.source))
    check_spelling(((pair.paradigm, pair.source) for pair in pairs), "paradigms")
    check_spelling(((pair.phenomenon, pair.source) for pair in pairs), "phenomena")
    if alike := [pair for pair in pairs if pair.good == pair.bad]:
        notify(f"In {len(alike)} minimal pairs both sentences are the same, the first at {alike[0].source}.")
    return pairs
