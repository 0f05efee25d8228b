"""What config.json says, against transformers on the same folder."""

import dataclasses
import inspect
import json
import re
import sys
from itertools import product

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from bertology.model import Bert, BertologyError, BertologyWarning
from bertology.model.checkpoints import load_checkpoint, save_checkpoint
from bertology.model.errors import collect_notices, show_notices
from bertology.model.families import BY_NAME
from bertology.model.finetuning.heads import with_head
from bertology.model.keys import CONFIG_KEYS
from bertology.workbench import Workbench
from support.models import ALL_FAMILIES, ENCODERS, HEADS, NEW_ENCODERS, load_oracle

TEXT = "the cat sat on the mat"
IDLE = " ".join(CONFIG_KEYS.idle.values()).split()


def saved_config(checkpoint, folder):
    return json.loads((save_checkpoint(checkpoint, folder) / "config.json").read_text())


def assert_same_logits(folder, head="masked_word"):
    model, tokenizer = load_oracle(folder, head)
    expected = model(**tokenizer(TEXT, return_tensors="pt"), return_dict=True).logits[0]
    torch.testing.assert_close(Workbench.load(folder, device="cpu").run(TEXT).logits, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", ALL_FAMILIES)
def test_every_key_that_transformers_reads_is_in_one_list(family):
    kind = type(transformers.AutoConfig.for_model(family))
    modelling = inspect.getsource(sys.modules[transformers.MODEL_MAPPING[kind].__module__])
    modelling += inspect.getsource(transformers.utils.generic.merge_with_config_defaults)  # round each forward pass
    read = {field.name for field in dataclasses.fields(kind)} | set(kind.attribute_map)
    read |= set(re.findall(r"\bconfig\.(\w+)", modelling)) | set(re.findall(r'getattr\(\S*config, "(\w+)"', modelling))
    read |= set(
        re.findall(r'kwargs\.(?:pop|get)\("(\w+)"', inspect.getsource(transformers.PreTrainedConfig.__post_init__))
    )
    table = BY_NAME[family].table
    listed = [*table.obeyed.split(), *" ".join(table.idle.values()).split(), *table.refused, *table.required]
    assert len(read) > 30 and len(listed) == len(set(listed))
    listed += BY_NAME[family].keys.values()
    # Rotary positions are read only by the classes that have them.
    assert {key for key in read - set(listed) if not key.startswith(("_", "rope_"))} == set()


@pytest.mark.parametrize("key", CONFIG_KEYS.refused)
def test_a_refused_key_is_named(edited, key):
    with pytest.raises(BertologyError, match=f"has {key} = 'something'"):
        load_checkpoint(edited(config={key: "something"}))


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        *((family, {key: "other"}) for family in ALL_FAMILIES for key in BY_NAME[family].table.required),
        ("gpt2", {"scale_attn_weights": False}),
        ("modernbert", {"rope_scaling": {"rope_type": "yarn"}}),
        ("modernbert", {"rope_parameters": {"full_attention": {"rope_type": "linear"}}}),
        ("modernbert", {"classifier_pooling": "max"}),
        ("modernbert", {"local_attention": 1}),
    ],
)
def test_what_a_family_would_compute_otherwise_is_refused_by_its_key(edited, family, changes):
    with pytest.raises(BertologyError, match=next(iter(changes))):
        load_checkpoint(edited(family, config=changes))


def test_idle_and_unknown_keys_change_nothing_and_survive(edited, tiny, tmp_path):
    changes = {
        "use_cache": False,
        "bos_token_id": 7,
        "eos_token_id": 8,
        "is_encoder_decoder": True,
        "output_hidden_states": True,
        "output_attentions": True,
        "return_dict": True,
        "label2id": {"a": 0},
        "chunk_size_feed_forward": 1,
        "attn_implementation": "eager",
        "experts_implementation": "eager",
        "fusion_config": {},
        "dtype": "float32",
        "torch_dtype": "float32",
        "transformers_version": "4.6.0",
        "name_or_path": "lab/tiny",
    }
    assert set(changes) == set(IDLE)
    changes |= {"lab": {"notes": [1, 2]}, "pruned_heads": {}, "position_embedding_type": "absolute"}
    assert_same_logits(folder := edited(config=changes))
    checkpoint = load_checkpoint(folder)
    assert checkpoint.fingerprint() == tiny().checkpoint.fingerprint()
    assert saved_config(checkpoint, tmp_path / "saved").items() >= changes.items()


