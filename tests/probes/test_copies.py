import pytest

from bertology.model import BertologyError, Example, MultipleChoice, Question, Sentence
from bertology.model.errors import collect_notices
from bertology.probes.copies import as_read, note_leakage
from bertology.probes.splits import hold_out

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.BertologyWarning")


def test_copies_are_what_this_tokenizer_reads_alike(tiny):
    records = [
        Example("the cat sat."),
        Example("The  CAT sat ."),
        Sentence(("thé", "cat", "sat", ".")),
        Example("the cat", "sat."),
        Question("The cat", "Sat."),
        MultipleChoice("a", ("b", "c")),
        MultipleChoice("A", ("C", "b")),
    ]
    uncased, cased = (as_read(records, tiny(family).tokenizer) for family in ("bert", "roberta"))
    assert [uncased.index(key) for key in uncased] == [0, 0, 0, 3, 3, 5, 5]
    assert len(set(cased)) == len(records)
    long = [Example("the cat " * 9 + end) for end in "ab"]
    assert [len(set(as_read(long, tiny().tokenizer, most))) for most in (None, 8)] == [2, 1]


def test_leakage_is_counted_and_named():
    with collect_notices() as notices:
        note_leakage([1, 2], [3, 4])
        note_leakage([1, 2], [3, 2, 2], names="abc")
    (notice,) = notices
    assert notice.startswith("2 of the 3 test texts also occur in the training data, such as 'b'.")


@pytest.mark.parametrize("seed", range(5))
def test_a_split_keeps_together_texts_that_differ_in_case_spacing_or_accents(seed):
    spellings = ("cafe {}.", "CAFÉ  {} .", "ca\u00adfe {}.")
    kept, held = hold_out([Example(one.format(n), id=str(n)) for one in spellings for n in range(20)], seed=seed)
    assert len(held) == 6 and not {one.id for one in kept} & {one.id for one in held}


@pytest.mark.parametrize("seed", range(5))
def test_documents_are_held_out_whole_but_for_the_texts_that_others_have_too(seed):
    texts = [(n, words) for n in range(20) for words in (("a", str(n)), ("b", str(n)), (("Thanks", "thanks")[n % 2],))]
    kept, held = hold_out([Sentence(words, document=str(n)) for n, words in texts], share=0.2, seed=seed)
    documents = {one.document for one in held}
    assert len(documents) == 4 and len(held) == 8
    assert {one.text.lower() for one in kept if one.document in documents} == {"thanks"}


def test_documents_that_are_copies_do_not_stop_the_split():
    sentences = [Sentence(("a", str(line)), document=str(n)) for n in range(6) for line in range(10)]
    with pytest.warns(match="share most of their texts, so it was split within them"):
        kept, held = hold_out(sentences, share=0.2)
    assert len(held) == 12 and not {one.words for one in kept} & {one.words for one in held}


@pytest.mark.parametrize("copies", [5, 40])
def test_a_split_keeps_together_texts_that_differ_in_unknown_words(tiny, copies):
    records = [Example(f"a {n % copies} {chr(0x16A0 + n)}") for n in range(50)]
    tokenizer = tiny().tokenizer

    def shared(sides):
        return set.intersection(*(set(as_read(side, tokenizer)) for side in sides))

    assert shared(hold_out(records, share=0.2))
    sides = hold_out(records, share=0.2, keys=as_read(records, tokenizer))
    assert not shared(sides) and len(sides[1]) >= 5 and sum(map(len, sides)) == 50
    with pytest.raises(BertologyError, match="words that the model does not know"):
        hold_out(["ᚠ", "ᚢ"], keys=as_read(["ᚠ", "ᚢ"], tokenizer))
