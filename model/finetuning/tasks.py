"""The tasks by name: which head each trains, which labels it has, and how it is scored."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bertology.model.config import BertConfig
from bertology.model.errors import BertologyError, check_choice, notify
from bertology.model.records import NO_LABEL, Sentence, check_column, column_names

# In these columns "_" says that nobody labelled the word. Under a feature it says that the word has no such feature.
_ALWAYS_FILLED = ("bio", "upos", "xpos", "deprel", "lemma")


@dataclass(frozen=True)
class Task:
    name: str
    head: str
    is_number: bool = False
    metrics: tuple[str, ...] = ()  # of a class or a number; the others' follow from the data
    labels: tuple[str, ...] = ()  # where the task fixes them
    column: str | None = None  # of a token task, where the task fixes it
    multi_label: bool = False  # a text has any number of classes

    @property
    def gives(self) -> str:
        names = {"sequence": "classes", "token": "tags", "span": "answers", "choice": "a choice"}
        return "a number" if self.is_number else "several classes a text" if self.multi_label else names[self.head]


def _glue(name: str, *metrics: str, labels: tuple[str, ...] = ("0", "1")) -> Task:
    """`labels` are in the order of the Hub's copy."""
    return Task(name, "sequence", not labels, metrics or ("accuracy",), labels)


TASKS = {
    task.name: task
    for task in (
        Task("classes", "sequence", metrics=("accuracy", "macro_f1", "matthews")),
        Task("multilabel", "sequence", multi_label=True),
        Task("number", "sequence", is_number=True, metrics=("pearson", "spearman", "rmse")),
        Task("tags", "token"),
        Task("ner", "token", column="bio"),
        Task("upos", "token", column="upos"),
        Task("squad", "span"),
        Task("swag", "choice"),
        _glue("cola", "matthews"),
        _glue("sst2"),
        _glue("mrpc", "f1", "accuracy"),
        _glue("stsb", "pearson", "spearman", labels=()),
        _glue("qqp", "f1", "accuracy"),
        _glue("mnli", labels=("entailment", "neutral", "contradiction")),
        _glue("qnli", labels=("entailment", "not_entailment")),
        _glue("rte", labels=("entailment", "not_entailment")),
        _glue("wnli"),
    )
}
GLUE_TASKS = tuple(TASKS)[list(TASKS).index("cola") :]


def find_task(name: str) -> Task:
    spelling = re.sub("[-_]", "", name.lower()) if isinstance(name, str) else name  # SST-2, STS-B
    check_choice("task", spelling if spelling in TASKS else name, TASKS)
    return TASKS[spelling]


def gives_numbers(config: BertConfig) -> bool:
    """Whether the head's outputs are raw values, one or several, and not the logits of classes."""
    return config.task == "sequence" and not config.multi_label and (config.regression or len(config.labels) == 1)


def task_of_head(config: BertConfig, model: str) -> Task:
    """The most general task that this model can answer."""
    if config.task is None:
        raise BertologyError(f"{model} has no fine-tuned head. Train one with `bertology finetune`.")
    own = (config.task, gives_numbers(config), config.task == "sequence" and config.multi_label)
    return next(task for task in TASKS.values() if (task.head, task.is_number, task.multi_label) == own)


def tag_column(task: Task, sentences: Sequence[Sentence], chosen: str | None) -> str:
    """The column asked for, or else entity tags where the data has them and parts of speech where not."""
    where = sentences[0].source.rpartition(":")[0] or "The data"
    if not (names := column_names(sentences)):
        raise BertologyError(f"{where} has no labels. A file without labels can be used with `predict` only.")
    column = task.column or chosen or next((name for name in ("bio", "tags") if name in names), "upos")
    if task.column and column not in names:
        needed = "entity tags such as B-PER" if column == "bio" else f"{column} column"
        raise BertologyError(f"{where} has no {needed}, which the task {task.name} needs. It has: {', '.join(names)}.")
    check_column(sentences, column)
    if unlabelled := [s for s in sentences for tag in s.labels(column) if not is_labelled(tag, column)]:
        if column == "bio":
            raise BertologyError(f"{unlabelled[0].source}: this sentence has no tags.")
        notify(f"Words left out for having no {column}: {len(unlabelled):,}, the first at {unlabelled[0].source}.")
    return column


def is_labelled(tag: str, column: str) -> bool:
    return tag != NO_LABEL or column not in _ALWAYS_FILLED
