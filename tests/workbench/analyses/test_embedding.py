import pytest
import torch

from bertology.model import BertologyError, BertologyWarning
from support.models import FAMILIES, MAX_LENGTH, load_oracle


def close(ours, theirs, tolerance=2e-5):
    torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=0)


@pytest.mark.parametrize("pooling", ["mean", "first", "last"])
def test_given_words_get_one_vector_each_as_transformers_aligns_them(tiny, tiny_folder, pooling):
    sentences = [["U.S.", "n't", "two-week", "10 000"], ["a", "b", "c"], ["the", "cat"], ["a", "b", "c"]]
    model, tokenizer = load_oracle(tiny_folder())
    for words, ours in zip(sentences, tiny().embed(sentences, pooling=pooling), strict=True):
        inputs = tokenizer(words, is_split_into_words=True, return_tensors="pt")
        hidden = torch.cat(model(**inputs, output_hidden_states=True).hidden_states)
        pieces = [hidden[:, slice(*inputs.word_to_tokens(word))] for word in range(len(words))]
        pooled = [{"mean": own.mean(1), "first": own[:, 0], "last": own[:, -1]}[pooling] for own in pieces]
        close(ours, torch.stack(pooled, 1))


def test_words_that_give_no_piece_shift_nothing_and_are_counted(tiny):
    with pytest.warns(BertologyWarning, match="2 words gave no piece"):
        (ours,) = tiny().embed([["\u200b", "a", "\u00ad", "b"]])
    close(ours, tiny().embed([["[UNK]", "a", "[UNK]", "b"]])[0])


def assert_embed_is_run(wb, tolerance):
    words = ["The", "cats", "saw", "unheardof", "dogs"]
    trace = wb.run(" ".join(words))
    expected = [trace.hidden[:, start:end].mean(1) for start, end in trace.alignment.text_word_spans]
    close(wb.embed([words])[0], torch.stack(expected, 1), tolerance)


@pytest.mark.parametrize("family", FAMILIES)
def test_given_words_are_read_as_running_text(tiny, family):
    assert_embed_is_run(tiny(family), 2e-5)


@pytest.mark.hub
def test_roberta_sees_its_leading_spaces(hub):
    assert_embed_is_run(hub("FacebookAI/roberta-base"), 1e-3)


def test_words_beyond_the_models_length_come_from_overlapping_windows(tiny):
    words, room = ["the", "cat", "saw", "a", "dog", "on", "it"] * 14 + ["door"], MAX_LENGTH - 2
    with pytest.warns(BertologyWarning, match="overlapping windows"):
        (ours,) = tiny().embed([words])
    first, second, last = tiny().embed([words[:room], words[23 : 23 + room], words[69:]])
    assert ours.shape[1] == 99
    close(ours[:, :30], first[:, :30])
    close(ours[:, 40:55], second[:, 17:32])
    close(ours[:, 90:], last[:, 21:])


def test_chosen_layers_stop_the_pass_early(tiny):
    reached = []
    (ours,) = tiny().embed([["a", "cat"]], layers=[0, 2], hooks={"layer.*.out": lambda _, c: reached.append(c.layer)})
    close(ours, tiny().embed([["a", "cat"]])[0][[0, 2]])
    assert reached == [1, 2]


def test_a_string_is_not_taken_for_a_list_of_letters(tiny):
    with pytest.raises(BertologyError, match="list of words"):
        tiny().embed(["the cat"])
