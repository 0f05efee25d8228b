"""Minimal pairs that have a row for each sentence."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from bertology.model.errors import BertologyError, notify
from bertology.workbench.data.tables import Row, Table
from bertology.workbench.data.text import shorten

FLAGGED_ROLES = {"good": "the True line", "bad": "the False line"}
FORM_ROLES = {"good": "sent with the correct form", "bad": "sent with the wrong form", "paradigm": "pattern"}
FILLED = "sent with its form"


def likeness(pairs: Sequence[tuple[str, str]]) -> float:
    """The mean share of characters that two sentences have in common, over the first pairs."""
    shares = [SequenceMatcher(None, one[:300], other[:300], autojunk=False).ratio() for one, other in pairs[:50]]
    return sum(shares) / max(len(shares), 1)


def are_minimal(pairs: Sequence[tuple[str, str]]) -> bool:
    return likeness(pairs) > 0.6


def are_flagged(table: Table) -> bool:
    is_bare = not table.has_header and len(table.columns) == 2
    return is_bare and 2 * sum(row.optional(0).lower() in ("true", "false") for row in table.rows) > len(table.rows)


def _flag(row: Row) -> bool:
    if (flag := row.text(0).lower()) not in ("true", "false"):
        raise BertologyError(f"{row.source}: {shorten(row.text(0))} is neither True nor False.")
    return flag == "true"


def _following(rows: Sequence[Row]) -> list[tuple[Row, Row]]:
    """Each line that has the first line's flag, with each of the other flag that follows it."""
    pairs, leader = [], rows[0]
    for row in rows:
        if _flag(row) == _flag(rows[0]):
            leader = row
        else:
            pairs.append((leader, row))
    return pairs


def are_flagged_pairs(table: Table) -> bool:
    """Texts that are labelled true and false are flagged too, but one is not a variant of the last."""
    return are_flagged(table) and are_minimal([(one.text(1), two.text(1)) for one, two in _following(table.rows[:100])])


def flagged_pairs(table: Table) -> Table:
    """CLAMS (Mueller et al. 2020)."""
    pairs = _following(table.rows)
    paired = {row.source for pair in pairs for row in pair}
    if lone := [row for row in table.rows if row.source not in paired]:
        if len(lone) > max(1, len(table.rows) / 10):  # then the others' partners are wrong too
            raise BertologyError(
                f"{lone[0].source}: {len(lone)} lines are followed by one with the same flag, so it is not clear which "
                "belong together. Put each pair on two lines in turn, or use --column text=2 for single sentences."
            )
        notify(f"{len(lone)} lines have no partner and were left out, the first at {lone[0].source}.")
    ordered = (sorted(pair, key=_flag, reverse=True) for pair in pairs)
    return table.made([*FLAGGED_ROLES.values()], (([good.text(1), bad.text(1)], bad.source) for good, bad in ordered))


def with_forms(table: Table) -> Table:
    """Gulordava et al. (2018): `form` stands in place of the word that follows the first `len_prefix` of `sent`."""
    sent, form, place = map(table.require, ("sent", "form", "len_prefix"))
    kept = [at for at in range(len(table.columns)) if at not in (sent, table.find("prefix"))]

    def filled(row: Row) -> str:
        words, at = row.text(sent).removesuffix("<eos>").split(), row.integer(place)
        if not 0 <= at < len(words):
            raise BertologyError(f"{row.source}: len_prefix is {at}, and the sentence has {len(words)} words.")
        words[at] = row.text(form)
        return " ".join(words).replace("<unk>", "[UNK]")

    rows = (([filled(row), *(row.cells[at] for at in kept)], row.source) for row in table.rows)
    return table.made([FILLED, *(table.columns[at] for at in kept)], rows)


def pairs_by_form(table: Table) -> Table:
    naming, filled = list(map(table.find, ("pattern", "constr_id", "sent_id", "len_prefix", "sent"))), with_forms(table)
    by_sentence: dict[tuple[str, ...], list[Row]] = {}
    for row, with_form in zip(table.rows, filled.rows, strict=True):
        by_sentence.setdefault(tuple(map(row.optional, naming)), []).append(with_form)
    pairs: list[tuple[Row, Row]] = []
    verdict = filled.require("class")
    for rows in by_sentence.values():
        good, bad = ([row for row in rows if row.text(verdict).lower() == name] for name in ("correct", "wrong"))
        if not good or len(good) + len(bad) < len(rows) or len(good) not in (1, len(bad)) or not bad:
            raise BertologyError(f"{rows[0].source}: this sentence needs a row of the class correct and one of wrong.")
        pairs += zip(good * len(bad), bad, strict=False)
    shared = [at for at in range(1, len(filled.columns)) if all(a.value(at) == b.value(at) for a, b in pairs)]
    return table.made(
        [FORM_ROLES["good"], FORM_ROLES["bad"], *(filled.columns[at] for at in shared)],
        (([good.cells[0], bad.cells[0], *(good.cells[at] for at in shared)], good.source) for good, bad in pairs),
    )
