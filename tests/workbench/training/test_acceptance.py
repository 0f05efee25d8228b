import pytest

from bertology.workbench.training import pretrain

pytestmark = pytest.mark.acceptance


def test_the_default_recipe_learns_wikipedia_within_15_million_tokens(public, tmp_path):
    metrics = pretrain(public("enwiki"), out=tmp_path / "wiki", size="2L/128H", vocab_size=8000, tokens=15e6).metrics
    assert metrics["tokens"] <= 15e6
    assert metrics["mlm_loss"] <= 5.0
    assert metrics["nsp_accuracy"] >= 0.6
