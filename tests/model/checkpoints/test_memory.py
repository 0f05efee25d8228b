"""Models that transformers holds in memory, against the folders that it saves."""

import pytest
import torch
import transformers
from torch import nn

from bertology.model import BertologyError, BertologyWarning
from bertology.model.errors import collect_notices
from bertology.workbench import Workbench, compare
from support.models import ALL_FAMILIES, HEADS, load_oracle

TEXT = "The keys [MASK] here"


@pytest.fixture
def objects(tiny_folder):
    return load_oracle(tiny_folder("bert", "masked_word"))


def assert_as_saved(model, tokenizer, folder):
    with collect_notices() as notices:
        wb = Workbench.from_transformers(model, tokenizer, device="cpu")
    assert not notices
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    saved = Workbench.load(folder, device="cpu")
    assert wb.provenance() | {"model": ""} == saved.provenance() | {"model": ""}
    assert wb.run(TEXT).hidden.equal(saved.run(TEXT).hidden)
    return wb


@pytest.mark.parametrize(
    ("family", "head"), [*(("bert", head) for head in HEADS), *((one, "pretraining") for one in ALL_FAMILIES[1:])]
)
def test_it_is_the_model_of_the_saved_folder(tiny_folder, tmp_path, family, head):
    assert_as_saved(*load_oracle(tiny_folder(family, head), head), tmp_path)


def test_the_class_decides_the_head_and_not_the_config_that_it_was_read_with(tiny_folder, tmp_path):
    model, tokenizer = load_oracle(tiny_folder("bert", "masked_word"), "sequence")
    assert model.config.architectures == ["BertForMaskedLM"]
    wb = assert_as_saved(model, tokenizer, tmp_path)
    torch.testing.assert_close(wb.run(TEXT).logits, model(**tokenizer(TEXT, return_tensors="pt")).logits[0])


def test_edits_come_along_and_give_another_name(objects, tiny_folder, tmp_path):
    model, tokenizer = objects
    before = Workbench.from_transformers(model, tokenizer)
    tokenizer.add_tokens(["kitten"])
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    model.bert.encoder.layer[0].output.dense.weight.data.mul_(2)
    expected = model(**tokenizer("a kitten", return_tensors="pt"), output_hidden_states=True).logits[0]
    after = assert_as_saved(model, tokenizer, tmp_path / "saved")
    torch.testing.assert_close(after.run("a kitten").logits, expected, atol=1e-4, rtol=0)
    assert after.name.startswith("BertForMaskedLM (in memory, ") and after.name != before.name
    assert len(compare("score", ["the cat", "a dog"], models=[before, after]).results) == 2
    assert Workbench.load(after.save(tmp_path / "ours")).checkpoint.fingerprint() == after.checkpoint.fingerprint()


def test_a_name_does_not_lend_it_a_folders_files(objects, tmp_path):
    (tmp_path / "finetuning.json").write_text("{}")
    saved = Workbench.from_transformers(*objects, name=str(tmp_path)).save(tmp_path / "saved")
    assert not (saved / "finetuning.json").exists()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_two_models_share_nothing(objects, dtype):
    model, tokenizer = objects
    model.to(dtype).train().config.architectures = None
    settings, pieces = model.config.to_dict(), tokenizer.backend_tokenizer.to_str()
    wb = Workbench.from_transformers(model, tokenizer, device="cpu")
    assert model.training and all(weight.requires_grad and weight.dtype == dtype for weight in model.parameters())
    assert (model.config.to_dict(), tokenizer.backend_tokenizer.to_str()) == (settings, pieces)
    fingerprint = wb.checkpoint.fingerprint()
    for weight in model.parameters():
        weight.data.zero_()
    assert wb.checkpoint.fingerprint(fresh=True) == fingerprint and wb.model.dtype == torch.float32


