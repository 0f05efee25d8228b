"""A regression head with several outputs gives raw values wherever it is read."""

import json
import shutil

import pytest

from bertology.model import BertologyError
from bertology.model.records import Example, Sentence
from bertology.workbench import Workbench, finetune
from support.models import load_oracle

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.errors.BertologyWarning")

OUTPUTS = ["no", "maybe", "yes"]


@pytest.fixture(scope="module")
def folder(tiny_folder, tmp_path_factory):
    folder = shutil.copytree(tiny_folder("bert", "sequence"), tmp_path_factory.mktemp("regression") / "model")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"problem_type": "regression"}))
    return folder


def test_predictions_and_explained_numbers_are_the_raw_outputs_of_transformers(folder):
    wb, (model, tokenizer) = Workbench.load(folder), load_oracle(folder, "sequence")
    values = model(**tokenizer("the cat", return_tensors="pt")).logits[0].tolist()
    table = wb.predict(["the cat"]).frame
    assert list(table) == ["id", "text", *(f"prediction_{name}" for name in OUTPUTS)]
    assert table.iloc[0, 2:].tolist() == pytest.approx(values, abs=1e-4)
    one = wb.predict_one("the cat")
    assert dict(one.frame.to_numpy()) == pytest.approx(dict(zip(OUTPUTS, values, strict=True)), abs=1e-4)
    assert one.describe().labels == tuple(OUTPUTS)

    effect = wb.intervene("the cat", target="yes", foil="no").frame
    assert effect["metric"].tolist() == ["predicted yes - predicted no"]
    assert effect["intact"][0] == pytest.approx(values[2] - values[0], abs=1e-4)
    sweep = wb.ablate_heads(data=[{"text": "the cat", "target": name} for name in OUTPUTS[:2]])
    assert (sweep.explained, sweep.output) == ("predicted target", pytest.approx(sum(values[:2]) / 2, abs=1e-4))


def test_the_outputs_are_never_taken_for_classes(folder):
    wb, examples = Workbench.load(folder), [Example("a", label="yes"), Example("b", label="no")]
    for ask in (wb.evaluate, wb.head_importance, wb.prune_heads):
        with pytest.raises(BertologyError, match=r"several numbers \(no, maybe, yes\)"):
            ask(examples)
    with pytest.raises(BertologyError, match="Name one with --target"):
        wb.attribute("the cat")
    with pytest.raises(BertologyError, match="one class for a text"):
        wb.amnesic("upos", train=[Sentence(("a", "cat"), {"upos": ("DET", "NOUN")})])


def test_classes_of_the_same_names_get_a_new_head_and_no_stale_problem_type(folder, tmp_path):
    examples = [Example(text, label=label) for text, label in zip("abc", OUTPUTS, strict=True)]
    run = finetune(folder, task="classes", train=examples, dev=examples, out=tmp_path / "out", epochs=1)
    assert "replaced by a new one" in " ".join(run.notices)
    assert load_oracle(run.folder, "sequence")[0].config.problem_type != "regression"
    assert Workbench.load(run.folder).predict_one("a").frame["probability"].sum() == pytest.approx(1)
