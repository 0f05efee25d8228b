"""Texts with any number of classes, against transformers and scikit-learn."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import metrics as oracle
from sklearn.preprocessing import MultiLabelBinarizer

from bertology.model import BertologyError
from bertology.model.checkpoints import Checkpoint
from bertology.model.finetuning import items
from bertology.model.finetuning.encoding import Encoder
from bertology.model.records import Example
from bertology.workbench import Workbench, finetune, load_result
from support.models import load_oracle

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.errors.BertologyWarning")

ANIMALS = ("cat", "dog", "key")
ROWS = [
    {"text": " ".join([opening, *present]), "labels": present, "opening": opening}
    for opening in ("the", "a", "we saw")
    for present in (
        [name for name, there in zip(ANIMALS, three, strict=True) if there] for three in product((0, 1), repeat=3)
    )
]
QUICK = {"learning_rate": 5e-3, "epochs": 30, "batch_size": 12, "dropout": 0.0}


@pytest.fixture(scope="module")
def run(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("multi-label")
    (data := folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    return finetune(tiny(), task="classes", train=data, dev=data, out=folder / "model", **QUICK)


@pytest.fixture(scope="module")
def trained(run):
    return Workbench.load(run.folder)


@pytest.fixture(scope="module")
def noisy():
    """Rows whose labels are wrong a third of the time, and so give scores between 0 and 1."""
    flips = np.random.default_rng(0).random((len(ROWS), 3)) < 0.3
    return [
        row | {"labels": [name for name, flip in zip(ANIMALS, three, strict=True) if (name in row["labels"]) != flip]}
        for row, three in zip(ROWS, flips, strict=True)
    ]


def test_lists_of_labels_train_a_head_that_transformers_reads_alike(run, trained):
    assert run.metrics == {"micro_f1": 1, "macro_f1": 1, "exact_match": 1, "majority_baseline": 1 / 8}
    model, tokenizer = load_oracle(run.folder, "sequence")
    assert (model.config.problem_type, tuple(model.config.id2label.values())) == ("multi_label_classification", ANIMALS)
    applies = torch.tensor([[float(name in row["labels"]) for name in ANIMALS] for row in ROWS[::-1]])
    output = model(**tokenizer([row["text"] for row in ROWS], padding=True, return_tensors="pt"), labels=applies)
    table = trained.predict(ROWS).frame
    assert table["prediction"].tolist() == [tuple(row["labels"]) for row in ROWS]
    assert table.filter(like="probability_").to_numpy() == pytest.approx(output.logits.sigmoid().detach(), abs=1e-4)

    examples = [Example(row["text"], label=tuple(other["labels"])) for row, other in zip(ROWS, ROWS[::-1], strict=True)]
    loss = items.Objective(trained.checkpoint)(items.example_items(Encoder(trained.checkpoint), examples, ANIMALS))
    assert loss.item() / len(ROWS) == pytest.approx(output.loss.item(), 1e-4)


def test_the_scores_are_those_of_scikit_learn_overall_and_by_group(trained, noisy):
    def expected(places):
        gold, predicted = (
            MultiLabelBinarizer(classes=ANIMALS).fit_transform([rows[at]["labels"] for at in places])
            for rows in (noisy, ROWS)
        )
        scores = {f"{average}_f1": oracle.f1_score(gold, predicted, average=average) for average in ("micro", "macro")}
        return scores | {"exact_match": oracle.accuracy_score(gold, predicted)}, oracle.f1_score(
            gold, predicted, average=None
        )

    result, (overall, each) = trained.evaluate(noisy, task="classes", by="opening"), expected(range(24))
    assert len(set(overall.values())) == 3
    assert {name: result.metrics[name] for name in overall} == pytest.approx(overall)
    assert result.by_label["f1"].tolist() == pytest.approx(each)
    for number, row in result.frame.iterrows():
        assert dict(row[list(overall)]) == pytest.approx(expected(range(8 * number, 8 * number + 8))[0])
    assert len(result.table("label")) == len({tuple(row["labels"]) for row in noisy})


def test_lists_written_into_a_csv_file_are_the_same_task(trained, noisy, tmp_path):
    pd.DataFrame(noisy).to_csv(tmp_path / "rows.csv", index=False)
    assert trained.evaluate(tmp_path / "rows.csv").metrics == trained.evaluate(noisy).metrics
    saved = trained.predict([row["text"] for row in ROWS]).save(tmp_path / "predicted.csv")
    assert trained.evaluate(saved, label_column="prediction").metrics["exact_match"] == 1


def test_results_are_stored_whole_drawn_and_printed(run, trained, noisy, tmp_path, cli):
    result = trained.evaluate(noisy)
    assert load_result(result.save(tmp_path / "scores.json")).predictions.equals(result.predictions)
    assert result.describe("labels").labels == ANIMALS
    with pytest.raises(BertologyError, match="one class a text"):
        result.describe("confusion")
    predicted = trained.predict(ROWS)
    assert load_result(predicted.save(tmp_path / "predicted.parquet")).frame.equals(predicted.frame)
    bars = predicted.describe()
    assert dict(zip(bars.labels, bars.values[0], strict=True)) == {"cat": 12, "dog": 12, "key": 12, "(none)": 3}
    printed = cli("predict", run.folder, f"{run.folder}/../rows.jsonl", "--format", "json").out
    assert [row["prediction"] for row in json.loads(printed)] == [row["labels"] for row in ROWS]


def test_head_importance_is_the_gradient_of_the_binary_loss(run, trained, noisy):
    model, tokenizer = load_oracle(run.folder, "sequence")
    heads, expected = trained.config.heads, []
    gates = torch.ones(trained.config.layers, heads, requires_grad=True)
    for gate, layer in enumerate(model.bert.encoder.layer):
        layer.attention.output.dense.register_forward_pre_hook(
            lambda _, inputs, at=gate: inputs[0] * gates[at].repeat_interleave(trained.config.head_size)
        )
    for row in noisy:
        applies = torch.tensor([[float(name in row["labels"]) for name in ANIMALS]])
        loss = model(**tokenizer(row["text"], return_tensors="pt"), labels=applies).loss
        expected.append(torch.autograd.grad(loss, gates)[0].abs())
    assert trained.head_importance(noisy).importance == pytest.approx(torch.stack(expected).mean(0), abs=1e-4)


@pytest.mark.parametrize("label_map", [None, {"cat": "dog"}])
def test_pruning_no_head_gives_the_exact_match_of_evaluate(trained, noisy, label_map):
    rows = [row | {"labels": [(label_map or {}).get(name, name) for name in row["labels"]]} for row in noisy]
    curve = trained.prune_heads(rows, test=rows, counts=[0], draws=1, label_map=label_map)
    assert curve.metric == "exact_match"
    assert 0 < curve.least_first[0] == trained.evaluate(rows, label_map=label_map).metrics["exact_match"] < 1


def test_a_label_is_explained_by_its_own_logit(trained):
    logit = trained.run("the cat dog").logits[1].item()
    effect = trained.intervene("the cat dog", target="dog")
    assert (effect.intact, effect.probabilities[0, 0]) == pytest.approx((logit, 1 / (1 + np.exp(-logit))), abs=1e-4)
    assert trained.ablate_heads(data=[{"text": "the cat dog", "target": "dog"}]).output == pytest.approx(
        logit, abs=1e-4
    )
    assert trained.ablate_heads(data=ROWS).count == len(ROWS)
    assert trained.attribute("the cat dog", target="DOG", method="saliency").explained == "logit(dog)"


def renamed(wb, labels):
    model = type(wb.model)(replace(wb.config, labels=labels), weights=wb.model.state_dict())
    return Workbench(Checkpoint(model.eval(), wb.tokenizer))


def test_other_peoples_labels_go_through_the_one_matcher(trained, noisy):
    metrics = trained.evaluate(noisy).metrics
    assert renamed(trained, ("CAT", "DOG", "KEY")).evaluate(noisy).metrics == metrics
    numbered = [row | {"labels": [ANIMALS.index(name) for name in row["labels"]]} for row in noisy]
    assert trained.evaluate(numbered).metrics == metrics
    nameless = renamed(trained, ("LABEL_0", "LABEL_1", "LABEL_2"))
    assert (
        nameless.evaluate(noisy, label_map=dict(zip(nameless.config.labels, ANIMALS, strict=True))).metrics == metrics
    )
    with pytest.raises(BertologyError, match="the model has no label"):
        nameless.evaluate(noisy)


def test_one_class_a_text_and_several_are_not_confused(tiny, trained):
    with pytest.raises(BertologyError, match="has 2 labels, and this model or task takes one class a text"):
        tiny("bert", "sequence").evaluate([Example("a", label=("yes",)), Example("b", label=("yes", "no"))])
    result = trained.evaluate([Example("the cat", label="cat"), Example("the cat dog", label="dog")])
    assert result.metrics["micro_f1"] == pytest.approx(4 / 5)
    assert "one label a text" in result.notices[0]


def test_only_a_head_of_the_same_kind_goes_on_training(trained, tmp_path):
    def again(name, rows):
        run = finetune(trained, task="classes", train=rows, dev=rows, out=tmp_path / name, epochs=1, learning_rate=1e-9)
        return run, json.loads((tmp_path / name / "config.json").read_text()).get("problem_type")

    run, problem = again("several", ROWS)
    assert (run.metrics["exact_match"], problem) == (1, "multi_label_classification")
    run, problem = again("one", [Example(f"the {name}", label=name) for name in ANIMALS])
    assert "replaced by a new one" in " ".join(run.notices)
    assert problem in (None, "single_label_classification")


def test_a_single_label_is_learnt_and_given_as_a_probability(tiny, tmp_path):
    rows = [row | {"labels": ["cat"] * ("cat" in row["labels"])} for row in ROWS]
    run = finetune(tiny(), task="classes", train=rows, dev=rows, out=tmp_path / "out", **QUICK | {"epochs": 15})
    assert run.metrics["exact_match"] == 1
    wb, (model, tokenizer) = Workbench.load(run.folder), load_oracle(run.folder, "sequence")
    share = model(**tokenizer("a cat", return_tensors="pt")).logits.sigmoid().item()
    assert wb.predict_one("a cat").frame.to_numpy().tolist() == [["cat", pytest.approx(share, abs=1e-4)]]
    assert wb.intervene("a cat").probabilities[0, 0] == pytest.approx(share, abs=1e-4)
    for absent, present in (("0", "1"), ("0.0", "1.0"), ("false", "true"), ("none", "Cat")):
        flags = [Example(row["text"], label=present if row["labels"] else absent) for row in rows]
        assert wb.evaluate(flags).metrics["micro_f1"] == 1
    flipped = [Example(row["text"], label="0" if row["labels"] else "1") for row in rows]
    assert wb.evaluate(flipped, label_map={"cat": "0"}).metrics["micro_f1"] == 1
