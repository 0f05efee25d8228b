import numpy as np
import pytest

from bertology.model.errors import BertologyError, BertologyWarning
from bertology.model.records import Example, Sentence
from bertology.probes import tasks
from bertology.probes.copies import copy_groups
from bertology.probes.records import Coreference, Mention, SensePair

SENTENCES = [
    Sentence(("who",), {"deprel": ("root",)}, (0,)),
    Sentence(
        ("The", "zebra", "saw", "two-week", "dogs"),
        {"deprel": ("det", "nsubj", "root", "amod", "obj"), "Number": ("_", "Sing", "_", "_", "Plur")},
        (2, 3, 0, 5, 3),
    ),
]


@pytest.fixture(params=["bert", "roberta"])
def tokenizer(request, tiny):
    return tiny(request.param).tokenizer


def read(items):
    """The characters behind each item's spans."""
    spans = [
        text.texts[0][text.offsets[start][0] : text.offsets[end - 1][1]]
        for passage in items.passages
        for text in [passage.alignment]
        for start, end in passage.spans
    ]
    return spans if items.rows is None else [tuple(spans[row] for row in rows) for rows in items.rows]


def test_words_keep_their_labels(tokenizer):
    every = tasks.word_items(tokenizer, SENTENCES, "Number")
    assert read(every) == ["who", "The", "zebra", "saw", "two-week", "dogs"]
    assert list(every.labels) == ["_", "_", "Sing", "_", "_", "Plur"]
    some = tasks.word_items(tokenizer, SENTENCES, "Number", labelled_only=True)
    assert (read(some), list(some.labels), list(some.groups)) == ([("zebra",), ("dogs",)], ["Sing", "Plur"], [1, 1])
    assert list(tasks.word_items(tokenizer, SENTENCES, "depth").labels) == [0, 2, 1, 0, 2, 1]
    with pytest.raises(BertologyError, match="a:3: this task needs trees"):
        tasks.word_items(tokenizer, [Sentence(("a",), source="a:3")], "depth")


def test_arcs_join_each_word_to_its_head(tokenizer):
    arcs = {("The", "zebra"): "det", ("zebra", "saw"): "nsubj", ("two-week", "dogs"): "amod", ("dogs", "saw"): "obj"}
    labelled = tasks.arc_items(tokenizer, SENTENCES)
    assert dict(zip(read(labelled), labelled.labels, strict=True)) == arcs
    presence = tasks.arc_items(tokenizer, SENTENCES * 20, presence=True)
    assert [pair in arcs for pair in read(presence)] == list(presence.labels == "yes") == [True, False] * 80
    assert all(first != second for first, second in read(presence))


def test_spans_cover_their_words(tokenizer):
    items = tasks.span_items(tokenizer, SENTENCES, [[], [(0, 2, "A"), (3, 5, "B")]])
    assert (read(items), list(items.groups)) == (["The zebra", "two-week dogs"], [1, 1])
    senses = tasks.sense_items(tokenizer, [SensePair("saw", "V", (SENTENCES[1].words, ("a", "sawn")), (2, 1), True)])
    assert (read(senses), list(senses.labels)) == ([("saw", "sawn")], ["same"])
    vectors = np.array([[1, 2], [4, -1]], np.float32)
    assert senses.features(vectors).tolist() == senses.features(vectors[::-1]).tolist() == [[3, 3, 4, -2]]


def test_a_pronoun_is_paired_with_each_name(tokenizer):
    text = "Ann Lee saw, as she sat, Jo"
    example = Coreference(text, Mention("she", 16), (Mention("Ann Lee", 0), Mention("Jo", 25)), (True, False))
    items = tasks.coreference_items(tokenizer, [example] * 2)
    assert read(items) == [("she", "Ann Lee"), ("she", "Jo")] * 2
    assert (list(items.labels), list(items.nearer)) == (["yes", "no"] * 2, [False, True] * 2)
    assert list(copy_groups(items)) == [0] * 4


def test_a_long_pair_is_cut_with_a_notice_and_a_long_mean_is_not(tiny):
    wb, long = tiny(), "the cat " * 40
    with pytest.warns(BertologyWarning, match="1 of 2 texts or pairs were cut"):
        items = tasks.text_items(wb.tokenizer, wb.config, [Example(long, long, "a"), Example(long)], summary=False)
    assert [passage.spans for passage in items.passages] == [((0, 48),), ((0, 82),)]
