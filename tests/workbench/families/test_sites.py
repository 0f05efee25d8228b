"""Hook sites mean the same in every family."""

from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch

from bertology.model.sites import all_sites
from bertology.workbench import BertologyError, Workbench, ablate, cut
from bertology.workbench.core import forward
from support.models import ALL_FAMILIES, load_oracle

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.BertologyWarning")

TEXT = "the keys to the old wooden cabinet in the hall are on the table"
every_family = pytest.mark.parametrize("family", ALL_FAMILIES)


def close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


@every_family
def test_a_hook_at_any_site_changes_the_output(tiny, family):
    wb = tiny(family, "sequence")
    intact = wb.run(TEXT).logits
    for site in all_sites(wb.config):
        assert not wb.run(TEXT, hooks={site.name: lambda value, _: value.flip(-1)}, keep=()).logits.allclose(intact), (
            site
        )


@every_family
def test_the_sites_fit_together(tiny, family):
    wb = tiny(family)
    trace, block = wb.run(TEXT), wb.model.block(2)
    at = {site.part: trace[site.name] for site in all_sites(wb.config) if site.layer == 2}
    first, second = (torch.nn.Identity(),) * 2 if wb.config.pre_norm else (block.attention_norm, block.mlp_norm)
    close(at["in"], trace["layer.1.out"])
    close(at["mid"], first(at["in"] + at["attn_out"]))
    close(at["out"], second(at["mid"] + at["mlp_out"]))
    close(at["z"], at["scores"].softmax(-1) @ at["v"])
    close(trace["final"], trace.hidden[-1])
    assert trace["final"].equal(trace["layer.3.out"]) != wb.config.pre_norm
    if wb.config.gated:
        close(at["mlp_post"], torch.nn.functional.gelu(at["mlp_pre"]) * at["mlp_linear"])


@every_family
def test_a_pass_may_resume_or_compute_some_positions_only(tiny, family):
    wb = tiny(family)
    batch, positions = wb.tokenizer.batch([wb.encode(TEXT), wb.encode("we sleep")]), torch.tensor([[9, 0], [1, 1]])
    for layer in (2, 3):
        close(wb.model(batch, stop=layer, positions=positions), wb.model(batch, stop=layer)[[[0], [1]], positions])
        resumed = wb.model(
            wb.tokenizer.batch([wb.encode(TEXT)]), resume=(layer, wb.run(TEXT)[f"layer.{layer}.out"][None])
        )
        close(resumed[0], wb.model(batch)[0])


@pytest.mark.parametrize(
    ("family", "site", "reason"),
    [
        ("modernbert", "embed.position", "turns its q and k"),
        ("gpt2", "embed.segment", "no segment"),
        ("bert", "layer.1.mlp_linear", "no gate"),
    ],
)
def test_a_site_that_a_family_lacks_is_refused_with_the_reason(tiny, family, site, reason):
    with pytest.raises(BertologyError, match=reason):
        tiny(family).run(TEXT)[site]


def test_each_pass_of_a_shared_block_is_hooked_on_its_own(tiny, tiny_folder):
    model, tokenizer = load_oracle(tiny_folder("albert"))
    passes = []

    def second_only(_, inputs):
        passes.append(None)
        return inputs[0] * (torch.arange(32) // 8 != 2) if len(passes) == 2 else None

    model.albert.encoder.albert_layer_groups[0].albert_layers[0].attention.dense.register_forward_pre_hook(second_only)
    expected = model(**tokenizer(TEXT, return_tensors="pt")).logits[0]
    close(tiny("albert").run(TEXT, hooks=ablate("2-3")).logits, expected)
    assert len(tiny("albert").model.blocks) == 1


@pytest.mark.parametrize("options", [{"method": "gradient-x-input"}, {"baseline": "zero"}])
def test_what_scales_an_embedding_is_refused_where_that_does_nothing(tiny, options):
    wb, text = tiny("modernbert"), "the cat [MASK] here"
    doubled = wb.run(text, hooks={"embed.token": lambda value, _: 2 * value})
    torch.testing.assert_close(doubled.logits, wb.run(text).logits, atol=0.01, rtol=0)
    with pytest.raises(BertologyError, match="straight into a LayerNorm"):
        wb.attribute(text, target="is", **options)
    assert "gradient-x-input" not in wb.faithfulness(text, target="is", steps=2, draws=1).methods


@pytest.mark.parametrize("family", ["modernbert", "mpnet", "gpt2"])
@pytest.mark.parametrize("hooks", [None, cut("5:3", heads="2-*")])
def test_a_long_trace_gives_the_attention_that_it_did_not_keep(tiny, monkeypatch, family, hooks):
    whole = tiny(family).run(TEXT, hooks=hooks)
    monkeypatch.setattr(forward, "_MOST_WEIGHTS", 0)
    long = tiny(family).run(TEXT, hooks=hooks)
    assert "layer.1.pattern" not in long._values and "layer.1.pattern" in whole._values
    for site in ("layer.*.pattern", "layer.*.head.2.scores"):
        close(long[site], whole[site])
    for view in ("raw", "norm", "rollout"):
        found = long.attention_map("2-1,3-4", view=view, words=True, tokens=range(3, 9)).weights
        np.testing.assert_allclose(
            found, whole.attention_map("2-1,3-4", view=view, words=True).weights[:, 3:9, 3:9], atol=1e-5
        )


def test_what_would_not_fit_in_memory_is_refused(tiny, monkeypatch):
    wb = tiny("modernbert")
    monkeypatch.setattr(forward, "_MOST_WEIGHTS", 0)
    trace = wb.run(TEXT)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=5000))
    assert trace.attention_map("2-1").weights.shape == (1, 16, 16)
    for work, advice in (
        (lambda: trace.attention, "fewer layers or heads"),
        (trace.attention_map, "a range of tokens"),
        (lambda: wb.run(TEXT), "keep="),
        (lambda: wb.head_statistics([TEXT]), "max_length"),
    ):
        with pytest.raises(BertologyError, match=advice):
            work()


@every_family
def test_bfloat16_is_close(tiny, tiny_folder, family):
    found = Workbench.load(tiny_folder(family), precision="bfloat16").embed([TEXT.split(), ["we", "sleep"]])[0]
    assert torch.cosine_similarity(found, tiny(family).embed([TEXT.split()])[0], -1).mean() > 0.99
