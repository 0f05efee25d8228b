"""The interval of a score shows how little a few examples say, however often they are repeated."""

from dataclasses import replace

import pytest
from scipy.stats import binomtest

from bertology.model.records import Answer, Example, Question, Sentence
from bertology.workbench import finetune

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.errors.BertologyWarning")

TEXTS = ("the cat sat", "a dog", "it is here")


def interval(result):
    return result.table().loc[0, ["low", "high"]].tolist()


def test_three_right_answers_give_wilsons_interval_even_in_twenty_spellings(tiny):
    wb = tiny("bert", "sequence")
    right = [Example(*row) for row in zip(TEXTS, [None] * 3, wb.predict(TEXTS).frame["prediction"], strict=True)]
    copies = [replace(one, text=one.text.title().replace(" ", " " * count)) for one in right for count in range(1, 21)]
    expected = list(binomtest(3, 3).proportion_ci(method="wilson"))
    assert interval(wb.evaluate(right)) == pytest.approx(expected)
    assert interval(result := wb.evaluate(copies)) == pytest.approx(expected)
    assert any(notice.startswith("57 of the 60 examples repeat") for notice in result.notices)


@pytest.mark.parametrize(
    ("head", "records"),
    [
        ("number", [Example(text, label=float(len(text))) for text in TEXTS]),
        (
            "token",
            [Sentence(words := tuple(text.split()), {"bio": ("B-X", "O", "I-X")[: len(words)]}) for text in TEXTS],
        ),
        ("span", [Question("who", text, (Answer(text.split()[0], 0),)) for text in TEXTS]),
    ],
)
def test_copies_leave_the_interval_of_any_task_as_it_was(tiny, head, records):
    low, high = interval(tiny("bert", head).evaluate(records))
    assert low < high
    assert interval(tiny("bert", head).evaluate(records * 20)) == pytest.approx([low, high])


def test_the_dev_scores_of_a_run_count_copies_once_too(tiny, tmp_path):
    rows = [Example(text, label=label) for text, label in zip(TEXTS, "aba", strict=True)]
    once, often = (
        finetune(tiny(), task="classes", train=rows, dev=rows * times, out=tmp_path / str(times), epochs=1)
        for times in (1, 20)
    )
    assert interval(often.evaluation) == pytest.approx(interval(once.evaluation))
