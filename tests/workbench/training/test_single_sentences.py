import pytest

from bertology.model import BertologyError
from bertology.workbench import Workbench, pretrain

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.BertologyWarning")


def test_the_model_takes_only_rows_as_long_as_it_saw_and_a_notice_says_so(train, tmp_path):
    result = train(tmp_path / "run", single_sentences=True, unmasked_share=0, lengths=(8, 128), batch_tokens=256)
    config = Workbench.load(tmp_path / "run").config
    assert config.outputs == ("masked_word",) and config.max_length < 128
    assert any(f"longer than {config.max_length} tokens" in notice for notice in result.notices)
    assert 0.7 * 256 < result.metrics["tokens"] / result.metrics["steps"] < 256


def test_a_base_with_a_next_sentence_head_goes_on_without_it(corpus, tiny_folder, tmp_path):
    pretrain(corpus, out=tmp_path / "run", base=tiny_folder(), single_sentences=True, steps=2, evaluation_tokens=256)
    assert Workbench.load(tmp_path / "run").config.outputs == ("masked_word",)


def test_next_sentence_cannot_be_asked_for_too(train, tmp_path):
    with pytest.raises(BertologyError, match="no next sentence"):
        train(tmp_path / "run", single_sentences=True, next_sentence=True)
