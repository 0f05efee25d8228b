import math

import pytest
import torch
import torch.nn.functional as F

from bertology.model import BertologyError, BertologyWarning
from bertology.model.bert import Bert
from bertology.model.checkpoints import Checkpoint
from bertology.model.config import BertConfig
from bertology.workbench import Workbench
from support.models import load_oracle


def small(tiny, **settings):
    tokenizer = tiny().tokenizer
    config = BertConfig.sized("2L/64H/2A", vocab_size=tokenizer.vocab_size, max_length=32, **settings)
    return Workbench(Checkpoint(Bert(config).eval().requires_grad_(False), tokenizer))


@pytest.mark.parametrize(
    ("size", "count"),
    [("tiny", 4_385_920), ("4L/256H", 11_170_560), ("base", 109_482_240), ("24L/1024H", 335_141_888)],
)
def test_sizes_have_the_published_numbers_of_parameters(size, count):
    assert BertConfig.sized(size).parameters == count


def test_the_count_is_that_of_the_real_modules():
    model = Bert(BertConfig.sized("tiny", outputs=()))
    assert sum(weight.numel() for weight in model.parameters()) == 4_385_920


@pytest.mark.parametrize(
    ("size", "message"),
    [("huge", "Unknown size"), ("2L/100H", "multiple of 64"), ("0L/64H", "layers"), ("9000L/65536H", "GiB")],
)
def test_impossible_sizes_are_refused(size, message):
    with pytest.raises(BertologyError, match=message):
        Bert(BertConfig.sized(size))


def test_sinusoidal_positions_follow_the_formula_and_open_in_transformers(tiny, tmp_path):
    wb = small(tiny, positions="sinusoidal")
    trace = wb.run("the cat sat on the mat")
    table, angle = trace["embed.position"] / trace["embed.position"][0, 1], 5 / 10000 ** (6 / 64)
    assert table[5, 6:8].tolist() == pytest.approx([math.sin(angle), math.cos(angle)], abs=1e-5)
    assert not Bert(wb.config).embeddings.position.requires_grad
    model, tokenizer = load_oracle(wb.save(tmp_path / "model"))
    torch.testing.assert_close(
        trace.logits, model(**tokenizer("the cat sat on the mat", return_tensors="pt")).logits[0]
    )
    assert Workbench.load(tmp_path / "model").config == wb.config


def test_a_left_to_right_model_sees_no_later_word_and_pools_from_its_last_token(tiny, tmp_path):
    wb = small(tiny, causal=True, outputs=("sequence",), labels=("no", "yes"))
    one, other = wb.run("the cat sat"), wb.run("the cat sleeps")
    assert one.hidden[:, :3].equal(other.hidden[:, :3]) and not one.logits.equal(other.logits)
    assert not one.attention.triu(1).any()
    batch = wb.tokenizer.batch([wb.encode("the cat sat on the mat"), one.alignment])
    torch.testing.assert_close(wb.model.predict(batch, "sequence")[1], one.logits)
    with pytest.warns(BertologyWarning, match="transformers cannot express"):
        wb.save(tmp_path / "model")
    assert Workbench.load(tmp_path / "model").run("the cat sat").logits.equal(one.logits)


def test_bfloat16_is_close_and_recorded(tiny, tiny_folder):
    wb = Workbench.load(tiny_folder(), precision="bfloat16")
    ours, exact = wb.run("the cat sat").hidden, tiny().run("the cat sat").hidden
    assert ours.dtype == torch.float32 and not ours.equal(exact)
    assert F.cosine_similarity(ours.cpu(), exact, dim=-1).min() > 0.995
    assert wb.provenance()["precision"] == "bfloat16"
