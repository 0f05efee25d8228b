"""What a pass without hooks leaves out must not change its answer: padding, and the last layer's keys and values."""

from dataclasses import replace

import pytest
import torch

from bertology.model import layers
from bertology.model.bert import Bert
from bertology.model.hooks import Recorder
from bertology.model.text.batch import in_batches
from support.models import ALL_FAMILIES, load_oracle

LONG = "the old cat sat on the mat and the dog sat on the cat"
TEXTS = [LONG, LONG.replace("old", "dog"), "we", "the cat sat", "a dog sat", LONG]


def batch_of(wb, **options):
    return wb.tokenizer.batch([wb.encode(text) for text in TEXTS], **options)


@pytest.mark.parametrize("family", ALL_FAMILIES)
def test_without_padding_each_text_gets_what_transformers_gives_it_alone(tiny, tiny_folder, family):
    wb, (oracle, _) = tiny(family, "encoder"), load_oracle(tiny_folder(family, "encoder"), "encoder")
    batch, recorder = batch_of(wb, skips_padding=True), Recorder()
    hidden = wb.model(batch, {"layer.1.mlp_out": recorder})
    assert recorder.values["layer.1.mlp_out"].shape[:2] == (1, batch.mask.sum())
    last = wb.model(batch, positions=batch.mask.sum(1, keepdim=True) - 1)
    for row, text in enumerate(batch.alignments):
        expected = oracle(torch.tensor([text.ids])).last_hidden_state[0]
        torch.testing.assert_close(hidden[row, : len(text)], expected, atol=1e-4, rtol=0)
        torch.testing.assert_close(last[row, 0], expected[-1], atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", ALL_FAMILIES)
@pytest.mark.parametrize("few", [True, False])
def test_the_shortcuts_give_every_weight_the_gradient_of_the_plain_pass(tiny, monkeypatch, family, few):
    monkeypatch.setattr(layers, "are_few", lambda *_: few)
    wb = tiny(family, "encoder")
    model = Bert(wb.config, weights=wb.model.state_dict()).double().eval()
    batch, weights = batch_of(wb), [weight for weight in model.parameters() if weight.requires_grad]
    positions = torch.stack([batch.mask.sum(1) - 1, torch.zeros(len(batch), dtype=torch.long)], 1)
    plain, short = layers.take(model(batch), positions), model(replace(batch, skips_padding=True), positions=positions)
    torch.testing.assert_close(short, plain)
    direction = torch.randn_like(plain)
    torch.testing.assert_close(
        *(torch.autograd.grad(one, weights, direction, materialize_grads=True) for one in (short, plain))
    )


def test_few_queries_drop_attention_where_the_plain_pass_does(tiny, monkeypatch):
    """With a scaling for dropout, a row of attention no longer sums to 1, which the values' bias must follow."""
    monkeypatch.setattr(layers, "are_few", lambda *_: True)
    monkeypatch.setattr("bertology.model.dropout._LEVELS", 1)
    monkeypatch.setattr(torch.nn.functional, "dropout", lambda x, p: x * (1 - p))
    wb = tiny("bert", "encoder")
    model = Bert(wb.config.with_dropout(0.4), weights=wb.model.state_dict()).train()
    torch.nn.init.normal_(model.block(wb.config.layers).attention.qkv.bias)
    batch, first = batch_of(wb), torch.zeros(len(TEXTS), 1, dtype=torch.long)
    torch.testing.assert_close(model(batch, positions=first), model(batch)[:, :1], atol=1e-4, rtol=0)


@pytest.mark.parametrize("call", ["embed", "score", "cloze", "embed_sentences"])
def test_a_users_hook_still_sees_a_row_for_each_text(tiny, call):
    data = {
        "embed": [text.split() for text in TEXTS],
        "cloze": [{"text": f"{text} [MASK]", "target": "cat"} for text in TEXTS],
    }.get(call, TEXTS)
    shapes = []

    def look(value, context):
        shapes.append((value.shape[:2], context.mask.shape, context.mask.all()))

    getattr(tiny(), call)(data, hooks={"layer.1.mid": look})
    assert all(seen == mask for seen, mask, _ in shapes) and not all(is_full for *_, is_full in shapes)


def test_batches_that_skip_padding_are_filled_with_texts_of_several_lengths():
    lengths = [*range(10, 40), 300, 2]
    batches = [some for _, some in in_batches(lengths, int, budget=256, skips_padding=True)]
    assert sorted(length for some in batches for length in some) == sorted(lengths)
    assert batches[0] == [300] and all(256 - 40 < sum(some) <= 256 for some in batches[1:-1])


@pytest.mark.parametrize("family", ALL_FAMILIES)
@pytest.mark.parametrize("shorter", [[], ["the old cat"]])
def test_tokens_that_repeat_in_their_place_are_projected_once_in_the_first_layer(tiny, monkeypatch, family, shorter):
    wb, rows = tiny(family, "encoder"), []
    texts = [wb.encode(text) for text in [LONG, LONG.replace("old", "dog")] * 3 + shorter]
    texts[0] = replace(texts[0], segments=(1,) * len(texts[0]))
    batch = wb.tokenizer.batch(texts, skips_padding=True)
    kind = type(wb.model.block(1).attention.qkv)
    forward, first = kind.forward, wb.model.block(1).attention.qkv

    def counted(module, x):
        rows.extend([x.shape[:-1].numel()] * (module is first))
        return forward(module, x)

    monkeypatch.setattr(kind, "forward", counted)
    hidden = wb.model(batch)
    assert rows[0] < batch.mask.sum() / 2
    expected = wb.model(replace(batch, skips_padding=False))
    torch.testing.assert_close(hidden[batch.mask], expected[batch.mask], atol=1e-4, rtol=0)


def test_torchs_own_hooks_see_a_plain_pass(tiny, monkeypatch):
    monkeypatch.setattr(layers, "are_few", lambda *_: True)
    wb, shapes = tiny(), []
    rows, last = [{"text": f"{text} [MASK]", "target": "cat"} for text in TEXTS], wb.config.layers
    expected = wb.cloze(rows, hooks={f"layer.{last}.{part}": lambda value, _: 0 * value for part in "qkv"}).frame
    with (
        wb.model.block(last).attention.qkv.register_forward_hook(lambda _, __, out: 0 * out),
        wb.model.block(1).register_forward_hook(lambda _, __, out: shapes.append(len(out))),
    ):
        found = wb.cloze(rows).frame
    assert found["logit"].tolist() == pytest.approx(expected["logit"].tolist(), abs=1e-4)
    assert found["logit"].tolist() != pytest.approx(wb.cloze(rows).frame["logit"].tolist(), abs=1e-3)
    assert shapes == [len({*TEXTS})]
