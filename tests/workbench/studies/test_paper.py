"""A study's tables and figures."""

import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from bertology.workbench import BertologyError, compare
from support.studies import PAIRS, TEXTS, planted

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.BertologyWarning")

KINDS = pd.DataFrame({"kind": ["easy_50%"] * 100 + ["=hard|*"] * 100})


def right(*counts):
    """For each seed, how many are right of each kind."""
    return [np.concatenate([np.arange(100) < count for count in pair]) for pair in counts]


@pytest.fixture(scope="module")
def study():
    return planted(
        {"ours & co": right((90, 50), (92, 52), (94, 48)), "base": right((60, 51), (62, 53), (61, 52))}, KINDS
    )


def test_a_table_is_pivoted_with_sd_bold_and_marks(study):
    table = study.table(rows="kind", columns="group", percent=True, digits=1, against="base", overall=True)
    assert table.frame.to_numpy().tolist() == [
        ["easy_50%", "92.0 ± 2.0***", "61.0 ± 1.0"],
        ["=hard|*", "50.0 ± 2.0", "52.0 ± 1.0"],
        ["All", "71.0 ± 1.0***", "56.5 ± 1.0"],
    ]
    assert [[entry.bold for entry in row] for row in table.entries] == [[True, False], [False, True], [True, False]]
    assert "mean of 3 models" in table.note and "3 tests" in table.note
    assert "in bold" in table.to_markdown() and "bold" not in repr(table) and "3 tests" in repr(table)
    assert r"easy\_50\% & $\mathbf{92.0} \pm 2.0^{***}$ & $61.0 \pm 1.0$ \\" in table.to_latex()
    assert r"| =hard\|\* | 50.0 ± 2.0 | **52.0** ± 1.0 |" in table.to_markdown()
    assert pd.read_csv(io.StringIO(table.to_csv()))["Kind"].tolist() == ["easy_50%", "'=hard|*", "All"]


def test_the_best_is_among_the_models_wherever_they_stand(study):
    turned = study.table(rows="group", columns="kind", best="lowest")
    assert [[entry.bold for entry in row] for row in turned.entries] == [[False, True], [True, False]]
    effects = planted({"a": [[1.0, 2]], "b": [[-3.0, -4]]}, name="effect").table()
    assert not any(entry.bold for row in effects.entries for entry in row)
    assert effects.to_csv().splitlines()[2].startswith('b,"−3.500 [')
    tied = planted({"a": [[1.0, 1.001]], "b": [[1.0, 1.0]], "c": [[2.0, 2.0]]}, name="loss").table(digits=1)
    assert [row[0].bold for row in tied.entries] == [True, True, False]


def test_an_interval_in_a_table_is_the_summarys(study):
    row = study.summary.iloc[0]
    cell = study.table(spread="interval", digits=2, names={"base": "Base"}).frame
    assert cell.iloc[0, 1] == f"{row['mean']:.2f} [{row['low']:.2f}, {row['high']:.2f}]" and cell.iloc[1, 0] == "Base"
    assert study.table(rows="model", spread=None, digits=2).frame.iloc[:3, 1].tolist() == ["0.70", "0.72", "0.71"]


def test_what_varies_and_was_not_placed_is_never_averaged():
    study = planted({name: {"x": right((10, 20)), "y": right((30, 40))} for name in "ab"}, KINDS)
    table = study.table(rows="kind", columns="group", spread=None, digits=1)
    assert table.columns == (("a", "x"), ("a", "y"), ("b", "x"), ("b", "y"))
    assert table.frame.iloc[0, 1:].tolist() == ["0.1", "0.3", "0.1", "0.3"]
    assert r"\multicolumn{2}{c}{b}" in table.to_latex() and r"\cmidrule(lr){4-5}" in table.to_latex()