class Doubled(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


def adapted(model):
    model.bert.encoder.layer[0].output.dense.__class__ = type(
        "Linear", (nn.Linear,), {"__module__": "peft.tuners.lora"}
    )


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda model: setattr(model.config, "is_decoder", True), "is_decoder"),
        (lambda model: model.bert.encoder.layer.pop(2), "lacks the tensor"),
        (lambda model: model.cls.predictions.bias.data.fill_(torch.nan), "not finite"),
        (lambda model: model.resize_token_embeddings(10), "pieces for 10 embeddings"),
        (lambda model: model.to("meta"), "meta device"),
        (lambda model: setattr(model.bert.encoder.layer[1].output, "dense", Doubled(128, 32)), "1.output.dense is a"),
        (lambda model: setattr(model.config, "hidden_act", "relu"), "computes something else"),
        (adapted, "PEFT adapter"),
    ],
)
def test_models_that_are_refused(objects, edit, message):
    edit(objects[0])
    with pytest.raises(BertologyError, match=message):
        Workbench.from_transformers(*objects)


def test_layers_that_carry_their_own_reach_cannot_change_places(tiny_folder):
    model, tokenizer = load_oracle(tiny_folder("modernbert", "masked_word"))
    layers = model.model.layers
    layers[1], layers[2] = layers[2], layers[1]
    with pytest.raises(BertologyError, match="computes something else"):
        Workbench.from_transformers(model, tokenizer)


def test_half_precision_does_not_hide_a_swapped_activation(tiny_folder):
    model, tokenizer = load_oracle(tiny_folder("gpt2", "next_word"), "next_word")
    model.transformer.h[1].mlp.act = nn.ReLU()
    with pytest.warns(BertologyWarning, match="a module that was swapped"):
        Workbench.from_transformers(model.half(), tokenizer)


@pytest.mark.parametrize("mode", [torch.inference_mode, lambda: torch.autocast("cpu", torch.bfloat16)])
def test_the_users_modes_of_torch_do_not_change_the_copy(tiny_folder, mode):
    model, tokenizer = load_oracle(folder := tiny_folder("albert", "masked_word"))
    with mode():
        copies = Workbench.from_transformers(model, tokenizer), Workbench.load(folder)
    assert len({wb.score(["the cat"]).scores[0] for wb in (*copies, Workbench.load(folder))}) == 1


def test_a_feed_forward_block_in_chunks_is_the_same_model(tiny_folder, tmp_path):
    model = transformers.AutoModelForMaskedLM.from_pretrained(tiny_folder(), chunk_size_feed_forward=3)
    assert_as_saved(model, transformers.AutoTokenizer.from_pretrained(tiny_folder()), tmp_path)


def test_wrong_arguments(objects):
    model, tokenizer = objects
    other = transformers.T5EncoderModel(transformers.T5Config(vocab_size=8, d_model=8, d_ff=8, num_layers=1))
    for arguments, message in [
        ((tokenizer, model), "swapped"),
        (("lab/model", tokenizer), r"load\('lab/model'\)"),
        ((nn.DataParallel(model), tokenizer), r"Give its \.module"),
        ((model.state_dict(), tokenizer), "model must be"),
        ((model, tokenizer.backend_tokenizer), "tokenizer must be"),
        ((other, tokenizer), "'t5' model"),
    ]:
        with pytest.raises(BertologyError, match=message):
            Workbench.from_transformers(*arguments)


def test_a_tokenizers_refusal_names_the_model_and_no_folder(tiny_folder, objects):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_folder(), split_special_tokens=True)
    with pytest.raises(BertologyError, match=r"BertForMaskedLM \(in memory\).*split_special_tokens"):
        Workbench.from_transformers(objects[0], tokenizer)


def test_what_may_not_be_as_meant_gets_a_notice(objects, tiny_folder):
    model, tokenizer = objects
    with pytest.warns(BertologyWarning, match="Is the tokenizer its own"):
        Workbench.from_transformers(load_oracle(tiny_folder("roberta", "masked_word"))[0], tokenizer)
    model.bert.encoder.layer[1].register_forward_hook(lambda *_: None)
    with pytest.warns(BertologyWarning, match="hook or a replaced forward at bert.encoder.layer.1"):
        Workbench.from_transformers(model, tokenizer)


@pytest.mark.hub
def test_a_published_model(hub):
    name = "distilbert/distilbert-base-uncased"
    loaded, copied = hub(name).provenance(), Workbench.from_transformers(*load_oracle(name), device="cpu").provenance()
    assert copied["weights"] == loaded["weights"] and len(loaded["commit"]) == 40 and "commit" not in copied