@pytest.mark.parametrize(
    ("family", "head"), [*product(ENCODERS, ["masked_word", "sequence", "span"]), ("gpt2", "next_word")]
)
def test_saving_keeps_all_that_transformers_wrote(tiny, tiny_folder, tmp_path, family, head):
    before = json.loads((tiny_folder(family, head) / "config.json").read_text())
    assert saved_config(tiny(family, head).checkpoint, tmp_path / "saved").items() >= before.items()


@pytest.mark.parametrize("place", [0, -1])
def test_roberta_gives_no_position_to_a_pad_token_id_that_is_another_piece(edited, tiny, tmp_path, place):
    """As where a model was trained with RoBERTa's default config and a vocabulary in another order."""
    folder = edited("roberta", "masked_word", config={"pad_token_id": tiny("roberta").encode(TEXT).ids[place]})
    assert_same_logits(folder)
    assert_same_logits(save_checkpoint(load_checkpoint(folder), tmp_path / "saved"))


@pytest.mark.parametrize(
    ("id2label", "label2id", "said"),
    [
        ({"1": "a", "2": "b", "3": "c"}, {"a": 1, "b": 2, "c": 3}, "names an output 3.*0 is LABEL_0, 1 is a"),
        ({"0": "a", "1": "b", "2": "c"}, {"b": 0, "a": 1, "c": 2}, "says that 0 is b.*0 is a"),
        ({str(n): f"LABEL_{n}" for n in range(3)}, {"a": 0, "b": 1, "c": 2}, "says that 0 is a"),
        ({"0": "a", "1": "b", "2": "c"}, {f"LABEL_{n}": n for n in range(3)}, None),
    ],
)
def test_label_names_that_disagree_are_told_and_survive(edited, tmp_path, id2label, label2id, said):
    names = {"id2label": id2label, "label2id": label2id}
    with collect_notices() as notices, show_notices(lambda _: None):
        checkpoint = load_checkpoint(edited(head="sequence", config=names))
    assert re.search(said, notices[0]) if said else not notices
    assert saved_config(checkpoint, tmp_path / "saved").items() >= names.items()


def test_distilbert_takes_berts_names_for_its_sizes(edited, tmp_path):
    assert_same_logits(folder := edited("distilbert", config={"num_attention_heads": 2}))
    assert saved_config(load_checkpoint(folder), tmp_path / "saved")["n_heads"] == 2


def test_what_described_the_old_head_or_the_old_weights_is_not_saved(edited, tmp_path):
    stale = {"finetuning_task": "mnli", "num_labels": 3, "problem_type": "single_label_classification"}
    source = load_checkpoint(edited("bert", "sequence", config={**stale, "lab": "ours", "torch_dtype": "float16"}))
    assert saved_config(source, tmp_path / "same").items() >= stale.items()
    with pytest.warns(BertologyWarning, match="replaced"):
        saved = saved_config(with_head(source, "span"), tmp_path / "tuned")
    assert (saved["lab"], saved["torch_dtype"]) == ("ours", "float32")
    assert not saved.keys() & {*stale, "id2label", "label2id"}
    assert load_oracle(tmp_path / "tuned", "span")[0].config.num_labels == 2


@pytest.mark.parametrize(
    ("head", "problem", "flags"),
    [
        ("sequence", "regression", (True, False)),
        ("sequence", "multi_label_classification", (False, True)),
        ("number", "multi_label_classification", (False, True)),
        ("number", "regression", (False, False)),
    ],
)
def test_the_problem_type_is_read_and_saved(tiny, edited, tmp_path, head, problem, flags):
    checkpoint = load_checkpoint(edited("bert", head, config={"problem_type": problem}))
    assert (checkpoint.model.config.regression, checkpoint.model.config.multi_label) == flags
    assert saved_config(checkpoint, tmp_path / "saved")["problem_type"] == problem
    if problem == "regression":
        assert checkpoint.fingerprint() == tiny("bert", head).checkpoint.fingerprint()


