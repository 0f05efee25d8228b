"""SuperGLUE's tasks (Wang et al. 2019), as it ships them and as the Hub exports them."""

import re
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from typing import Any

from bertology.model.errors import BertologyError
from bertology.workbench.data.tables import Row, Table, objects
from bertology.workbench.data.text import compose, shorten

COPA_ROLES = {"context": "premise and question", "choices": "choice1 and choice2"}
MULTIRC_ROLES = {"text": "paragraph", "pair": "question and answer"}
RECORD_ROLES = {"text": "passage", "pair": "query with an entity"}
WSC_ROLES = {"text": "text", "pronoun": "span2", "pronoun_offset": "span2 offset", "a": "span1"}
WSC_ROLES |= {"a_offset": "span1 offset", "a_coref": "label"}

_ASKED = {"cause": "What was the cause of this?", "effect": "What happened as a result?"}  # as COPA words them

_Rows = Iterator[tuple[list[Any], str]]


def _is_object(table: Table, name: str, *keys: str) -> bool:
    cell = None if (at := table.find(name)) is None else table.rows[0].cells[at]
    return isinstance(cell, Mapping) and {*keys} <= cell.keys()


def _has(table: Table, *names: str) -> bool:
    return None not in map(table.find, names)


def copa(table: Table) -> Table:
    """Its labels count from 0, though its choices count from 1."""
    premise, question, *choices = map(table.require, ("premise", "question", "choice1", "choice2"))

    def made(row: Row) -> list[Any]:
        asked = row.text(question)
        return [f"{row.text(premise)} {_ASKED.get(asked.lower(), asked)}", list(map(row.text, choices))]

    return table.changed([*COPA_ROLES.values()], list(map(made, table.rows)), ("premise", "choice1", "choice2"))


def is_multirc(table: Table) -> bool:
    return _is_object(table, "passage", "text", "questions") or _has(table, "paragraph", "question", "answer")


def multirc(table: Table) -> Table:
    if not _is_object(table, "passage"):
        question, answer = table.require("question"), table.require("answer")
        made = [[f"{row.text(question)} {row.optional(answer)}"] for row in table.rows]
        return table.changed([MULTIRC_ROLES["pair"]], made, ("question", "answer", "idx"))

    def rows() -> _Rows:
        for row in table.rows:
            passage = row.cells[table.require("passage")]
            for asked in passage["questions"]:
                for one in asked["answers"]:
                    cells = [passage["text"], f"{asked['question']} {one['text']}", one.get("label"), one.get("idx")]
                    yield cells, row.source

    return table.made([*MULTIRC_ROLES.values(), "label", "idx"], rows())


def is_record(table: Table) -> bool:
    return _is_object(table, "passage", "text", "entities") or _has(table, "passage", "query", "entities")


def record(table: Table) -> Table:
    """A row for each entity that could fill a query."""

    def queries(row: Row) -> Iterator[tuple[str, str, list[str], list[str]]]:
        if not _is_object(table, "passage"):
            passage, query, entities = map(table.require, ("passage", "query", "entities"))
            answers = () if (at := table.find("answers")) is None else row.texts(at)
            yield row.text(passage), row.text(query), [*row.texts(entities)], [*answers]
            return
        found = row.cells[table.require("passage")]
        named = [found["text"][int(span["start"]) : int(span["end"]) + 1] for span in found["entities"]]
        for asked in objects(row.cells[table.require("qas")]):
            yield found["text"], asked["query"], named, [answer["text"] for answer in asked.get("answers", ())]

    rows = (
        ([passage, query.replace("@placeholder", entity), int(entity in answers) if answers else None], row.source)
        for row in table.rows
        for passage, query, entities, answers in queries(row)
        for entity in dict.fromkeys(entities)
    )
    return table.made([*RECORD_ROLES.values(), "label"], rows)


def _words_round(row: Row, sentence: int, start: int, end: int) -> tuple[list[str], int]:
    """The words of a sentence, among which the marked stretch is one, and its place."""
    first, last = row.integer(start), row.integer(end)
    for text in (compose(row.stored(sentence)), row.stored(sentence)):  # the offsets may count either
        word, beside = text[first:last], text[max(first - 1, 0) : first] + text[last : last + 1]
        if 0 <= first < last <= len(text) and word == word.strip() and beside.lower() == beside.upper():
            return [*text[:first].split(), word, *text[last:].split()], len(text[:first].split())
    raise BertologyError(f"{row.source}: the offsets {first} to {last} point at {shorten(word)}, which is no word.")


def wic(table: Table) -> Table:
    sides = [[table.require(f"{name}{side}") for name in ("sentence", "start", "end")] for side in (1, 2)]
    made = []
    for row in table.rows:
        (first, at), (second, other) = (_words_round(row, *side) for side in sides)
        made.append([first, second, f"{at}-{other}"])
    read = tuple(table.columns[at] for side in sides for at in side)
    return table.changed(["sentence1", "sentence2", "positions"], made, read)


def is_wsc(table: Table) -> bool:
    keys = ("span1_index", "span1_text", "span2_index", "span2_text")
    return _has(table, "text") and (_is_object(table, "target", *keys) or _has(table, *keys))


def _span(text: str, index: int, span: str, source: str) -> list[Any]:
    """The span as the text has it, and its offset. WSC's own spelling may differ, and its index be one off."""
    words = [found.span() for found in re.finditer(r"\S+", text)]
    if 0 <= index < len(words):
        start, pattern = words[index][0], r"\s+".join(map(re.escape, span.split()))
        nearby = words[max(index - 1, 0)][0], words[min(index + 1, len(words) - 1)][1]
        found = [m for m in re.finditer(rf"(?<!\w){pattern}(?!\w)", text, re.I) if nearby[0] <= m.start() < nearby[1]]
        if found:
            nearest = min(found, key=lambda match: abs(match.start() - start))
            return [nearest[0], nearest.start()]
        there = text[start : words[min(index + len(span.split()), len(words)) - 1][1]].rstrip(".,;:!?")
        if SequenceMatcher(None, there.lower(), span.lower()).ratio() > 0.75:
            return [there, start]
    raise BertologyError(f"{source}: {shorten(span)} does not stand at word {index} (from 0) of the text.")


def wsc(table: Table) -> Table:
    made, keys = [], [f"span{side}_{part}" for side in (2, 1) for part in ("index", "text")]
    for row in table.rows:
        nested = row.cells[table.require("target")] if _is_object(table, "target") else None
        spans = Row([nested[name] if nested else row.cells[table.require(name)] for name in keys], keys, row.source)
        text = row.text(table.require("text"))
        made.append(
            [text, *(one for at in (0, 2) for one in _span(text, spans.integer(at), spans.text(at + 1), row.source))]
        )
    return table.changed([*WSC_ROLES.values()][:5], made, ("text", "target", *keys))
