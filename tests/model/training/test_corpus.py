import tracemalloc

import numpy as np
import pytest

from bertology.model import BertologyError
from bertology.model.records import Document
from bertology.model.training import corpus as corpora
from bertology.model.training import store as stores
from bertology.model.training.corpus import survey, train_vocabulary
from bertology.model.training.store import split_sentences


def held_out(documents):
    corpus = survey(lambda: documents, held_out=0.2)
    return [document for document, held in corpus.read(lambda: documents, "") if held]


def test_the_split_ignores_order_and_keeps_copies_together(documents):
    held = held_out(documents)
    assert len(held) == 6
    assert set(held_out(documents[::-1])) == set(held)
    assert held_out([*documents, held[0]]).count(held[0]) == 2


def test_a_corpus_too_small_to_split_is_refused_with_its_place():
    documents = [Document(("Same text.",), source=f"notes.txt:{line}") for line in range(1, 20, 2)]
    with pytest.raises(BertologyError, match=r"too small to split: it has 1 different document .*notes.txt:19"):
        survey(lambda: documents, held_out=0.1)


def test_a_corpus_that_changes_between_passes_is_refused(documents):
    with pytest.raises(BertologyError, match="changed while"):
        list(survey(lambda: documents, held_out=0.1).read(lambda: documents[1:], ""))


def test_the_store_holds_what_the_tokenizer_gives_however_it_is_chunked(documents, tokenizer, make_store, monkeypatch):
    monkeypatch.setattr(stores, "_CHARACTERS_AT_ONCE", 50)
    store, held = make_store(documents), held_out(documents)
    for text, own in ((store.held_out, held), (store.training, [one for one in documents if one not in held])):
        expected = [tokenizer.encode(" ".join(document.lines)).ids[1:] for document in own]
        assert [tuple(part) for part in np.split(text.tokens, text.documents[1:])] == expected
        assert text.sentences.tolist() == [at for at, id in enumerate(text.tokens) if tokenizer.piece(id)[0] == "d"]
        assert text.joints.tolist() == sorted(set(text.sentences) - set(text.documents))
    assert np.array_equal(store.counts, np.bincount(store.training.tokens, minlength=tokenizer.vocab_size))


def test_a_special_token_in_the_text_is_text_and_an_empty_line_is_counted(tokenizer, make_store):
    store = make_store([Document((f"d{number} [MASK] [UNK]", "\u200b")) for number in range(5)])
    assert [tokenizer.piece(id) for id in store.training.tokens[1:6]] == ["[", "mask", "]", "[UNK]", "[SEP]"]
    assert store.empty_lines == 5


@pytest.mark.parametrize(
    "sentences",
    [
        ["Mr. J. Smith left the U.S. in 1.5 days. ", 'He said "No!" ', "Why? ", "3 came."],
        ["tokenised text ends so . ", "and goes on ."],
        ["猫が寝る。", "犬も寝る。"],
    ],
)
def test_paragraphs_are_split_into_sentences(sentences):
    assert split_sentences("".join(sentences)) == sentences


@pytest.mark.parametrize("cased", [False, True])
def test_the_vocabulary_has_its_size_and_never_sees_held_out_text(cased):
    documents = [Document((f"The Cat sat on its mat {letter}",)) for letter in "αβγδεζηθκλ"]
    corpus = survey(lambda: documents, held_out=0.2)
    pieces = train_vocabulary(lambda: documents, corpus, size=60, cased=cased, sample=10**6)
    assert ("Cat" in pieces, "cat" in pieces) == (cased, not cased)
    assert set("αβγδεζηθκλ") - set(pieces) == {document.lines[0][-1] for document in held_out(documents)}
    assert len(train_vocabulary(lambda: documents, corpus, size=20, cased=cased, sample=10**6)) <= 20


def test_memory_does_not_grow_with_the_corpus(tokenizer, tmp_path, monkeypatch):
    monkeypatch.setattr(stores, "_CHARACTERS_AT_ONCE", 5000)
    monkeypatch.setattr(corpora, "_MOST_HELD_OUT", 20)

    def peak(count):
        def documents():
            return (Document((f"{'a b ax ' * 30}{number}",)) for number in range(count))

        tracemalloc.start()
        try:
            corpus = survey(documents, held_out=0.1)
            train_vocabulary(documents, corpus, size=40, cased=False, sample=10_000)
            stores.write_store(documents, corpus, tokenizer, tmp_path / str(count))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1000) < 1.5 * peak(100)
