import random

import pytest

from bertology.model.records import Document
from bertology.model.text.vocabulary import SPECIAL_TOKENS, wordpiece
from bertology.model.training.corpus import survey
from bertology.model.training.store import open_store, write_store

DOCUMENTS, SENTENCES = 30, 12


@pytest.fixture(scope="session")
def tokenizer():
    names = [f"d{number}" for number in range(DOCUMENTS)] + [f"s{number}" for number in range(SENTENCES)]
    return wordpiece([*SPECIAL_TOKENS, ".", "[", "]", "mask", "a", "b", "##x", "##y", *names], lowercase=True)


@pytest.fixture(scope="session")
def documents():
    """Each sentence starts with its document's number and its own, so a row shows where its text came from."""
    chance = random.Random(0)

    def sentence(document, number):
        return f"d{document} s{number} {' '.join(chance.choices(['a', 'b', 'ax', 'bxy'], k=chance.randint(1, 4)))} ."

    return [Document(tuple(sentence(at, number) for number in range(SENTENCES))) for at in range(DOCUMENTS)]


@pytest.fixture(scope="session")
def make_store(tmp_path_factory, tokenizer):
    def make(documents):
        folder = tmp_path_factory.mktemp("store") / "tokens"
        write_store(lambda: documents, survey(lambda: documents, held_out=0.2), tokenizer, folder)
        return open_store(folder)

    return make


@pytest.fixture(scope="session")
def store(make_store, documents):
    return make_store(documents)
