"""Pretraining that goes on from a given encoder."""

import json
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier

from bertology.model.checkpoints.tensors import rebuilt
from bertology.model.training.batches import Sampler
from bertology.model.training.loop import Trainer
from bertology.model.training.store import SplitText, _Writer
from bertology.workbench import BertologyError, Workbench, finetune, pretrain
from support.contract import LABELLED
from support.models import ENCODERS, load_oracle
from support.oracle import Oracle

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.BertologyWarning")

CORPUS = [
    f"The {noun} sat on the mat.\nThe dogs saw a {noun}.\nWe sleep." for noun in ("cat", "dog", "key", "door", "hall")
]
QUICK = {"steps": 3, "batch_tokens": 96, "evaluation_tokens": 96, "precision": "float32"}


@pytest.mark.parametrize("family", ENCODERS)
def test_it_starts_as_the_base_and_learns_the_corpus_as_transformers_sees(tiny, tiny_folder, tmp_path, family):
    base, text = tiny(family), "The cat sat on the mat."
    run = pretrain(CORPUS, base=tiny_folder(family), out=tmp_path, **{**QUICK, "steps": 12}, learning_rate=0.01)
    first = Workbench.load(tmp_path / "snapshots/step-0000000")
    torch.testing.assert_close(first.run(text).logits, base.run(text).logits)
    before, after = (
        Oracle(folder, "masked_word").token_scores(text).mean() for folder in (tiny_folder(family), tmp_path)
    )
    assert after > before + 0.5
    assert Workbench.load(tmp_path).config.max_length == base.config.max_length
    assert run.provenance["base_weights"] == base.checkpoint.fingerprint()
    assert ("nsp_accuracy" in run.metrics) == (family in ("bert", "albert"))


@pytest.mark.parametrize(("family", "head"), [("electra", "replaced"), ("mpnet", "encoder"), ("modernbert", "token")])
def test_a_model_without_a_word_head_gets_one(tiny, tmp_path, family, head):
    run = pretrain(CORPUS, base=tiny(family, head), out=tmp_path, **QUICK)
    assert any("has no masked_word head" in notice for notice in run.notices)
    first = Workbench.load(tmp_path / "snapshots/step-0000000")
    assert first.config.outputs == ("masked_word",)
    torch.testing.assert_close(first.run("we sleep").hidden, tiny(family, head).run("we sleep").hidden)


def test_a_stopped_run_finds_its_base_and_ends_as_an_unbroken_one(tiny_folder, tmp_path, monkeypatch, cli):
    options = {"base": tiny_folder("albert"), "save_every": 1, **QUICK}
    pretrain(CORPUS, out=tmp_path / "whole", **options)
    step = Trainer._step
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Trainer, "_step", lambda self: step(self) if self.position.step < 2 else 1 / 0)
        pretrain(CORPUS, out=tmp_path / "broken", **options)
    with pytest.raises(BertologyError, match=r"was started from .*albert"):
        pretrain(CORPUS, out=tmp_path / "broken", base=tiny_folder("bert"), resume=True)
    pretrain(CORPUS, out=tmp_path / "broken", resume=True)
    whole, broken = (Workbench.load(tmp_path / name) for name in ("whole", "broken"))
    assert whole.checkpoint.fingerprint() == broken.checkpoint.fingerprint()
    # It was trained with segment ids, so transformers must give them.
    assert load_oracle(tmp_path / "whole")[1]("a", "b")["token_type_ids"][-1] == 1


def test_the_command(tiny_folder, tmp_path, cli):
    (tmp_path / "corpus.txt").write_text("\n\n".join(CORPUS))
    flags = ["--steps", 2, "--batch-tokens", 96, "--set", "evaluation_tokens=96", "--whole-word"]
    done = cli(
        "pretrain", tmp_path / "corpus.txt", "--base", tiny_folder("modernbert"), "--out", tmp_path / "run", *flags
    )
    assert done.status == 0 and "mlm_loss" in done.out
    assert json.loads((tmp_path / "run/config.json").read_text())["model_type"] == "modernbert"


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("gpt2", {}, "predicts the next word"),
        ("bert", {"size": "tiny"}, "size is for a new model"),
        ("bert", {"lengths": [64]}, "takes 48 tokens"),
        ("bert", {"vocab": "vocab.txt"}, "not both"),
        ("mpnet", {"next_sentence": True}, "no head for the next sentence"),
    ],
)
def test_what_cannot_be_done_is_refused(tiny_folder, tmp_path, family, options, message):
    with pytest.raises(BertologyError, match=message):
        pretrain(CORPUS, base=tiny_folder(family), out=tmp_path / "run", **QUICK, **options)
    assert not (tmp_path / "run").exists()


