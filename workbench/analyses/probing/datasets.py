"""Which data each probing task reads, and how it is split."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from bertology.model.errors import BertologyError, notify
from bertology.model.finetuning.tasks import TASKS
from bertology.model.text.tokenizer import Tokenizer
from bertology.probes.copies import as_read
from bertology.probes.engine.datasets import SPAN_TASKS, TEXT_TASKS, TREE_TASKS, Dataset, check_labels
from bertology.probes.splits import hold_out
from bertology.workbench.core.task_data import read_records
from bertology.workbench.data.catalogue import data_sets
from bertology.workbench.data.data import Data
from bertology.workbench.data.examples import EXAMPLE_ROLES, is_senteval, read_senteval
from bertology.workbench.data.sentences import SENTENCES, read_tagged
from bertology.workbench.data.span_pairs import COREFERENCES, SENSE_PAIRS, read_gap, sense_pairs

_TEST_SHARE = 0.2

PROBE_ROLES = (*SENTENCES.roles, *EXAMPLE_ROLES, *COREFERENCES.roles, *SENSE_PAIRS.roles)


def check_roles(task: str, roles: Collection[str]) -> None:
    if task not in (*TEXT_TASKS, "coreference", "senses") and {*roles} & {"text", "pair", "label"}:
        raise BertologyError(
            f"Columns are chosen as text, pair or label for tasks on whole texts, not for {task}. "
            f"A table of words has the roles {', '.join(SENTENCES.roles)}."
        )


def read_dataset(
    task: str, train: Data, test: Data | None, labelled_only: bool, seed: int, tokenizer: Tokenizer | None = None
) -> tuple[Dataset, Data | None]:
    """The records of both sides, and the test data, which a data set's name may bring along."""
    check_roles(task, train.columns)
    name = os.fspath(train.sources[0]) if len(train.sources) == 1 else ""
    named = None if Path(name).exists() else data_sets().get(name)
    if test is None and named and {"train", "test"} <= set(named.parts):
        notify(f"The probe is fitted on {name}:train and scored on {name}:test.")
        test = replace(train, split="test")

    if task == "sentence-class" and name and is_senteval(name):
        if test is not None or train.columns:
            raise BertologyError("A SentEval file has its own test part and fixed columns, so it takes neither option.")
        parts = read_senteval(name)
        fitted, scored = parts["train"] + parts["dev"], parts["test"]
        if not (fitted and scored):
            raise BertologyError("A SentEval file needs lines that start with tr, and lines that start with te.")
        given = [fitted, scored]
        notify(f"The probe is fitted on the file's {len(fitted)} tr and va lines, and scored on its te lines.")
    elif test is None:
        given = [records := read_task(task, train)]
        keys = as_read(records, tokenizer) if tokenizer else None
        fitted, scored = hold_out(records, share=_TEST_SHARE, seed=seed, keys=keys)
        notify(f"No test data was given, so {len(scored)} of {len(records)} sentences or rows were held out for it.")
    else:
        given = [fitted := read_task(task, train), scored := read_task(task, test)]
    for side, records in (("training", fitted), ("test", scored)):
        check_labels(task, records, side, labelled_only)
    return Dataset(task, fitted, scored, labelled_only, given), test


def brought_along(tested: Data | None, given: object) -> dict[str, Any]:
    """For provenance: the test data that `read_dataset` took, where it is not what was given."""
    return {} if tested is given or tested is None else {"test": tested.description, "test_hash": tested.hash}


def read_task(task: str, data: Data) -> list[Any]:
    if task in TEXT_TASKS:
        general = "classes" if task == "sentence-class" else "number"
        records = read_records(TASKS.get(task, TASKS[general]), data, labelled=task not in TASKS)
        if several := [record for record in records if isinstance(record.label, tuple)]:
            if any(len(record.label) != 1 for record in several):
                raise BertologyError(
                    f"{several[0].source or 'The data'}: the texts have lists of labels, and a probe takes one label a "
                    "text. Give it a column that says for one of them whether it holds."
                )
            return [replace(one, label=one.label[0]) if isinstance(one.label, tuple) else one for one in records]
        return records
    if task in ("coreference", "senses"):
        return read_gap(data) if task == "coreference" else sense_pairs(data, labelled=True)
    try:
        return read_tagged(data)
    except BertologyError as error:
        if task in ("upos", "xpos", "deprel", "lemma", "bio", "tags", *SPAN_TASKS, *TREE_TASKS) or task[:1].isupper():
            raise
        raise BertologyError(
            f"{error} The task {task!r} was taken for a column of a treebank; the tasks for a table are "
            "sentence-class and sentence-number."
        ) from error
