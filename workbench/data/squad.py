"""Questions with answer spans, in the layout of SQuAD 1.1 and 2.0 (Rajpurkar et al. 2016, 2018)."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bertology.model.errors import BertologyError
from bertology.model.records import Answer, Question
from bertology.workbench.data.labels import whole_number
from bertology.workbench.data.sources import Sources, gather
from bertology.workbench.data.structured import JsonObject, is_json_lines, read_json, read_json_lines
from bertology.workbench.data.tables import key
from bertology.workbench.data.text import check_text, compose, locate


def _get(item: JsonObject, name: str) -> Any:
    if name in item:
        return item[name]
    return next((value for other, value in item.items() if key(other) == key(name)), None)


def _objects(item: JsonObject, name: str, path: Path) -> list[JsonObject]:
    found = _get(item, name)
    if not isinstance(found, list) or not all(isinstance(inner, JsonObject) for inner in found):
        raise BertologyError(f"{path}:{item.line}: SQuAD's layout has a list of objects under {name!r} here.")
    return found


def _text(value: object, name: str, source: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise BertologyError(f"{source}: {name!r} is missing, empty or not text.")
    return check_text(value, source)


def _answer(context: str, text: object, start: object, source: str) -> Answer:
    text = _text(text, "text", source)
    if (offset := whole_number(str(start).strip())) is None:
        raise BertologyError(f"{source}: 'answer_start' must be a whole number, not {start!r}.")
    return Answer(compose(text), locate(context, text, offset, source))


def _question(item: JsonObject, context: str, article: str, path: Path, number: int) -> Question:
    given = _get(item, "id")
    identifier = f"{path.name}#{number}" if given in (None, "") else str(given).strip()
    about = f" (question {identifier})"  # the published files are one long line
    source = f"{path}:{item.line}"
    stored = _get(item, "answers")
    spans: list[tuple[object, object, int]] = []
    if isinstance(stored, JsonObject):  # the Hub's layout: two parallel lists
        texts, starts = _get(stored, "text"), _get(stored, "answer_start")
        if not (isinstance(texts, list) and isinstance(starts, list) and len(texts) == len(starts)):
            raise BertologyError(f"{source}{about}: 'text' and 'answer_start' must be lists of one length.")
        spans = [(text, start, stored.line) for text, start in zip(texts, starts, strict=True)]
    elif stored is not None:
        spans = [
            (_get(span, "text"), _get(span, "answer_start"), span.line) for span in _objects(item, "answers", path)
        ]
    answers = tuple(_answer(context, text, start, f"{path}:{line}{about}") for text, start, line in spans)
    impossible = str(_get(item, "is_impossible")).lower()
    if (impossible == "true" and answers) or (impossible == "false" and stored is not None and not answers):
        raise BertologyError(f"{source}{about}: 'is_impossible' is {impossible}, but it has {len(answers)} answers.")
    question = compose(_text(_get(item, "question"), "question", source + about)).strip()
    labelled = stored is not None or impossible == "true"
    return Question(question, compose(context), answers if labelled else None, article, identifier, source)


def _items(path: Path) -> Iterator[tuple[JsonObject, str, str]]:
    """Each question's object, with its passage and the title of its article."""
    content = list(read_json_lines(path)) if is_json_lines(path) else read_json(path)
    top = JsonObject(data=content) if isinstance(content, list) else content
    if not isinstance(top, JsonObject):
        raise BertologyError(f"{path}:1: SQuAD's layout is an object with the articles under 'data'.")
    entries = [top] if _get(top, "context") else _objects(top, "data", path)
    if len(entries) == 1 and _get(entries[0], "data"):  # a one-line file that is not named .json
        entries = _objects(entries[0], "data", path)
    for number, entry in enumerate(entries, 1):
        title = compose(str(_get(entry, "title") or "")).strip()
        if _get(entry, "question") is not None:
            yield entry, _text(_get(entry, "context"), "context", f"{path}:{entry.line}"), title
            continue
        for paragraph in _objects(entry, "paragraphs", path):
            context = _text(_get(paragraph, "context"), "context", f"{path}:{paragraph.line}")
            yield from ((item, context, title or f"{path.name}#{number}") for item in _objects(paragraph, "qas", path))


def read_squad(sources: Sources, *, split: str | None = None) -> list[Question]:
    """Questions in SQuAD's nested layout, or one object each as on the Hub. Every answer's offset is checked."""
    questions = []
    for path in gather(sources, split, (".json", ".jsonl")):
        found = [_question(*item, path, number) for number, item in enumerate(_items(path), 1)]
        if not found:
            raise BertologyError(f"{path} holds no questions.")
        first: dict[str, Question] = {}
        labelled = any(question.answers is not None for question in found)
        for question in found:
            if (other := first.setdefault(question.id, question)) is not question:
                raise BertologyError(f"{question.source}: the id {question.id!r} was used before, at {other.source}.")
            if question.answers is None and labelled:
                raise BertologyError(f"{question.source} (question {question.id}): 'answers' is missing.")
        questions += found
    return questions
