"""Published and independently measured values, on real models."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from bertology.probes.activations import Activations
from bertology.probes.erasure import fit_leace
from bertology.probes.tasks import word_items
from bertology.workbench.analyses.geometry import amnesic, anisotropy, erase, outlier_dimensions
from bertology.workbench.analyses.probing import probe
from bertology.workbench.data import read_conllu

pytestmark = [pytest.mark.hub, pytest.mark.filterwarnings("ignore::bertology.model.errors.BertologyWarning")]


@pytest.fixture
def ewt(public):
    return lambda part: public(f"ud-en-ewt/en_ewt-ud-{part}.conllu")


def scores(report):
    return report.frame.set_index("metric")["value"]


def test_308_and_381_top_the_outliers(hub):
    assert outlier_dimensions(hub()).dimensions[:2] == (308, 381)


@pytest.mark.data
def test_anisotropy_has_the_published_shape(hub, ewt):
    """Ethayarajh (2019) has other sentences, so the values are near and not equal."""
    found = anisotropy(hub("google-bert/bert-base-cased"), ewt("dev"), max_words=2500).anisotropy
    assert found[[0, 6, 11, 12]] == pytest.approx([0.105, 0.420, 0.675, 0.477], abs=0.05)
    assert (found.argmin(), found.argmax()) == (0, 11)


@pytest.mark.data
@pytest.mark.acceptance
def test_the_structural_probe_finds_trees_at_layer_7(hub, ewt):
    options = {"probe": "structural", "layers": [7], "seeds": 1, "controls": "none"}
    found = scores(probe(hub(), "distance", train=ewt("dev"), test=ewt("test"), **options))
    assert found["uuas"] >= 0.68
    assert found["neighbour_uuas"] == pytest.approx(0.430, abs=0.001)


@pytest.mark.data
@pytest.mark.acceptance
def test_leace_takes_away_most_of_a_fresh_probes_lead(hub, ewt):
    hooks = erase(hub(), "upos", train=ewt("train"), layer=6, masked_words=0)
    options = {"train": ewt("dev"), "test": ewt("test"), "layers": [6], "controls": "none"}
    before, after = (scores(probe(hub(), "upos", hooks=one, **options)) for one in (None, hooks))
    majority = before["majority_accuracy"]
    print(f"intact {before['accuracy']:.4f}, erased {after['accuracy']:.4f}, majority {majority:.4f}")
    assert after["accuracy"] - majority < 0.5 * (before["accuracy"] - majority)


@pytest.mark.data
@pytest.mark.acceptance
def test_on_the_erasers_own_data_no_lead_is_left(hub, ewt):
    items = word_items(hub().tokenizer, read_conllu(ewt("train")), "upos")
    vectors = Activations(hub().checkpoint, items.passages, ["layer.6.out"])["layer.6.out"]
    left = fit_leace(vectors, items.labels).apply(vectors)
    majority = np.unique(items.labels, return_counts=True)[1].max() / len(left)
    # Not our own solver: it stops within 0.1% of the best loss, which leaves a word or two off the constant answer.
    left = (left - left.mean(0, dtype=np.float64)) / left.std(0)
    accuracy = LogisticRegression(max_iter=200).fit(left, items.labels).score(left, items.labels)
    print(f"erased {accuracy:.4f}, majority {majority:.4f}")
    assert accuracy == pytest.approx(majority)


@pytest.mark.data
@pytest.mark.acceptance
def test_erasing_parts_of_speech_moves_predictions_more_than_random_directions(hub, ewt):
    report = amnesic(hub(), "upos", train=ewt("train"), test=ewt("test"), layers=[6])
    print(report.summary.to_string())
    moved = report.frame.query("metric == 'kl'").set_index("condition")
    assert moved.loc["erased", "low"] > moved.loc["random", "high"]
