"""What the readers hand to trainers and probes: plain frozen values.

`source` is "file:line", or the row of a table in memory. `extra` holds that row's cells in the columns that have no
role, and is no part of a record's identity.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from bertology.model.errors import check_choice

NO_LABEL = "_"

Extra = Mapping[str, object]


@dataclass(frozen=True, slots=True)
class Sentence:
    """Words with their labels, from a treebank or a file of BIO columns.

    `columns` holds one label a word under `lemma`, `upos`, `xpos`, `deprel`, `bio` or the name of a feature such as
    `Number`; a column in which no word of this sentence has a label is left out. `heads` counts as CoNLL-U does: 0 is
    the root and 1 the first word. `document` is empty where the file marks no documents.
    """

    words: tuple[str, ...]
    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    heads: tuple[int, ...] | None = None
    document: str = ""
    source: str = ""
    extra: Extra = field(default_factory=dict, compare=False, repr=False)
    # Each as written, and then its words: ("du", "de", "le")
    multiword_tokens: tuple[tuple[str, ...], ...] = field(default=(), compare=False, repr=False)

    @property
    def text(self) -> str:
        return " ".join(self.words)

    def labels(self, column: str) -> tuple[str, ...]:
        """One label a word, `NO_LABEL` where it has none. `check_column` catches a misspelt name."""
        return self.columns.get(column) or (NO_LABEL,) * len(self.words)


def column_names(sentences: Iterable[Sentence]) -> list[str]:
    """The columns and features that label at least one word."""
    return list(dict.fromkeys(name for sentence in sentences for name in sentence.columns))


def check_column(sentences: Iterable[Sentence], column: str) -> None:
    check_choice("column or feature", column, column_names(sentences))


def bio_spans(tags: Sequence[str]) -> list[tuple[int, int, str]]:
    """The entities as (first word, one past the last, type).

    As in the CoNLL evaluation script, an `I-` tag that continues nothing starts an entity. BIOES, BMES and BILOU
    work too.
    """
    spans: list[tuple[int, int, str]] = []
    unfinished = False
    for position, tag in enumerate(tags):
        prefix, _, kind = tag.partition("-")
        inside = prefix in ("B", "I", "M", "E", "S", "L", "U")
        if unfinished and prefix in ("I", "M", "E", "L") and spans[-1][2] == kind:
            spans[-1] = (spans[-1][0], position + 1, kind)
        elif inside:
            spans.append((position, position + 1, kind))
        unfinished = prefix in ("B", "I", "M")
    return spans


@dataclass(frozen=True, slots=True)
class Example:
    """A text or a pair. `label` is a class (str), any number of classes (tuple), a number (float), or None."""

    text: str
    pair: str | None = None
    label: str | float | tuple[str, ...] | None = None
    id: str = ""
    source: str = ""
    extra: Extra = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Answer:
    """`context[start:end]` is `text`."""

    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclass(frozen=True, slots=True)
class Question:
    """A question on a passage. `answers` is empty where the passage has none, and None in an unlabelled file."""

    question: str
    context: str
    answers: tuple[Answer, ...] | None = None
    article: str = ""
    id: str = ""
    source: str = ""
    extra: Extra = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class MultipleChoice:
    """Each choice is read as the pair (context, choice). `label` counts from 0, and is None in an unlabelled file."""

    context: str
    choices: tuple[str, ...]
    label: int | None = None
    id: str = ""
    source: str = ""
    extra: Extra = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Document:
    """Running text for pretraining. Each line is a sentence or a paragraph, and none is empty."""

    lines: tuple[str, ...]
    title: str = ""
    source: str = ""
