"""A sentence a line, with its words' labels on the same line of another file, as NeuroX takes them."""

from pathlib import Path

from bertology.model.errors import BertologyError
from bertology.model.records import Sentence
from bertology.workbench.data.accounts import Found
from bertology.workbench.data.bio import with_entities
from bertology.workbench.data.text import check_text, compose, read_lines


def _lines(path: Path) -> list[tuple[str, tuple[str, ...]]]:
    lines = ((f"{path}:{number}", compose(line)) for number, line in read_lines(path))
    return [(source, tuple(check_text(line, source).split())) for source, line in lines if line.strip()]


def labelled_lines(path: Path, labels: Path) -> Found[Sentence]:
    texts, tags = _lines(path), _lines(labels)
    sentences = []
    for (source, words), (other, own) in zip(texts, tags, strict=False):
        if len(words) != len(own):
            raise BertologyError(f"{source} has {len(words)} words, and {other} has {len(own)} labels.")
        sentences.append(Sentence(words, {"tags": own}, source=source))
    if len(texts) != len(tags) or not texts:
        raise BertologyError(f"{path} has {len(texts)} sentences, and {labels} has labels for {len(tags)}.")
    return Found("a sentence a line", with_entities(sentences, "tags"), {"tags": labels.name})
