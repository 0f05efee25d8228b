"""Seeds that were trained on from one another are paired, in whichever order they are listed."""

import warnings

import numpy as np
import pytest
from scipy import stats

from bertology.workbench import compare, finetune, pretrain
from support.studies import PAIRS, TEXTS

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.BertologyWarning")


@pytest.fixture(scope="module")
def groups(seeds, tmp_path_factory):
    root, found = tmp_path_factory.mktemp("kin"), {"base": seeds(0, 1, 2)}
    (root / "corpus.txt").write_text("\n\n".join(PAIRS["good"] + " . " + PAIRS["bad"]))
    labelled = TEXTS[["text", "paradigm"]].rename(columns={"paradigm": "label"})
    with warnings.catch_warnings(action="ignore"):
        for name, source in (("tuned", "base"), ("twice", "tuned")):
            found[name] = [
                finetune(one, task="classes", train=labelled, out=root / f"{name}-{at}", epochs=1).folder
                for at, one in enumerate(found[source])
            ]
        found["adapted"] = [
            pretrain(root / "corpus.txt", base=one, out=root / f"adapted-{at}", steps=2, batch_tokens=256).folder
            for at, one in enumerate(found["base"])
        ]
    return found


@pytest.mark.parametrize(
    ("first", "second", "precision"),
    [
        ("tuned", "base", "bfloat16"),
        ("twice", "tuned", "float32"),
        ("adapted", "base", "float32"),
        ("adapted", "tuned", "float32"),
    ],
)
def test_kin_get_the_paired_t_test(groups, first, second, precision):
    models = {first: groups[first], second: groups[second][::-1]}
    study = compare("anisotropy", TEXTS, models=models, precision=precision)
    curves = np.array([result.anisotropy for result in study.results], float)
    with pytest.warns(match="Seeds are paired"):
        found = study.test(first, second)["p_uncorrected"]
    assert found.tolist() == pytest.approx(stats.ttest_rel(curves[:3], curves[:2:-1]).pvalue, rel=1e-4)


def test_strangers_get_welchs_test(groups, seeds):
    study = compare("anisotropy", TEXTS, models={"tuned": groups["tuned"], "other": seeds(3, 4, 5)})
    curves = np.array([result.anisotropy for result in study.results], float)
    expected = stats.ttest_ind(curves[:3], curves[3:], equal_var=False).pvalue
    assert study.test("tuned", "other")["p_uncorrected"].tolist() == pytest.approx(expected, rel=1e-4)


def test_kin_within_a_group_get_a_notice(groups):
    mixed = [groups["adapted"][0], groups["tuned"][0], groups["adapted"][1]]
    notices = compare("anisotropy", TEXTS, models={"mixed": mixed, "adapted": groups["adapted"]}).notices
    assert [notice.split()[3] for notice in notices if "count as independent" in notice] == ["mixed"]
