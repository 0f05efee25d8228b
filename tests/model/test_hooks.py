import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from bertology.model import BertologyError
from bertology.model.sites import HEAD_PARTS, all_sites, parse_heads, parse_layers
from support.models import load_oracle

TEXT = "the cat sat on the [MASK] ."


def close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=2e-5, rtol=1e-4)


def zero(value, context):
    return torch.zeros_like(value)


def test_sites_hold_what_the_modules_of_transformers_compute(tiny, tiny_folder):
    model, tokenizer = load_oracle(tiny_folder(), "pretraining")
    block, seen = model.bert.encoder.layer[1], {}
    modules = {
        "q": block.attention.self.query,
        "k": block.attention.self.key,
        "v": block.attention.self.value,
        "attn_out": block.attention.output.dense,
        "mid": block.attention.output.LayerNorm,
        "mlp_pre": block.intermediate.dense,
        "mlp_post": block.intermediate,
        "mlp_out": block.output.dense,
    }
    for part, module in modules.items():
        module.register_forward_hook(lambda _, inputs, output, part=part: seen.update({part: output[0]}))
    block.attention.output.dense.register_forward_pre_hook(lambda _, inputs: seen.update(z=inputs[0][0]))
    model(**tokenizer(TEXT, return_tensors="pt"))

    trace = tiny().run(TEXT)
    for part, theirs in seen.items():
        ours = trace[f"layer.2.{part}"]
        close(ours.transpose(0, 1).flatten(1) if part in HEAD_PARTS else ours, theirs)
    close(trace["layer.2.head_out"].sum(0) + block.attention.output.dense.bias, seen["attn_out"])
    close(trace["layer.2.scores"], trace["layer.2.q"] @ trace["layer.2.k"].mT / 8**0.5)
    close(trace["layer.2.in"], trace.hidden[1])
    embeddings = trace["embed.token"] + trace["embed.position"] + trace["embed.segment"]
    close(model.bert.embeddings.LayerNorm(embeddings), trace["embed.out"])


def test_heads_count_from_one_and_wildcards_add_axes(tiny):
    trace = tiny().run(TEXT)
    assert trace["layer.3.head.2.pattern"].equal(trace.attention[2, 1])
    assert trace["layer.*.head.2.pattern"].equal(trace.attention[:, 1])
    assert trace["layer.*.head.*.pattern"].equal(trace.attention)
    assert trace["layer.0.out"].equal(trace.hidden[0])


def every_site(wb):
    whole = [site.name for site in all_sites(wb.config)]
    return whole + [f"layer.{layer}.head.3.{part}" for layer in (1, 3) for part in HEAD_PARTS]


def test_every_site_can_be_replaced_and_its_gradient_matches_finite_differences(tiny):
    wb = tiny()

    def number(trace):
        return trace.outputs["next_sentence"][0] + trace.logits[6, 9]

    plain = wb.run(TEXT, gradients=True)
    generator = torch.Generator().manual_seed(0)
    for site in every_site(wb):
        direction = torch.randn(plain[site].shape, generator=generator)
        ends = [wb.run(TEXT, hooks={site: lambda v, _, d=step * direction: v + d}) for step in (0.005, -0.005)]
        close(ends[0][site], plain[site].detach() + 0.005 * direction)
        measured = (number(ends[0]) - number(ends[1])) / 0.01
        assert measured != 0, site
        expected = (plain.gradient(number(plain), site) * direction).sum()
        assert measured.item() == pytest.approx(expected.item(), rel=0.03, abs=1e-3), site


def test_a_hook_can_take_gradients_by_itself(tiny):
    seen = []

    def keep(value, context):
        seen.append(value.requires_grad_())

    tiny().run(TEXT, hooks={"layer.2.head.1.z": keep}).logits[6, 9].backward()
    trace = tiny().run(TEXT, gradients=True)
    close(seen[0].grad[0], trace.gradient(trace.logits[6, 9], "layer.2.head.1.z"))


