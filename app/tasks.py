"""The probing tasks that the app offers, with the data that suits each."""

from collections.abc import Iterable
from typing import NamedTuple

from bertology.app import controls

# Task: its label, the demo's files for it to fit on, and the catalogue's layout.
_TREEBANK = ("train.conllu", "conllu")
_TASKS = {
    "upos": ("Part of speech", *_TREEBANK),
    "xpos": ("Fine part of speech", *_TREEBANK),
    "deprel": ("Dependency relation", *_TREEBANK),
    "Number": ("Number", *_TREEBANK),
    "depth": ("Depth in the tree", *_TREEBANK),
    "distance": ("Tree distance", *_TREEBANK),
    "arc-label": ("Label of an arc", *_TREEBANK),
    "bio": ("Entity tags", "entities-train.bio", "bio"),
    "entity": ("Type of an entity", "entities-train.bio", "bio"),
    "coreference": ("Coreference", "coreference-train.tsv", "gap"),
    "senses": ("Word senses", "senses-train.data.txt", "wic"),
    "sentence-class": ("Class of a text", "classes-train.tsv", "glue"),
    "sentence-number": ("Number for a text", "numbers-train.tsv", ""),
}
ERASABLE = ("upos", "xpos", "deprel", "Number", "depth", "bio")


class ChosenTask(NamedTuple):
    name: str
    file: str
    layout: str


def pick_task(name: str, tasks: Iterable[str] = _TASKS, default: str | None = None) -> ChosenTask:
    labels, hint = {task: _TASKS[task][0] for task in tasks}, "Or type any CoNLL-U feature, such as Tense."
    task = controls.select_or_type("Task", name, labels, default, help=hint, width=220)
    return ChosenTask(task, *_TASKS.get(task, _TASKS["upos"])[1:])
