"""GPT-2, which has no [MASK], [CLS] or [SEP]."""

import numpy as np
import pytest
import torch

from bertology.workbench import BertologyError, Workbench, read_conllu
from support.contract import PAIRS, TREES
from support.oracle import Oracle

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.BertologyWarning")


@pytest.fixture(scope="module")
def wb(tiny):
    return tiny("gpt2")


@pytest.fixture(scope="module")
def oracle(tiny_folder):
    return Oracle(tiny_folder("gpt2"), "next_word")


def after(oracle, ids):
    return oracle.logits(input_ids=torch.tensor([ids]))[0, -1].log_softmax(-1)


def test_a_word_of_several_pieces_has_its_true_probability(wb, oracle):
    context, word = (oracle.tokenizer(text).input_ids for text in ("the cat", " zebra"))
    expected = sum(after(oracle, context + word[:at])[piece] for at, piece in enumerate(word))
    found = wb.cloze([{"text": "the cat [MASK]", "target": "zebra"}])
    assert len(word) > 2 and np.log(found.frame["probability"][0]) == pytest.approx(float(expected), abs=1e-4)
    assert not any("follows the gap" in notice for notice in found.notices)


def test_a_gap_at_the_start_is_read_at_the_token_that_starts_a_text(wb, oracle):
    expected = after(oracle, [oracle.tokenizer.bos_token_id])[oracle.tokenizer("The").input_ids[0]]
    found = wb.cloze([{"text": "[MASK] cat", "target": "The"}]).frame
    assert np.log(found["probability"][0]) == pytest.approx(float(expected), abs=1e-4)


def test_it_cannot_look_past_a_gap_but_can_fill_gaps_in_turn(wb, oracle):
    with pytest.raises(BertologyError, match="cannot look past a gap"):
        wb.fill_mask("the [MASK] saw [MASK]")
    first, second = wb.fill_mask("the [MASK] saw [MASK]", in_turn=True, top=1).frame["piece_id"]
    ids = [*oracle.tokenizer("the").input_ids, first, oracle.piece("saw")]
    assert [first, second] == [after(oracle, ids[:1]).argmax(), after(oracle, ids).argmax()]


def test_the_lens_at_a_token_predicts_the_next(wb, oracle):
    found = wb.predict_by_layer("the cat sat on", position=1, words=["saw"])
    expected = after(oracle, oracle.tokenizer("the cat").input_ids)[oracle.piece("saw")].exp()
    assert found.words[0] == "saw" and found.probabilities[-1, 0] == pytest.approx(float(expected), rel=1e-4)


def test_a_long_text_is_scored_and_embedded_with_context_on_the_left(wb, oracle):
    words = ("the cat saw a dog , and " * 12).split()
    ids, found = oracle.tokenizer(" ".join(words)).input_ids, wb.score(" ".join(words))
    assert len(ids) == len(found.log_probabilities) == 84 and any("window" in notice for notice in found.notices)
    np.testing.assert_allclose(found.log_probabilities[:47], oracle.token_scores(" ".join(words[:47])), atol=1e-4)
    later = after(oracle, [oracle.tokenizer.bos_token_id, *ids[24:47]])[ids[47]]  # the second window starts half way
    assert found.log_probabilities[47] == pytest.approx(float(later), abs=1e-4)
    torch.testing.assert_close(wb.embed([words])[0][:, :48], oracle.words(words[:48]), atol=1e-4, rtol=1e-4)


def test_heads_are_ranked_on_plain_text_by_the_next_words_loss(wb):
    gate, text = torch.ones((), requires_grad=True), "the cat saw a dog"
    trace = wb.run(text, hooks={"layer.1.head.2.z": lambda z, _: z * gate})
    loss = torch.nn.functional.cross_entropy(trace.logits[:-1], torch.tensor(trace.alignment.ids[1:]))
    (expected,) = torch.autograd.grad(loss, gate)
    assert wb.head_importance([text]).importance[0, 1] == pytest.approx(float(expected.abs()), rel=1e-3)


def test_over_a_table_the_predicting_token_has_the_role_predicted(wb):
    rows = [{"clean": "the cat saw a [MASK]", "corrupted": "the dog saw a [MASK]", "target": "mat", "foil": "key"}]
    last = wb.patch_activations(data=rows).frame.query("layer == 3").set_index("role")["recovered"]
    assert last["predicted"] == pytest.approx(1, abs=1e-3) and last["between"] == 0


def test_minimal_pairs_are_read_from_the_left_with_a_notice(wb, oracle):
    found = wb.ablate_heads(data=PAIRS[:1])
    assert found.output == pytest.approx(oracle.margin("the cat [MASK]"), abs=1e-4)
    assert any("only what comes before" in notice for notice in found.notices)
    assert np.abs(wb.patch_activations(data=PAIRS[:1]).effects).max() > 0


def test_arcs_line_up_with_the_tree(wb):
    (sentence,) = read_conllu(TREES[:1])
    arcs = wb.run(sentence.words).attention_map("1-1", words=True).describe("arcs", gold=sentence)
    assert [(arc.start, arc.end) for arc in arcs.below] == [(1, 0), (2, 1), (2, 2), (4, 3), (2, 4)]


def test_there_is_no_mask_baseline(wb):
    with pytest.raises(BertologyError, match=r"no \[MASK\] token"):
        wb.attribute("the cat [MASK]", target="is", baseline="mask")


def test_a_tokenizer_that_opens_each_text_is_followed(tiny_folder, tmp_path):
    import transformers

    transformers.AutoModelForCausalLM.from_pretrained(tiny_folder("gpt2")).save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(tiny_folder("gpt2"), add_bos_token=True).save_pretrained(tmp_path)
    wb, theirs = Workbench.load(tmp_path), transformers.AutoTokenizer.from_pretrained(tmp_path)
    assert list(wb.encode("the cat", "sat").ids) == theirs("the cat", "sat").input_ids and wb.encode("the").special[0]
    np.testing.assert_allclose(wb.score("the cat").scores, Workbench.load(tiny_folder("gpt2")).score("the cat").scores)