def test_hooks_get_a_padded_batch_and_replaced_scores_let_no_padding_in(tiny):
    wb, seen = tiny(), []
    texts = [wb.encode("the cat sat on the mat"), wb.encode("a dog")]
    hooks = [{"layer.2.head.4.z": lambda value, context: seen.append((value.shape, context))}, {"layer.1.scores": zero}]
    hidden = wb.model(wb.tokenizer.batch(texts), hooks)
    ((shape, context),) = seen
    assert shape == (2, 8, 8)
    assert (context.site, context.layer, context.head) == ("layer.2.head.4.z", 2, 4)
    assert context.mask.sum(1).tolist() == [8, 4] and context.alignments == tuple(texts)
    close(hidden[1, :4], wb.run("a dog", hooks=hooks[1]).hidden[-1])


def test_editing_in_place_reaches_neither_weights_nor_earlier_sites(tiny):
    wb = tiny()
    before = wb.checkpoint.fingerprint(fresh=True)

    def wipe(value, context):
        value.zero_()

    trace = wb.run(TEXT, hooks={"embed.position": wipe, "layer.2.in": wipe})
    assert not trace["layer.2.in"].any() and trace["layer.1.out"].any()
    assert wb.checkpoint.fingerprint(fresh=True) == before


def test_a_pass_can_resume_stop_and_compute_few_positions(tiny):
    wb = tiny()
    batch = wb.tokenizer.batch([wb.encode(TEXT), wb.encode("a dog sleeps")])
    whole, positions = wb.model(batch), torch.tensor([[6, 1], [0, 3]])
    close(wb.model(batch, resume=(1, wb.model(batch, stop=1))), whole)
    close(wb.model(batch, stop=0)[0], wb.run(TEXT).hidden[0])
    expected = torch.stack([whole[0, [6, 1]], whole[1, [0, 3]]])
    close(wb.model(batch, positions=positions), expected)
    close(wb.model(batch, {"layer.3.z": lambda value, _: None}, positions=positions), expected)


def test_threads_get_their_serial_results_and_a_raising_hook_leaves_nothing(tiny):
    wb, inside, leave = tiny(), threading.Event(), threading.Event()
    intact, ablated = wb.run(TEXT).logits, wb.run(TEXT, hooks={"layer.1.head.1.z": zero}).logits

    def pause(value, context):
        inside.set()
        assert leave.wait(30)
        return zero(value, context)

    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(wb.run, TEXT, hooks={"layer.1.head.1.z": pause})
        assert inside.wait(30)
        meanwhile = wb.run(TEXT).logits
        leave.set()
    assert meanwhile.equal(intact) and other.result().logits.equal(ablated) and not intact.equal(ablated)
    with pytest.raises(ZeroDivisionError):
        wb.run(TEXT, hooks={"layer.1.z": zero, "layer.2.out": lambda value, context: 1 / 0})
    assert wb.run(TEXT).logits.equal(intact)


@pytest.mark.parametrize(
    ("family", "hooks", "message"),
    [
        ("bert", {"layer.2.patern": zero}, "Unknown hook site.*layer.2.pattern"),
        ("bert", {"embed.tokens": zero}, "Nearest: embed.token"),
        ("bert", {"layer.4.out": zero}, "layers 1 to 3"),
        ("bert", {"layer.1.head.0.z": zero}, "heads 1 to 4"),
        ("bert", {"layer.1.head.1.mid": zero}, "sites of a single head"),
        ("distilbert", {"embed.segment": zero}, "no segment embeddings"),
        ("roberta", {"pooled": zero}, "no pooler"),
        ("bert", {"layer.1.z": lambda value, _: value[0]}, r"shape \(1, 4, 9, 8\)"),
        ("bert", {"layer.1.z": 0}, "map site names to functions"),
    ],
)
def test_wrong_hooks_are_refused(tiny, family, hooks, message):
    with pytest.raises(BertologyError, match=message):
        tiny(family).run(TEXT, hooks=hooks)


def test_names_of_heads_and_layers():
    assert [head.indices for head in parse_heads("8-11, 1-1", 12, 12)] == [(7, 10), (0, 0)]
    assert parse_heads((2, 1), 2, 2) == parse_heads([(2, 1)], 2, 2) == parse_heads("2-*", 2, 2)[:1]
    assert parse_layers("7,0,2-4", 12) == [0, 2, 3, 4, 7]
    for wrong in ("0-1", "13-1", "8.11"):
        with pytest.raises(BertologyError, match="head"):
            parse_heads(wrong, 12, 12)
    with pytest.raises(BertologyError, match="No layer '13'"):
        parse_layers([13], 12)