def test_the_base_is_never_written_over(tiny, tmp_path):
    saved = tiny().save(tmp_path / "model")
    with pytest.raises(BertologyError, match="would write over its base"):
        pretrain(CORPUS, base=saved, out=saved, overwrite=True, **QUICK)


@pytest.mark.parametrize("family", ["modernbert", "roberta", "albert", "mpnet"])
def test_a_document_gets_the_pieces_of_running_text(tiny, tmp_path, family):

    tokenizer, lines = tiny(family).tokenizer, ("The cat sat. The dog saw a key.", "We sleep.")
    with ExitStack() as files:
        writer = _Writer(tmp_path, "part", tokenizer, files)
        writer.add(lines)
        writer.finish()
    assert tuple(np.fromfile(tmp_path / "part.tokens", "<u2")) == tokenizer.encode(" ".join(lines)).ids[1:]


@pytest.mark.parametrize("sentences", [3, 100], ids=["short documents", "long documents"])
def test_pairs_for_sentence_order_differ_in_their_order_alone(tiny, sentences):
    """Each token is its own place, beyond the vocabulary, but for the [SEP] that closes a document."""
    random, tokenizer = np.random.default_rng(0), tiny("albert").tokenizer
    lengths = random.integers(3, 15, size=(300, sentences))
    lengths[:, -1] += 1
    starts = np.concatenate([[0], lengths.cumsum()[:-1]]).reshape(lengths.shape)
    tokens = 1000 + np.arange(lengths.sum())
    tokens[starts[:, 0] - 1] = tokenizer.sep_id
    text = SplitText(tokens, starts[:, 0], starts.ravel(), starts[:, 1:].ravel())
    ids, segments, swapped = Sampler(text, tokenizer, order=True)._pairs(random, 4000, 67)

    sizes, rows = (segments == 0).sum(1) - 2, np.arange(4000)
    first, second = ids[:, 1] - 1000, ids[rows, sizes + 2] - 1000
    assert ((second < first) == swapped).all() and np.isin([first, second], starts).all()
    assert (abs(first - second) >= sizes).all() and (ids[rows, 2 * sizes + 1] - 1000 == second + sizes - 1).all()
    assert (starts[:, 0].searchsorted(first, "right") == starts[:, 0].searchsorted(second, "right")).all()
    ends = [np.isin(start + sizes, [*starts.ravel(), *(starts[:, 0] - 1)]) for start in (first, second)]
    shape = np.column_stack([sizes, *ends, ids[:, 1:-1] == tokenizer.sep_id])
    assert cross_val_score(DecisionTreeClassifier(max_depth=5, random_state=0), shape, swapped).mean() < 0.54
    # Full stops show how long each part's first sentence is.
    one, other = (np.minimum(sizes, lengths.ravel()[starts.ravel().searchsorted(at)]) for at in (first, second))
    assert np.where(one == other, 0.5, (other > one) == swapped).mean() == pytest.approx(0.5, abs=0.03)


def test_a_pooler_that_is_dropped_is_named(tiny, tmp_path):
    config = replace(tiny("albert").config, outputs=("masked_word",))
    base = Workbench(replace(tiny("albert").checkpoint, model=rebuilt(tiny("albert").model, config, seed=0)))
    found = pretrain(CORPUS, base=base, out=tmp_path / "run", steps=1, batch_tokens=96, precision="float32")
    assert any("pooler" in notice and "dropped" in notice for notice in found.notices)


def test_fine_tuning_keeps_modernberts_head_layer_and_knows_shared_layers(tiny, tmp_path):
    options = {"task": "classes", "train": LABELLED, "dev": LABELLED, "epochs": 1}
    finetune(tiny("modernbert"), out=tmp_path / "a", learning_rate=1e-9, **options)
    kept = load_oracle(tmp_path / "a", "sequence")[0].head.dense.weight
    torch.testing.assert_close(kept, tiny("modernbert").model.heads["masked_word"].dense.weight)
    with pytest.raises(BertologyError, match="share their weights"):
        finetune(tiny("albert"), out=tmp_path / "b", freeze=1, **options)
    with pytest.raises(BertologyError, match="no encoder"):
        finetune(tiny("gpt2"), out=tmp_path / "c", **options)
