"""How an analysis will read its data, so that a page can show that before anything runs."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

from bertology.app.subject import Subject
from bertology.model.finetuning.tasks import find_task
from bertology.probes.engine.datasets import TEXT_TASKS
from bertology.workbench.analyses.probing.datasets import read_task
from bertology.workbench.core.declaration import Declaration
from bertology.workbench.core.targets.prompts import Templates, read_prompt_table, read_prompts
from bertology.workbench.core.task_data import read_for, read_records
from bertology.workbench.data import Data, text_records
from bertology.workbench.data.showing import READERS
from bertology.workbench.data.texts import TEXTS_OR_WORDS

_OF_HEADS = {"sequence": "examples", "token": "words", "span": "questions", "choice": "choices"}


class Reader(NamedTuple):
    name: str  # tells it from all that read in another way
    roles: Collection[str]  # those that get a picker
    read: Callable[[Data], Iterable[Any]]


TEXT_READER = Reader("texts or words", ["text", "words", "tags"], partial(text_records, kind=TEXTS_OR_WORDS))


def named_reader(name: str) -> Reader:
    return Reader(name, READERS[name].kind.roles, READERS[name].read)


def reader_for(declared: Declaration, options: Mapping[str, Any], subject: Subject) -> Reader:
    roles, task = {*declared.roles}, options.get("task")
    if declared.name in ("probe", "rank_neurons"):
        kind = "examples" if task in TEXT_TASKS else task if task in ("coreference", "senses") else "words"
        return Reader(f"probe {task}", READERS[kind].kind.roles, partial(read_task, str(task)))
    if declared.name == "finetune":
        found = find_task(str(task))
        return Reader(f"task {task}", _roles_of(found.head), partial(read_records, found, labelled=True))

    wb, of_model = subject.wb, f"{declared.name} {subject.load.expression()}"
    if "label" in roles and wb.config.task and "template" not in declared.parameters:
        read = partial(read_for, wb, task=task, labelled=declared.name != "predict", lenient="target" in roles)
        return Reader(f"{of_model} {task}", _roles_of(wb.config.task), lambda data: read(data)[1])
    if "target" in roles:
        templates = Templates.of(options.get("template"), options.get("corrupted_template"))
        asked = ["text", "pair", "target", "foil", *["corrupted"] * ("corrupted_template" in declared.parameters)]
        if declared.name == "cloze":
            return Reader(f"cloze {templates}", asked, partial(read_prompt_table, templates=templates, answered=True))
        asked += [] if wb.config.task else ["good", "bad"]
        return Reader(f"{of_model} {templates}", asked, partial(read_prompts, wb, templates=templates))
    if same := [name for name, reader in READERS.items() if roles == {*reader.kind.roles}]:
        return named_reader(same[0])
    return TEXT_READER if "words" in roles else named_reader("texts")


def _roles_of(head: str) -> list[str]:
    return [role for role in READERS[_OF_HEADS[head]].kind.roles if role != "id"]
