import tracemalloc

import numpy as np
import pytest
from scipy.stats import binomtest

from bertology.probes.controls import Bootstrap


@pytest.mark.parametrize("rows", [3, 20, 500])
def test_rows_that_are_all_right_or_all_wrong_get_wilsons_interval(rows):
    bootstrap, gold = Bootstrap(np.arange(rows)), np.arange(rows) % 2
    expected = binomtest(rows, rows).proportion_ci(method="wilson")
    assert bootstrap.mean(gold == gold).interval == pytest.approx(expected)
    assert bootstrap.macro_f1(gold, gold).interval == pytest.approx(expected)
    assert bootstrap.mean(gold != gold).interval == pytest.approx((0, 1 - expected.low))
    selectivity = bootstrap.mean(gold == gold) - bootstrap.mean(gold != gold)
    assert selectivity.interval == pytest.approx((2 * expected.low - 1, 1))


def test_a_score_on_some_of_the_items_counts_only_those():
    estimate = Bootstrap(np.arange(500)).mean(np.ones(500, bool), np.arange(500) < 3)
    assert estimate.interval == pytest.approx(binomtest(3, 3).proportion_ci(method="wilson"))


def test_many_items_keep_the_percentile_interval():
    estimate = Bootstrap(np.arange(400)).mean(np.arange(400) < 300)
    assert estimate.interval == tuple(np.quantile(estimate.samples[1:], [0.025, 0.975]))


def accuracy(bootstrap, random, count):
    return bootstrap.mean(random.random(count) < 0.9), 0.9


def accuracy_of_words(bootstrap, random, count):
    return bootstrap.mean(random.random(10 * count) < random.beta(9, 1, count).repeat(10)), 0.9


def difference(bootstrap, random, count):
    return bootstrap.mean(random.random(count) < 0.9) - bootstrap.mean(random.random(count) < 0.5), 0.4


def correlation(bootstrap, random, count):
    gold = random.normal(size=count)
    return bootstrap.pearson(gold + random.normal(size=count) / 2, gold), 1.25**-0.5


def loss(bootstrap, random, count):
    return bootstrap.mean(random.normal(size=count)), 0


@pytest.mark.parametrize("count", [3, 6, 12, 100])
@pytest.mark.parametrize("draw", [accuracy, accuracy_of_words, difference, correlation, loss])
def test_an_interval_holds_the_true_value_about_as_often_as_it_says(draw, count):
    bootstrap = Bootstrap(np.arange(count).repeat(10 if draw is accuracy_of_words else 1))
    random, covered = np.random.default_rng(0), []
    for _ in range(300):
        estimate, true = draw(bootstrap, random, count)
        intervals = estimate.interval, np.nanquantile(estimate.samples[1:], [0.025, 0.975])
        covered.append([low <= true <= high for low, high in intervals])
    ours, percentiles = np.mean(covered, 0)
    assert ours > 0.91  # three standard errors below .95
    assert count > 3 or percentiles < 0.91  # the simulation does tell an interval that is too narrow
    assert count < 100 or ours < 0.99


def test_a_million_rows_need_memory_near_their_own_size_and_get_the_right_width():
    rows = 1_000_000
    groups, right = np.arange(rows), np.random.default_rng(0).random(rows) < 0.8
    tracemalloc.start()
    try:
        estimate = Bootstrap(groups).mean(right)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 100 * rows and estimate.value == pytest.approx(right.mean())
    low, high = estimate.interval
    assert high - low == pytest.approx(2 * 1.96 * (0.8 * 0.2 / rows) ** 0.5, rel=0.1)
