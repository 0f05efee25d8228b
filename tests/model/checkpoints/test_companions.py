import pytest

from bertology.model import BertologyError, BertologyWarning, Example
from bertology.model.checkpoints import save_checkpoint
from bertology.model.errors import collect_notices
from bertology.workbench import Workbench

NOT_THE_EMBEDDING = "pooled is not this model's sentence embedding"


@pytest.fixture
def sentence_model(edited):
    folder = edited("bert", "encoder")
    (folder / "modules.json").write_text(
        '[{"idx": 1, "path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}]'
    )
    return Workbench.load(folder, device="cpu")


def test_an_adapter_beside_a_model_gets_a_notice_and_one_alone_is_refused(edited):
    folder = edited(adapter_config={"base_model_name_or_path": "lab/base", "peft_type": "LORA"})
    with pytest.warns(BertologyWarning, match="adapter is not applied"):
        Workbench.load(folder)
    (folder / "config.json").unlink()
    with pytest.raises(BertologyError, match="an adapter for lab/base"):
        Workbench.load(folder)


def test_pooled_is_not_passed_off_as_a_sentence_embedding(sentence_model, tiny, tmp_path):
    with collect_notices() as notices:
        assert sentence_model.run("the cat").hidden.equal(tiny("bert", "encoder").run("the cat").hidden)
        tiny("bert", "encoder").run("the cat")["pooled"]
    assert not notices
    for wb in (sentence_model, Workbench.load(sentence_model.save(tmp_path / "saved"))):
        with pytest.warns(BertologyWarning, match=NOT_THE_EMBEDDING):
            wb.run("the cat")["pooled"]


@pytest.mark.filterwarnings("ignore::bertology.model.BertologyWarning")
def test_a_probe_on_pooled_keeps_that_notice(sentence_model):
    examples = [Example(f"the {word} {'a ' * n}", label=word) for word in ("cat", "dog") for n in range(10)]
    report = sentence_model.probe("sentence-class", train=examples, sites="pooled", controls="none", C=1)
    assert any(NOT_THE_EMBEDDING in notice for notice in report.notices)


def test_an_overwritten_models_tokens_are_not_added_to_the_new_one(edited, tiny):
    folder = edited(special_tokens_map={"additional_special_tokens": ["cat"]}, added_tokens={"kitten": 500})
    save_checkpoint(tiny().checkpoint, folder, overwrite=True)
    assert Workbench.load(folder).tokenizer.fingerprint == tiny().tokenizer.fingerprint
