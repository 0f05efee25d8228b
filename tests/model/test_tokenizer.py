import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from bertology.model import BertologyError, BertologyWarning
from bertology.model.text.batch import in_batches
from support.models import FAMILIES, MAX_LENGTH, load_oracle

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize("family", FAMILIES)
def test_words_are_shown_as_typed_and_mask_may_be_typed(tiny, family):
    tokenizer = tiny(family).tokenizer
    text = tokenizer.encode("The cats sat, on the [MASK] here.")
    assert text.words[1:-1] == ("The", "cats", "sat", ",", "on", "the", "[MASK]", "here", ".")
    native = tokenizer.encode(f"The cats sat, on the {tokenizer.piece(tokenizer.mask_id)} here.")
    assert text.ids == native.ids and text.ids.count(tokenizer.mask_id) == 1


@pytest.mark.parametrize("family", FAMILIES)
def test_labels_show_other_scripts_as_typed(tiny, family):
    text = tiny(family).tokenizer.encode("γάτα 😀 cat")
    assert text.words[1:-1] == ("γάτα", "😀", "cat")
    assert set("".join(text.tokens[1:-1])) - set("#␣") == set("γάτα😀cat")


def test_a_word_outside_the_vocabulary_gets_a_notice(tiny):
    with pytest.warns(BertologyWarning, match=r"read as \[UNK\]: 'γάτα'"):
        assert tiny().run("the γάτα").notices


@pytest.mark.parametrize("family", FAMILIES)
def test_the_boundary_of_a_pair_is_known_without_segment_ids(tiny, family):
    pair = tiny(family).encode("the cat", "a dog sat")
    sides = [
        [w for w, (at, _) in zip(pair.words, pair.word_spans, strict=True) if pair.segments[at] == s] for s in (0, 1)
    ]
    assert sides[0][1:-1] == ["the", "cat"]
    assert sides[1][-4:-1] == ["a", "dog", "sat"] and len(sides[1]) == 4 + ("roberta" in family)


@pytest.mark.parametrize("family", ["bert", "roberta"])
@pytest.mark.parametrize("lengths", [(30, 30), (40, 10), (10, 40), (31, 29), (22, 40)])
def test_a_pair_is_cut_as_a_pair(tiny, tiny_folder, family, lengths):
    texts = [" ".join([word] * count) for word, count in zip(("the", "a"), lengths, strict=True)]
    with pytest.warns(BertologyWarning, match=f"pair has .* cut to {MAX_LENGTH}"):
        trace = tiny(family).run(*texts)
    _, tokenizer = load_oracle(tiny_folder(family))
    assert list(trace.alignment.ids) == tokenizer(*texts, truncation=True, max_length=MAX_LENGTH).input_ids
    assert "cut" in trace.notices[0] and len(trace.words) == MAX_LENGTH


@pytest.mark.parametrize(
    ("text", "message"), [("a\ud800", "not valid Unicode"), (3, "string"), ("a" * 1_000_001, "may have")], ids=range(3)
)
def test_what_is_no_text_is_refused(tiny, text, message):
    with pytest.raises(BertologyError, match=message):
        tiny().run(text)


@pytest.mark.filterwarnings("ignore::bertology.model.BertologyWarning")
@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta"])
@quick
@given(words=st.lists(st.text(max_size=6), min_size=1, max_size=6))
def test_any_words_get_one_vector_each(tiny, family, words):
    wb = tiny(family)
    (vectors,) = wb.embed([words])
    assert vectors.shape == (4, len(words), 32) and vectors.isfinite().all()
    assert wb.tokenizer.encode_words([words])[0].words[1:-1] == tuple(words)


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta"])
@quick
@given(text=st.text(max_size=30), pair=st.none() | st.text(max_size=10))
def test_merging_keeps_row_sums_and_totals(tiny, family, text, pair):
    alignment = tiny(family).tokenizer.encode(text, pair)
    scores = torch.randn(len(alignment), len(alignment), generator=torch.Generator().manual_seed(0))
    merged = alignment.merge_attention(scores.softmax(-1))
    torch.testing.assert_close(merged.sum(-1), torch.ones(len(alignment.words)))
    torch.testing.assert_close(alignment.sum_by_word(scores[0]).sum(), scores[0].sum(), atol=1e-4, rtol=0)


@quick
@given(lengths=st.lists(st.integers(1, 300), max_size=60))
def test_batches_hold_every_text_once_within_the_budget(lengths):
    batches = [places for places, _ in in_batches(lengths, int, budget=256)]
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    assert all(len(batch) == 1 or len(batch) * max(lengths[index] for index in batch) <= 256 for batch in batches)
