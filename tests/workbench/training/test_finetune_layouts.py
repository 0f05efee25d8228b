"""Fine-tuning, evaluation and prediction read the field's layouts alike, and remember the columns that were chosen."""

import pandas as pd
import pytest

from bertology.model import BertologyError
from bertology.workbench import Workbench, finetune

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.errors.BertologyWarning")

WORDS = ("cat", "dog", "mat", "key")


def written(path, make):
    pd.DataFrame([make(number, word) for number, word in enumerate(WORDS)]).to_json(path, orient="records", lines=True)
    return path


def boolq(number, word):
    return {"question": "is it here", "passage": f"the {word} sat", "idx": number, "label": number < 2}


def copa(number, word):
    return {
        "premise": f"A {word}.",
        "choice1": "It sat.",
        "choice2": "We sleep.",
        "question": "cause",
        "gold": number % 2,
    }


@pytest.mark.parametrize(
    ("task", "make", "columns", "column", "expected"),
    [
        ("classes", boolq, None, "pair", "the cat sat"),
        ("classes", boolq, {"text": "passage", "pair": "question"}, "pair", "is it here"),
        ("swag", copa, {"label": "gold"}, "text", "A cat. What was the cause of this?"),
        (
            "classes",
            lambda n, word: {"text": "a", "body": word, "moods": WORDS[:n]},
            {"text": "body", "label": "moods"},
            "text",
            "cat",
        ),
        ("ner", lambda _, word: {"w": [word, "sat"], "t": ["B-X", "O"]}, {"words": "w", "tags": "t"}, "word", "cat"),
    ],
)
def test_a_model_reads_a_file_as_it_did_in_training(tiny, tmp_path, task, make, columns, column, expected):
    path = written(tmp_path / "rows.jsonl", make)
    run = finetune(tiny(), task=task, train=path, dev=path, columns=columns, out=tmp_path / "out", epochs=1)
    wb = Workbench.load(run.folder)
    assert (scores := wb.evaluate(path)).predictions.equals(run.evaluation.predictions)
    assert list(scores.provenance["read"]) == list(run.provenance["read"])
    assert wb.predict(path).frame[column][0] == scores.predictions[column][0] == expected


def test_rows_that_are_marked_as_unlabelled_are_neither_learnt_nor_scored(tiny, tmp_path):
    path = written(tmp_path / "rows.jsonl", lambda number, word: {"text": word, "label": (0, 1, -1, 1)[number]})
    options = {"task": "classes", "train": path, "dev": path, "out": tmp_path / "out", "epochs": 1}
    wb = Workbench.load((run := finetune(tiny(), unlabelled=-1, **options)).folder)
    assert (wb.config.labels, run.train_examples, wb.evaluate(path, unlabelled=-1).examples) == (("0", "1"), 3, 3)
    with pytest.raises(BertologyError, match="unlabelled = -1, not None"):
        finetune(tiny(), resume=True, **options)
