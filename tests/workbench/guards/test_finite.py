"""No analysis makes a number of NaN or infinity, and each says when its numbers are coarse."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch

from bertology.model import DescribedHook
from bertology.workbench import BertologyError, Workbench, probe
from bertology.workbench.core.declaration import ANALYSES
from support.contract import TREES

every_analysis = pytest.mark.parametrize("name", ANALYSES)

OTHERS = {
    "run": lambda wb, **hooks: wb.run("the cat sat", **hooks),
    "embed": lambda wb, **hooks: wb.embed([["the", "cat"]], layers=[1], **hooks),
    "erase": lambda wb, **hooks: wb.erase("upos", train=TREES, layer=1, **hooks),
}


def one_value(bad):
    def spoil(value, _):
        value = value.clone()
        value[(0,) * value.dim()] = bad
        return value

    return DescribedHook(spoil, f"one {bad}")


FAULTS = {
    "NaN": ({"embed.out": one_value(torch.nan)}, r"hook at embed\.out returned values that are not finite"),
    "infinity": ({"layer.1.head.2.z": one_value(-torch.inf)}, r"hook at layer\.1\.head\.2\.z returned"),
    "every key hidden": ({"layer.1.scores": DescribedHook(lambda v, _: v - torch.inf, "hide")}, "not finite"),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", [*ANALYSES, *OTHERS])
def test_a_hook_that_gives_what_is_not_finite_is_an_error_and_nothing_is_cached(name, fault, call, tiny):
    hooks, message = FAULTS[fault]
    with pytest.raises(BertologyError, match=message):
        OTHERS[name](tiny(), hooks=hooks) if name in OTHERS else call(name, hooks=hooks)
    assert not list(Path(os.environ["BERTOLOGY_CACHE"]).rglob("*.vectors"))


@pytest.mark.parametrize("name", [*ANALYSES, *OTHERS])
def test_weights_that_were_edited_to_hold_nan_are_an_error(name, call):
    wb = call.load("score" if name in OTHERS else name)
    wb.run("the cat")
    *_, last = wb.model.heads.parameters()
    last[0] = torch.nan
    with pytest.raises(BertologyError, match=r"the weights heads\..* are not finite"):
        OTHERS[name](wb) if name in OTHERS else call(name, wb)


def test_an_edit_that_torch_does_not_count_shows_in_the_pass(call):
    wb = call.load("fill_mask")
    call("fill_mask", wb)
    wb.model.blocks[0].mlp_in.weight.data[0, 0] = torch.inf
    for ask in (lambda: call("fill_mask", wb), lambda: OTHERS["embed"](wb)):
        with pytest.raises(BertologyError, match=r"values at layer\.\d\.out are not finite"):
            ask()


@pytest.mark.parametrize(
    ("name", "part", "place"),
    [
        ("score", "heads.masked_word", "the masked_word head"),
        ("fill_mask", "heads.masked_word", "the masked_word head"),
        ("evaluate", "heads.sequence", "the sequence head"),
        ("head_importance", "heads.sequence", "the sequence head"),
        ("next_sentence", "pooler", "pooled"),
    ],
)
def test_such_an_edit_after_the_last_layer_shows_in_the_outputs(name, part, place, call):
    wb = call.load(name)
    wb.run("the cat")
    wb.model.get_submodule(part).bias.data[0] = torch.nan
    with pytest.raises(BertologyError, match=f"values at {place} are not finite"):
        call(name, wb)


def test_an_edit_in_place_and_a_gradient_are_checked_too(tiny):
    def in_place(value, _):
        value[:, 0] = torch.nan

    with pytest.raises(BertologyError, match=r"hook at layer\.3\.out returned"):
        tiny().fill_mask("the [MASK] sat", hooks={"layer.3.out": in_place})
    with pytest.raises(BertologyError, match=r"gradient at the hook at layer\.1\.mlp_post is not finite"):
        tiny().attribute(
            "the [MASK] sat", method="saliency", hooks={"layer.1.mlp_post": lambda v, _: (v * (v > 0)).sqrt()}
        )


def test_minus_infinity_may_hide_a_key(tiny):
    hide = {"layer.*.scores": lambda value, _: value.index_fill(-1, torch.tensor([1]), -torch.inf)}
    assert (tiny().run("the cat sat", hooks=hide).attention[..., 1] == 0).all()
    assert np.isfinite(tiny().score(["the cat sat", "a dog saw the cat"], hooks=hide).scores).all()


def test_a_model_loaded_in_inference_mode_runs(tiny, tiny_folder):
    with torch.inference_mode():
        found = Workbench.load(tiny_folder(), device="cpu").run("the cat").hidden
    torch.testing.assert_close(found, tiny().run("the cat").hidden)


@pytest.mark.parametrize("mode", [torch.inference_mode, lambda: torch.autocast("cpu", torch.bfloat16)])
def test_a_callers_mode_changes_no_number(tiny, mode):
    def numbers():
        why = tiny().attribute("the cat [MASK] here", target="is", steps=4)
        return [*why.frame["score"], *tiny().score(["the cat sat"]).scores]

    with mode():
        inside = numbers()
    assert inside == numbers()


@every_analysis
def test_bfloat16_comes_with_a_notice_that_close_pairs_can_flip(name, call):
    coarse = call(name, call.load(name, precision="bfloat16"))
    assert sum("close pairs can flip" in notice for notice in coarse.notices) == 1


def test_a_traces_readings_and_a_model_given_by_name_have_it_too_and_float32_has_not(call):
    wb = call.load("score", precision="bfloat16")
    by_name = probe(wb.name, "upos", train=TREES, layers=[1], controls="none", precision="bfloat16")
    for result in (wb.run("the [MASK] sat").fill_mask(), by_name):
        assert any("close pairs can flip" in notice for notice in result.notices)
    assert call("score").notices == ()
