"""Dev data is compared with the training data by the pieces that the model reads."""

import pytest

from bertology.model.records import Example, Sentence
from bertology.workbench import Workbench, finetune, read_finetuning_log

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.errors.BertologyWarning")

TRAIN = [Example("the cat sat on the mat here", label="a"), Example("a dog", label="b"), Example("we ᚠ", label="b")]


def leakage(run):
    return [notice.partition(" also")[0] for notice in run.notices if "leakage" in notice]


@pytest.mark.parametrize(
    ("family", "text", "options", "leaks"),
    [
        ("bert", "A  DOG", {}, True),
        ("bert", "we ᚢ", {}, True),  # both end in an unknown word
        ("bert", "the cat sat on the mat there", {"max_length": 8}, True),
        ("bert", "the cat sat on the mat there", {}, False),
        ("roberta", "A DOG", {}, False),  # this model tells them apart
    ],
)
def test_a_dev_row_that_the_model_reads_as_a_training_row_is_leakage(tiny, tmp_path, family, text, options, leaks):
    dev = [Example("it is", label="a"), Example(text, label="b")]
    run = finetune(tiny(family), task="classes", train=TRAIN, dev=dev, out=tmp_path / "out", epochs=1, **options)
    assert leakage(run) == ["1 of the 2 dev examples"] * leaks


def test_tagged_sentences_leak_too(tiny, tmp_path):
    train, dev = ([Sentence(words, {"bio": ("O", "B-X")})] for words in (("the", "cat"), ("The", "Cat")))
    run = finetune(tiny(), task="ner", train=train, dev=dev, out=tmp_path / "out", epochs=1)
    assert leakage(run) == leakage(read_finetuning_log(run.folder)) == ["1 of the 1 dev examples"]


@pytest.mark.parametrize("seed", range(3))
def test_the_held_out_tenth_never_parts_copies(tiny, tmp_path, seed):
    forms = ("cat {} ᚠ", "CAT  {} ᚠ", "cat {} ᚢ")
    train = [Example(form.format(n), label="ab"[n % 2], id=str(n)) for n in range(30) for form in forms]
    run = finetune(tiny(), task="classes", train=train, out=tmp_path / "out", epochs=1, seed=seed)
    assert set(run.evaluation.predictions["id"].value_counts()) == {3}


def test_evaluate_knows_the_file_that_the_model_was_trained_on(tiny, tmp_path):
    for name in ("train", "test"):
        (tmp_path / f"{name}.csv").write_text(f"text,label\nthe {name},a\na {name},b\n")
    train, test = tmp_path / "train.csv", tmp_path / "test.csv"
    wb = Workbench.load(finetune(tiny(), task="classes", train=train, dev=test, out=tmp_path / "out", epochs=1).folder)
    assert leakage(wb.evaluate(train)) and not leakage(wb.evaluate(test))