@pytest.mark.parametrize(
    "changes", [{"problem_type": "ranking"}, {"classifier_dropout": 2}, {"initializer_range": "a"}]
)
def test_an_impossible_value_is_refused(edited, changes):
    with pytest.raises(BertologyError, match=next(iter(changes))):
        load_checkpoint(edited(config=changes))


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta", *NEW_ENCODERS])
@pytest.mark.parametrize("head", ["sequence", "token", "span", "choice"])
def test_a_head_has_the_dropout_that_it_has_in_transformers(edited, tmp_path, monkeypatch, family, head):
    """Dropout is replaced by a scaling with its rate, so that equal logits mean equal rates in equal places."""
    rates = {"hidden_dropout_prob": 0.05, "attention_probs_dropout_prob": 0.15, "classifier_dropout": 0.5}
    rates = {
        "distilbert": {"dropout": 0.05, "attention_dropout": 0.15, "seq_classif_dropout": 0.5, "qa_dropout": 0.3},
        "modernbert": {
            "embedding_dropout": 0.05,
            "attention_dropout": 0.15,
            "mlp_dropout": 0.3,
            "classifier_dropout": 0.5,
        },
        "albert": rates | {"classifier_dropout_prob": 0.3},
        "electra": rates | {"summary_last_dropout": 0.3},
    }.get(family, rates)
    folder = edited(family, head, config=rates)
    checkpoint, (model, tokenizer) = load_checkpoint(folder, device="cpu"), load_oracle(folder, head)
    monkeypatch.setattr(torch.nn.functional, "dropout", lambda x, p, training=True, inplace=False: x * (1 - p))
    monkeypatch.setattr("bertology.model.dropout._LEVELS", 1)  # too coarse for any rate, so ours calls torch's
    inputs = tokenizer(TEXT, return_tensors="pt")
    found = model.train()(**{name: value[None] if head == "choice" else value for name, value in inputs.items()})
    expected = torch.stack([found.start_logits, found.end_logits], -1) if head == "span" else found.logits
    batch = checkpoint.tokenizer.batch([checkpoint.tokenizer.encode(TEXT)])
    ours = checkpoint.model.train().predict(batch, head, {"layer.*.pattern": lambda *_: None})
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=0)
    assert saved_config(checkpoint, tmp_path / "saved").items() >= rates.items()
    still = Bert(checkpoint.model.config.with_dropout(0.0), weights=checkpoint.model.state_dict())
    monkeypatch.undo()
    torch.testing.assert_close(still.train().predict(batch, head), checkpoint.model.eval().predict(batch, head))


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta"])
@pytest.mark.parametrize("head", ["masked_word", "sequence"])
def test_a_head_that_is_declared_but_absent_leaves_an_encoder(edited, tiny, family, head):
    name = tiny(family, "encoder").config.document["architectures"][0].removesuffix("Model")
    folder = edited(family, "encoder", config={"architectures": [name + HEADS[head].removeprefix("AutoModel")]})
    with pytest.warns(BertologyWarning, match=f"declares a {head} head .* as an encoder"):
        wb = Workbench.load(folder, device="cpu")
    assert wb.checkpoint.fingerprint() == tiny(family, "encoder").checkpoint.fingerprint()
    with pytest.raises(BertologyError, match=f"no {head} head"):
        wb.run(TEXT).outputs[head]


def test_one_absent_pretraining_head_leaves_the_other(edited):
    tensors = load_file((folder := edited()) / "model.safetensors")
    save_file({k: v.clone() for k, v in tensors.items() if "seq_relationship" not in k}, folder / "model.safetensors")
    with pytest.warns(BertologyWarning, match="declares a next_sentence head"):
        assert_same_logits(folder)
