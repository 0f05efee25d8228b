"""Everything that runs a model, on a stand-in for Apple's MPS."""

import pandas as pd
import pytest
import torch

from bertology.workbench import Workbench, ablate, cut, finetune, pretrain
from bertology.workbench.analyses.attribution.methods import ATTRIBUTION_METHODS
from support.contract import CALLS, EXPLAINED, PROMPTS, TEXTS, TREES
from support.mps import fake_mps

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.BertologyWarning")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with fake_mps():
        result = pretrain(
            ["the cat sat . the dog sat ." * (count + 1) for count in range(10)], out=tmp_path_factory.mktemp("run"),
            size="1L/32H/2A", vocab_size=60, steps=4, batch_tokens=256, evaluation_tokens=256, dropout=0.1,
        )  # fmt: skip
    assert result.provenance["machine"]["device"] == "mps" and result.finished
    return result.folder


@pytest.mark.parametrize(
    "mistake",
    [
        lambda there: there.double(),
        lambda there: there.sum(dtype=torch.float64),
        lambda there: there.to("cpu", torch.float64),
        lambda there: torch.zeros(2, dtype=torch.float64).to(there.device),
        lambda there: torch.tensor([1.0], dtype=torch.float64, device=there.device),
        lambda there: there[:1].detach().numpy(),
        lambda there: there + torch.ones(2),
    ],
)
def test_the_stand_in_refuses_what_the_device_does(mistake):
    with fake_mps():
        there = torch.ones(2, device="mps")
        assert there.cpu().double().numpy().sum() == 2
        with pytest.raises((TypeError, RuntimeError), match=r"(?i)mps"):
            mistake(there)


def frame(folder, device, name):
    wb = Workbench.load(folder, device=device)
    assert wb.model.device.type == device
    found = getattr(wb, name)(**CALLS[name].options)
    return (found[0] if isinstance(found, list) else found).frame


@pytest.mark.parametrize("name", CALLS)
def test_an_analysis_gives_the_numbers_of_the_cpu(name, run, tiny_folder, tmp_path, monkeypatch):
    folder = run if CALLS[name].model == "run" else tiny_folder(*CALLS[name].tiny)
    with fake_mps():
        found = frame(folder, "mps", name)
    monkeypatch.setenv("BERTOLOGY_CACHE", str(tmp_path / "other"))
    pd.testing.assert_frame_equal(found, frame(folder, "cpu", name), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    "ask",
    [
        *(lambda wb, one=one: wb.attribute(**EXPLAINED, method=one).frame for one in ATTRIBUTION_METHODS),
        *(lambda wb, one=one: wb.run("a cat").attention_map(view=one).frame for one in ("raw", "norm", "rollout")),
        lambda wb: wb.run("the dogsled").attention_map("1-1", words=True).frame,
        lambda wb: wb.run("a cat").query_key("1-1", 1, 2).frame,
        lambda wb: wb.intervene(**EXPLAINED, hooks=wb.mean_ablate("1-1", reference=TEXTS)).frame,
        lambda wb: wb.intervene(**EXPLAINED, hooks=[ablate(neurons="1:3"), cut(context="left")]).frame,
        lambda wb: wb.score(TEXTS, hooks=wb.erase("upos", train=TREES, layer=1, random=True)).frame,
        lambda wb: wb.patch_activations(data=PROMPTS, by="head").frame,
        lambda wb: wb.head_importance(PROMPTS).frame,
        lambda wb: wb.prune_heads(PROMPTS, counts=[4], draws=1).frame,
        lambda wb: wb.probe("upos", train=TREES, layers="1", controls="all").frame,
        lambda wb: pd.DataFrame(wb.embed([["the", "cat"] * 100])[0][1].cpu().numpy()),
    ],
)
def test_and_so_do_other_methods_views_and_hooks(ask, tiny_folder, tmp_path, monkeypatch):
    with fake_mps():
        found = ask(Workbench.load(tiny_folder()))
    monkeypatch.setenv("BERTOLOGY_CACHE", str(tmp_path / "other"))
    pd.testing.assert_frame_equal(found, ask(Workbench.load(tiny_folder(), device="cpu")), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("task", "file"),
    [
        ("classes", "pairs-test.tsv"),
        ("number", "numbers-test.tsv"),
        ("upos", "test.conllu"),
        ("squad", "questions-test.json"),
        ("swag", "choices-test.csv"),
    ],
)
def test_each_kind_of_head_is_trained_and_read(task, file, untrained, generated, tmp_path):
    with fake_mps():
        result = finetune(untrained(), task=task, train=generated / file, out=tmp_path / "a", epochs=1, device="mps")
        found = Workbench.load(result.folder).predict(generated / file).frame
    pd.testing.assert_frame_equal(found, Workbench.load(result.folder, device="cpu").predict(generated / file).frame)
