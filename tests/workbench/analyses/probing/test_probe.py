"""Whole runs on a tiny random model. Each method must find an answer that was planted, and nothing where none was."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from bertology.model.checkpoints import save_checkpoint
from bertology.model.errors import BertologyError
from bertology.model.snapshots import snapshot_folder
from bertology.workbench import Workbench
from bertology.workbench.analyses.interventions import ablate
from bertology.workbench.analyses.probing import probe
from bertology.workbench.data import read_conllu
from support.probing import PLANT_COIN, PLANT_TREE


def table(report):
    return report.summary.set_index("layer")


def test_the_scores_are_those_of_scikit_learn_on_the_embedded_words(tiny, treebank):
    wb, sides = tiny("roberta"), [read_conllu(path) for path in treebank.values()]
    train, test = (torch.cat(wb.embed([each.words for each in side], "last"), 1)[3].numpy() for side in sides)
    fitted, gold = ([tag for each in side for tag in each.labels("upos")] for side in sides)
    predicted = make_pipeline(StandardScaler(), LogisticRegression(C=0.02)).fit(train, fitted).predict(test)
    scores = table(probe(wb, "upos", layers=[3], pooling="last", C=0.02, controls="none", **treebank)).loc[3]
    assert 0.4 < scores["accuracy"] < 0.95
    assert scores["accuracy"] == pytest.approx(np.mean(predicted == gold), abs=0.006)
    assert scores["macro_f1"] == pytest.approx(f1_score(gold, predicted, average="macro"), abs=0.01)
    assert scores["majority_accuracy"] == pytest.approx(gold.count("NOUN") / len(gold))
    assert scores["most_frequent_accuracy"] == 1


def test_a_planted_label_is_found_in_its_layer_and_the_controls_stay_at_chance(tiny, treebank):
    hooks = {"layer.2.out": PLANT_COIN}
    scores = table(probe(tiny(), "Coin", layers="1-2", hooks=hooks, description_length=True, **treebank))
    assert scores.loc[2, "accuracy"] == 1
    assert scores.loc[2, "compression"] > 10
    assert scores.loc[1, "compression"] < 1.02
    assert scores.loc[1, "accuracy"] < 0.4
    assert (scores[["random_accuracy", "majority_accuracy", "most_frequent_accuracy"]] < 0.4).all(axis=None)
    assert (scores[["random_compression", "majority_compression"]] < 1.02).all(axis=None)


def test_a_label_that_can_be_memorised_by_word_has_no_selectivity(tiny, treebank):
    scores = table(probe(tiny(), "upos", sites="embed.token", **treebank)).loc[0]
    assert (scores["accuracy"], scores["control_accuracy"], scores["selectivity"]) == (1, 1, 0)
    assert scores["random_accuracy"] == 1


def test_the_map_of_heads_finds_the_head_that_holds_the_label(tiny, treebank):
    hooks = {"layer.2.head.3.z": PLANT_COIN}
    report = probe(tiny(), "Coin", sites="layer.*.head.*.z", layers="1-2", controls="none", hooks=hooks, **treebank)
    figure = report.describe()
    assert (figure.rows, figure.columns) == (("1", "2"), ("1", "2", "3", "4"))
    assert np.argwhere(figure.values > 0.42).tolist() == [[1, 2]]
    assert report.choose()["site"] == "layer.2.head.3.z"


def test_an_intervention_is_not_served_the_cached_activations_of_the_intact_model(tiny, treebank):
    def weights(hooks, cache=True):
        report = probe(tiny(), "upos", layers=[1], C=0.1, controls="none", hooks=hooks, cache=cache, **treebank)
        return report.choose()["weights"]

    intact, removed = weights(None), weights(ablate("1-2"), cache=False)
    assert not np.allclose(removed, intact, atol=0.05)
    assert np.array_equal(weights(ablate("1-2")), removed)
    assert not np.allclose(weights(ablate("1-3")), removed, atol=0.05)
    np.testing.assert_allclose(weights({"layer.1.head.2.z": lambda value, _: value * 0}), removed, atol=1e-3)
    assert np.array_equal(weights(None), intact)


def test_the_mix_and_the_expected_layer_point_at_the_planted_layer(tiny, treebank):
    options = {"probe": "mix", "seeds": 1, "layers": "0-2", "controls": "none", **treebank}
    report = probe(tiny(), "Coin", hooks={"layer.2.out": PLANT_COIN}, **options)
    scores = report.summary.set_index("site")
    assert scores.loc["mix", "expected_layer"] == pytest.approx(2, abs=0.1)
    assert scores.loc["mix", "centre_of_gravity"] > 1.6
    assert scores.loc["layer.1.out", "cumulative_accuracy"] < 0.4 < 0.95 < scores.loc["mix", "accuracy"]
    assert report.describe().panels[0].series[0].y.sum() == pytest.approx(1)
    null = probe(tiny(), "Coin", **options)
    assert "expected_layer" not in null.summary
    assert any("no expected layer" in notice for notice in null.notices)


def test_ridge_reads_a_planted_depth(tiny, treebank):
    scores = table(probe(tiny(), "depth", layers="1-2", hooks={"layer.2.out": PLANT_TREE}, **treebank))
    assert scores.loc[2, "r2"] > 0.999
    assert scores.loc[2, "rmse"] < 0.01
    assert scores.loc[1, "r2"] < 0.5
    assert scores.loc[2, "mean_r2"] <= 0


def test_a_structural_probe_decodes_the_planted_tree_beside_the_gold_one(tiny, treebank):
    hooks = {"layer.2.out": PLANT_TREE}
    report = probe(tiny(), "distance", probe="structural", layers=[2], seeds=1, hooks=hooks, **treebank)
    scores = table(report).loc[2]
    assert scores["uuas"] > 0.98 > 0.6 > max(scores["neighbour_uuas"], scores["random_uuas"])
    gold = report.sentence(4)
    assert gold.heads == read_conllu(treebank["test"])[4].heads
    reading = report.apply(tiny(), gold, hooks=hooks)
    assert reading.edges == reading.gold_edges
    assert len(reading.describe().below) == len(gold.words) - 1
    assert report.apply(tiny(), gold.text, hooks=hooks).gold_edges is None


def test_any_estimator_gets_several_seeds_where_it_is_random(tiny, treebank):
    def run(estimator):
        report = probe(tiny(), "upos", probe=estimator, layers=[1], controls="control-task", seed=4, **treebank)
        return report.frame.query("metric == 'accuracy'")

    rows = run(make_pipeline(StandardScaler(), DecisionTreeClassifier(max_features=1)))
    assert (list(rows["seed"]), rows["value"].nunique()) == ([4, 5, 6], 3)
    assert list(run(DecisionTreeClassifier(random_state=0))["probe"]) == ["DecisionTreeClassifier"]


def test_a_layer_does_not_depend_on_the_others_nor_its_probe_on_the_test_data(tiny, treebank):
    both, alone = (probe(tiny(), "upos", layers=layers, **treebank) for layers in ("1-2", "2"))
    pd.testing.assert_frame_equal(both.frame.query("layer == 2").reset_index(drop=True), alone.frame)
    other = probe(tiny(), "upos", layers="2", train=treebank["train"], test=treebank["train"], controls="none")
    assert np.array_equal(other.choose()["weights"], alone.choose()["weights"])
    assert any("100 of the 100 test texts also occur in the training data" in notice for notice in other.notices)
    assert not alone.notices


def test_one_file_is_split_by_sentence(tiny, treebank):
    report = probe(tiny(), "Initial", train=treebank["train"], layers=[0], controls="none", labelled_only=True)
    assert len(report.texts) == 20
    assert report.classes == ("c", "d", "k", "m")
    assert [notice[:22] for notice in report.notices] == ["No test data was given", "Words with no Initial "]


def test_new_words_and_new_labels_are_scored_and_reported(tiny, treebank, tmp_path):
    changed = tmp_path / "changed.conllu"
    changed.write_text(treebank["test"].read_text().replace("near\t_\tADP", "who\t_\tPRON"))
    report = probe(tiny(), "upos", train=treebank["train"], test=changed, layers=[0], controls="none")
    assert table(report).loc[0, "unseen_accuracy"] == 0
    assert "(PRON), and count as errors" in report.notices[0]
    assert report.class_scores().set_index("label").loc["PRON", "recall"] == 0


def test_a_run_is_probed_at_every_snapshot(tiny, tiny_folder, treebank, tmp_path):
    wb, run = tiny(), tmp_path / "run"
    save_checkpoint(replace(wb.checkpoint, step=20), run)
    save_checkpoint(replace(wb.checkpoint.randomised(), step=0), snapshot_folder(run, 0))
    shutil.copytree(run, snapshot_folder(run, 20), ignore=shutil.ignore_patterns("snapshots"))
    report = probe(run, "upos", snapshots=True, layers="2-3", controls="none", **treebank)
    assert report.summary[["step", "layer"]].to_numpy().tolist() == [[0, 2], [0, 3], [20, 2], [20, 3]]
    assert set(report.frame["model"]) == {str(run)}
    last = table(probe(wb, "upos", layers="2-3", controls="none", **treebank))["accuracy"]
    steps = report.describe().series[1]
    assert (steps.name, list(steps.x), steps.y[1]) == ("Layer 3", [0, 20], last[3])
    assert steps.y[0] != steps.y[1]
    assert list(report.describe("curves").series[0].y) == list(last)
    assert [report.describe("curves", step=step).title for step in (0, None)] == ["upos, step 0", "upos, step 20"]
    assert report.describe().title == "upos"
    for kind in ("bars", "confusion", "classes"):
        assert report.describe(kind, layer=2).title == f"upos, layer 2, step {report.choose(layer=2)['step']}"
    with pytest.raises(BertologyError, match="has no snapshots"):
        probe(tiny_folder(), "upos", snapshots=True, **treebank)


def test_a_figure_names_the_model_and_the_kind_of_site_that_it_shows(tiny, treebank):
    models = [Workbench(replace(tiny().checkpoint, name=name)) for name in ("first", "second")]
    report = probe(models, "upos", sites="layer.1.head.*.v,layer.*.mlp_out", C=0.1, controls="none", **treebank)
    assert report.describe("heads", model="second").title == "upos, second, head.v"
    assert report.describe("curves").title == "upos, mlp_out"
    assert report.describe("confusion", model="first", site="layer.2.mlp_out").title == "upos, first, layer.2.mlp_out"


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("upso", {}, "Unknown task, column or feature 'upso'.*upos"),
        ("xpos", {}, "No word of the training data .* has a xpos label"),
        ("distance", {}, "needs the structural probe"),
        ("upos", {"probe": "structural"}, "distance or depth"),
        ("upos", {"probe": "ridge"}, "labels are classes"),
        ("upos", {"probe": SVC}, "estimator such as"),
        ("upos", {"probe": "mlp", "C": 1}, "has none"),
        ("upos", {"pooling": "cls"}, "takes the pooling mean or first or last"),
        ("upos", {"layers": "9"}, "layers 0 .* to 3"),
        ("upos", {"sites": "layer.1.pattern"}, "not a vector"),
        ("upos", {"controls": "random"}, "Unknown control"),
        ("upos", {"seeds": 0}, "seeds must be"),
        ("upos", {"label_column": "x"}, "Columns are chosen"),
        ("upos", {"probe": "mix", "layers": [1]}, "two layers or more"),
        ("depth", {"description_length": True}, "needs class probabilities"),
        ("upos", {"hooks": {"layer.1.out": lambda value, _: value / 0}}, "not finite"),
    ],
)
def test_impossible_requests_are_refused(tiny, treebank, task, options, message):
    with pytest.raises(BertologyError, match=message):
        probe(tiny(), task, **options, **treebank)
