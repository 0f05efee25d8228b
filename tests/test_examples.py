"""The example studies run as they are, and find what docs/reproduction.md says."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.BertologyWarning")


@pytest.fixture
def study_of(tmp_path, monkeypatch):
    def run(name):
        monkeypatch.chdir(tmp_path)
        # With a Path as a module's __file__, the first import of torch fails.
        study = runpy.run_path(str(EXAMPLES / f"{name}.py"))["study"]
        assert {path.suffix for path in tmp_path.glob("*.*")} == {".tex", ".pdf"} and study.failures.empty
        return study

    return run


@pytest.mark.parametrize("name", ["negation", "agreement", "layer_curve"])
def test_each_is_short_and_needs_no_pandas(name):
    source = (EXAMPLES / f"{name}.py").read_text("utf-8")
    assert len(source.splitlines()) < 15 and "pandas" not in source and ".frame" not in source


@pytest.mark.hub
def test_neither_model_heeds_negation(study_of, hub):
    hub(), hub("FacebookAI/roberta-base")
    means = study_of("negation").summary.groupby("polarity")["mean"]
    assert means.min()["plain"] > 0.95 and means.max()["negated"] < 0.05


@pytest.mark.acceptance
def test_every_seed_learns_agreement(study_of):
    means = study_of("agreement").summary.set_index("step")
    assert means["mean"][64] < 0.6 and means["low"][2048] > 0.95 and set(means["n"]) == {3}


@pytest.mark.acceptance
def test_fine_tuning_changes_the_top_of_the_layer_curve(study_of, hub, public):
    hub("distilbert/distilbert-base-uncased"), public("wnut17"), public("ud-en-ewt")
    found = study_of("layer_curve").test("Fine-tuned", "Pretrained").set_index("layer")
    assert found["p"][6] < 0.05 < found["p"][0]
