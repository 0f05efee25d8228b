import math

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier

from bertology.probes.controls import Bootstrap
from bertology.probes.estimators import LinearProbe
from bertology.probes.measures import LayerStack, centre_of_gravity, expected_layer, online_code_length

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(4, size=2000)
NOISE = RANDOM.normal(size=(2000, 8)).astype(np.float32)


def test_labels_that_the_vectors_hold_are_cheap_to_send_and_others_are_not():
    planted = NOISE + 6 * np.eye(8, dtype=np.float32)[LABELS]
    assert online_code_length(LinearProbe(C=1), planted, LABELS) < 0.05 * 4000
    assert 4000 < online_code_length(LinearProbe(C=0.01), NOISE, LABELS) < 1.03 * 4000


def test_the_code_of_label_counts_costs_their_entropy():
    skewed = LABELS == 0
    share = skewed.mean()
    entropy = -2000 * (share * math.log2(share) + (1 - share) * math.log2(1 - share))
    bits = online_code_length(None, NOISE, skewed)
    assert entropy < bits < entropy + 20
    assert online_code_length(DummyClassifier(), NOISE, skewed) == pytest.approx(bits)


def test_the_blocks_end_where_the_paper_has_them():
    sizes = []

    class Counting(DummyClassifier):
        def fit(self, vectors, labels):
            sizes.append(len(labels))
            return super().fit(vectors, labels)

    online_code_length(Counting(), np.zeros((10_000, 1)), np.arange(10_000) % 50)
    assert sizes == [10, 20, 40, 80, 160, 320, 625, 1250, 2500, 5000]


def test_the_mix_finds_the_layer_that_holds_the_labels_whatever_its_scale():
    layers = np.random.default_rng(1).normal(size=(5, 2000, 8)).astype(np.float32)
    null = LayerStack(layers.__getitem__, 5).learn(LABELS, 5, groups=np.arange(2000))
    assert null.max() < 0.4
    layers[3] = 1e-3 * (layers[3] + 2 * np.eye(8)[LABELS])
    stack = LayerStack(layers.__getitem__, 5)
    weights = stack.learn(LABELS, 5, groups=np.arange(2000))
    assert weights[3] > 0.8
    assert centre_of_gravity(range(5), weights) == pytest.approx(3, abs=0.3)
    standard = (layers - layers.mean(1, keepdims=True)) / layers.std(1, keepdims=True)
    np.testing.assert_allclose(stack.mix(weights), np.tensordot(weights, standard, 1), atol=5e-3)
    first = LayerStack(lambda index: layers[index, :3], 5, like=stack)
    np.testing.assert_allclose(first.mix(weights), stack.mix(weights)[:3], atol=1e-6)


def test_the_expected_layer_weighs_each_layer_by_its_gain():
    bootstrap, difficulty = Bootstrap(np.arange(1000)), np.arange(1000) / 1000
    chance, *rising = (bootstrap.mean(difficulty < reach) for reach in (0.25, 0.5, 0.6, 0.6, 0.9))
    found = expected_layer(range(4), rising, chance)
    assert found.value == pytest.approx((1 * 0.1 + 3 * 0.3) / 0.4)
    assert found.interval[0] < found.value < found.interval[1]
    noise = [bootstrap.mean(np.random.default_rng(seed).random(1000) < 0.7) for seed in range(4)]
    assert expected_layer(range(4), noise, chance) is None
    assert expected_layer(range(4), rising, baseline=rising[-1]) is None
