import math
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score, matthews_corrcoef

from bertology.probes.controls import Bootstrap, Estimate
from bertology.probes.controls.seeds import holm, interval_over_seeds, multi_bootstrap

SCRIPT = runpy.run_path(str(Path(__file__).parents[3] / "examples/calibration.py"))
BOOTSTRAP, simulated, rejected = SCRIPT["BOOTSTRAP"], SCRIPT["simulated"], SCRIPT["rejected"]


@pytest.mark.parametrize(("seeds", "paired"), [(3, False), (5, False), (5, True)])
def test_about_one_true_null_in_twenty_is_rejected_where_items_alone_reject_far_more(seeds, paired):
    ours, _, items_alone = rejected(1000, seeds, seed_sd=0.5, paired=paired)
    assert 0.03 <= ours <= 0.075 and items_alone > 0.3


def test_the_papers_percentiles_reject_too_many_with_three_seeds():
    ours, papers, _ = rejected(600, 3, seed_sd=0.8)
    assert papers > 0.1 > ours


def test_seeds_that_do_not_vary_raise_no_false_findings():
    assert rejected(600, 3, seed_sd=0)[0] <= 0.06


def test_a_planted_effect_is_found():
    assert rejected(200, 5, seed_sd=0.3, effect=1.2)[0] > 0.9


def test_without_items_it_is_welchs_test_or_the_paired_t_test():
    first, second = np.random.default_rng(0).normal(size=(2, 5)) * [[1], [3]]
    sides = [list(map(Estimate.exact, side)) for side in (first, second)]
    for paired, oracle in (
        (False, stats.ttest_ind(first, second, equal_var=False)),
        (True, stats.ttest_rel(first, second)),
    ):
        found = multi_bootstrap(*sides, paired=paired)
        assert (found.p, found.low, found.high) == pytest.approx((oracle.pvalue, *oracle.confidence_interval()))
        assert found.resampled == "seeds"
    assert interval_over_seeds(sides[0]) == pytest.approx(stats.ttest_1samp(first, 0).confidence_interval())


def test_with_one_model_a_side_it_is_near_the_paired_t_test_over_items():
    first, second = np.random.default_rng(1).normal(size=(2, 30)) + np.array([[0.5], [0]])
    bootstrap, oracle = Bootstrap(np.arange(30), resamples=20_000), stats.ttest_rel(first, second)
    found = multi_bootstrap([bootstrap.mean(first)], [bootstrap.mean(second)])
    assert found.p == pytest.approx(oracle.pvalue, rel=0.1) and found.resampled == "items"
    assert (found.low, found.high) == pytest.approx(oracle.confidence_interval(), abs=0.01)


def test_items_that_all_agree_show_only_what_a_sign_test_does():
    bootstrap = Bootstrap(np.arange(4))
    right, wrong = ([bootstrap.mean(np.full(4, value))] for value in (True, False))
    found = multi_bootstrap(right, wrong)
    assert found.p == stats.binomtest(4, 4).pvalue and found.low < 0.1 and found.high == 1
    assert multi_bootstrap(right, right).p == 1
    assert math.isnan(multi_bootstrap([Estimate.exact(1)], [Estimate.exact(0)]).p)


def test_the_interval_of_a_mean_over_seeds_covers_the_truth():
    generator = np.random.default_rng(2)
    truth = np.mean(generator.normal(0.7, math.sqrt(1 + 0.25 + 0.25), 10**6) + generator.logistic(size=10**6) > 0)
    intervals = np.array([interval_over_seeds(simulated(generator, 4, 0.5)[0]) for _ in range(600)])
    assert 0.92 <= np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])) <= 0.98


def test_holm_steps_down_and_counts_no_missing_test():
    adjusted = holm(np.array([0.04, 0.01, np.nan, 0.03, 0.005, 0.9]))
    assert adjusted == pytest.approx([0.09, 0.04, np.nan, 0.09, 0.025, 0.9], nan_ok=True)


def test_scores_of_some_items_are_scikit_learns_on_the_data_and_on_a_resample():
    generator = np.random.default_rng(3)
    gold, items = generator.integers(3, size=40), np.arange(10, 50)
    predicted = np.where(generator.random(40) < 0.6, gold, generator.integers(3, size=40))
    part = BOOTSTRAP.of(items)
    drawn = np.array([part.total(one)[1] for one in np.eye(40)])
    for at, weights in enumerate((None, drawn)):
        expected = matthews_corrcoef(gold, predicted, sample_weight=weights)
        assert part.matthews(predicted, gold).samples[at] == pytest.approx(expected)
        expected = f1_score(gold, predicted, average="macro", sample_weight=weights)
        assert part.macro_f1(predicted, gold).samples[at] == pytest.approx(expected)
    assert part.matthews(np.zeros(40, int), gold).value == 0