def test_several_measures_stand_side_by_side(seeds):
    study = compare("score_pairs", PAIRS, models=seeds(0, 1))
    table = study.table(rows="group", measure=["accuracy", "good_score"], spread=None)
    expected = [f"{one.pairs[name].mean():.3f}" for one in study.results for name in ("correct", "good_score")]
    assert (
        table.columns == (("Accuracy",), ("Good score",))
        and list(table.frame.iloc[:, 1:].to_numpy().ravel()) == expected
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rows": "knid"}, "Unknown grouping 'knid'"),
        ({"rows": "kind", "columns": "kind"}, "both"),
        ({"measure": "f1"}, "Unknown measure 'f1'.*accuracy"),
        ({"against": "bsae"}, "Unknown group or condition"),
        ({"where": {"kind": "none"}}, "Unknown kind 'none'"),
        ({"names": {"nobody": "X"}}, "Unknown label"),
        ({"spread": "se"}, "Unknown spread"),
        ({"overall": True}, "rows must be a column of the data"),
    ],
)
def test_a_wrong_table_is_refused(study, options, message):
    with pytest.raises(BertologyError, match=message):
        study.table(**options)


@pytest.mark.latex
def test_the_tables_compile(study, tmp_path):
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("pdflatex and pdftotext are needed")
    study.table(rows="kind", against="base").save(tmp_path / "a.tex")
    study.table(rows="condition", columns=["group", "kind"], spread="interval").save(tmp_path / "b.tex")
    document = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{a}\par\tiny\input{b}\end{document}"
    (tmp_path / "main.tex").write_text(document)
    subprocess.run(["pdflatex", "-halt-on-error", "main.tex"], cwd=tmp_path, check=True, capture_output=True)
    text = subprocess.run(
        ["pdftotext", "main.pdf", "-"], cwd=tmp_path, check=True, capture_output=True, text=True
    ).stdout
    assert all(part in text for part in ("ours & co", "0.920 ± 0.020", "∗∗∗", "50%", "0.610 ["))


def test_bars_have_each_seed_as_a_dot(study):
    bars = study.describe(by="kind")
    assert (bars.labels, bars.groups) == (("easy_50%", "=hard|*"), ("ours & co", "base"))
    assert bars.dots[0, 1].tolist() == [0.5, 0.52, 0.48] and bars.values == pytest.approx(bars.dots.mean(2))
    assert bars.low.ravel().tolist() == study.means("kind")["low"].tolist()


def test_curves_run_over_steps_with_a_band_and_a_level_baseline(seeds, tmp_path):
    models = {"ours": seeds(0, 1, steps=[0, 2, 4]) + seeds(2, steps=[0, 2, 5]), "fixed": seeds(5)}
    study = compare("score", TEXTS, models=models, snapshots=True)
    (ours, fixed), summary = study.describe().series, study.summary
    assert ours.x.tolist() == [0, 2] and ours.high.tolist() == summary["high"][:2].tolist()
    assert fixed.x.tolist() == [0, 2] and fixed.y.tolist() == [summary["mean"].iloc[-1]] * 2
    assert "Training step" in study.save(tmp_path / "steps.svg").read_text("utf-8")


def test_the_row_for_all_items_hides_none_of_the_datas():
    study = planted({"a": right((10, 30))}, pd.DataFrame({"kind": ["All"] * 100 + ["Some"] * 100}))
    table = study.table(rows="kind", overall=True, spread=None, digits=1)
    assert table.frame.to_numpy().tolist() == [["All", "0.1"], ["Some", "0.3"], ["(all)", "0.2"]]


def test_percent_scales_only_the_measures_that_are_shares(seeds):
    study = compare("score_pairs", PAIRS, models=seeds(0))
    plain, scaled = (study.table(measure=["accuracy", "good_score"], percent=on, spread=None) for on in (False, True))
    assert float(scaled.frame.iloc[0, 1]) == pytest.approx(100 * study.results[0].accuracy, abs=1e-3)
    assert scaled.frame.iloc[0, 2] == plain.frame.iloc[0, 2] and scaled.note.startswith("Accuracy (%), Good score.")
    with pytest.raises(BertologyError, match="option of a table 'width'"):
        study.save("table.tex", width="acl-column")
