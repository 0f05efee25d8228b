"""What a fine-tuned model says about a file, or about one text."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bertology.model.errors import BertologyError, collect_notices, notify
from bertology.model.hooks import Hooks
from bertology.model.records import Example, MultipleChoice, Question, Sentence
from bertology.workbench.data.sources import gather
from bertology.workbench.data.text import check_text, compose, first_lines, read_lines, suffix
from bertology.workbench.finetuning.reading import Reading, reading_for
from bertology.workbench.finetuning.results import TaskPredictions
from bertology.workbench.finetuning.tables import PROBABILITY_OF, prediction_table
from bertology.workbench.finetuning.tasks import Columns, Data, is_records, read_records, source_hash

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench


def predict(
    wb: "Workbench",
    data: Data,
    *,
    task: str | None = None,
    text_column: str | None = None,
    pair_column: str | None = None,
    max_length: int | None = None,
    overlap: int | None = None,
    max_answer_length: int | None = None,
    no_answer: bool | None = None,
    hooks: Hooks = None,
) -> TaskPredictions:
    """A row for each example, word or question of some files, a data set's name (its test part) or records.

    The files are laid out as for `evaluate` and need no labels. A .txt file may hold a text a line.
    """
    with collect_notices() as notices:
        reading = reading_for(wb, task, Columns(text_column, pair_column))
        records = _lines(wb, reading, data) if text_column is None else None
        records = records or read_records(reading.kind, data, reading.columns, split="test", labelled=False)
        reading = reading.suited_to(records).given(
            max_length=max_length, overlap=overlap, max_answer_length=max_answer_length, no_answer=no_answer
        )
        _note_always_answers(reading)
        table = prediction_table(wb.checkpoint, reading, records, hooks)
    provenance = wb.provenance(hooks=hooks, data=source_hash(data, "test"), **asdict(reading))
    return TaskPredictions(task=reading.task, table=table, provenance=provenance, notices=tuple(notices))


def predict_one(
    wb: "Workbench",
    text: str | Sequence[str],
    pair: str | Sequence[str] | None = None,
    *,
    top: int = 5,
    max_length: int | None = None,
    overlap: int | None = None,
    max_answer_length: int | None = None,
    no_answer: bool | None = None,
    hooks: Hooks = None,
) -> TaskPredictions:
    """One input in full: every class or choice by probability, the number, each word's tag, or the `top` answers.

    A question's passage, or the list of choices, is the `pair`. A tagger also takes a list of words.
    """
    with collect_notices() as notices:
        reading = reading_for(wb)
        record = _record(wb, reading.kind.head, text, pair)
        reading = reading.suited_to([record]).given(
            max_length=max_length, overlap=overlap, max_answer_length=max_answer_length, no_answer=no_answer
        )
        _note_always_answers(reading)
        table = prediction_table(wb.checkpoint, reading, [record], hooks, top=top)
    if shares := [name for name in table if str(name).startswith(PROBABILITY_OF)]:
        names = [str(name).removeprefix(PROBABILITY_OF) for name in shares]
        options = record.choices if isinstance(record, MultipleChoice) else names
        table = pd.DataFrame({"prediction": options, "probability": table[shares].to_numpy()[0]})
        table = table.sort_values("probability", ascending=False, kind="stable", ignore_index=True)
    table = table.drop(columns=["id", "text", "pair", "question", "sentence"], errors="ignore")
    provenance = wb.provenance(hooks=hooks, text=text, pair=pair, **asdict(reading))
    return TaskPredictions(task=reading.task, table=table, provenance=provenance, notices=tuple(notices))


def _record(wb: "Workbench", head: str, text: str | Sequence[str], pair: str | Sequence[str] | None) -> Any:
    if head == "token":
        if pair is not None:
            raise BertologyError("This model tags the words of one text, so it takes no pair.")
        if not (words := _words(wb, text) if isinstance(text, str) else tuple(text)):
            raise BertologyError("The text has no words.")
        return Sentence(words)
    if not isinstance(text, str) or not text.strip():
        raise BertologyError(f"The text must be a string that is not empty, not {text!r:.60}.")
    if head == "choice":
        if pair is None or isinstance(pair, str) or len(pair) < 2:
            raise BertologyError("This model picks among choices. Give two or more, as a list in place of the pair.")
        return MultipleChoice(text, tuple(pair))
    if pair is not None and not isinstance(pair, str):
        raise BertologyError(f"The pair must be one string, not {pair!r:.60}.")
    if head == "sequence":
        return Example(text, pair)
    if not pair or not pair.strip():
        raise BertologyError("This model answers a question from a passage. Give the passage as the pair.")
    return Question(text, pair)


def _words(wb: "Workbench", text: str) -> tuple[str, ...]:
    """The tokenizer's own words. They are then read as in training, with a space between each two."""
    alignment = wb.tokenizer.encode(text)
    spans = ((alignment.offsets[start][0], alignment.offsets[end - 1][1]) for start, end in alignment.text_word_spans)
    return tuple(word for start, end in spans if (word := text[start:end].strip()))


def _lines(wb: "Workbench", reading: Reading, data: Any) -> list[Any] | None:
    """The lines of .txt files that hold running text, not a table or columns of words. Else None."""
    head = reading.kind.head
    if head not in ("sequence", "token") or is_records(data):
        return None
    paths = gather(data, "test", None)
    if not all(_is_running_text(path, head) for path in paths):
        return None
    lines = [(compose(line).strip(), f"{path}:{number}") for path in paths for number, line in read_lines(path)]
    texts = [(check_text(line, source), source) for line, source in lines if line]
    if head == "sequence":
        return [Example(text, source=source) for text, source in texts]
    sentences = [Sentence(_words(wb, text), source=source) for text, source in texts]
    return read_records(reading.kind, sentences, Columns(), split="test", labelled=False)


def _is_running_text(path: Path, head: str) -> bool:
    if suffix(path) != ".txt":
        return False
    lines = first_lines(path)
    columns = r".*\t.*" if head == "sequence" else r".*\t.*|\S+|.* (O|[BIESLU]-\S+)"
    return 2 * sum(bool(re.fullmatch(columns, line.strip())) for line in lines) < len(lines)


def _note_always_answers(reading: Reading) -> None:
    if reading.kind.head == "span" and reading.no_answer is None:
        notify("Every question gets an answer. If this model was trained to decline, as on SQuAD 2.0, set no_answer.")
