import random
from types import SimpleNamespace

import pytest

from bertology.workbench import read_conllu
from support.probing import TAGS, write_treebank
from support.vectors import write_elmo, write_glove


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """Two treebanks, a table of words that lacks `mat`, and a dump of both treebanks in another order."""
    folder, generator = tmp_path_factory.mktemp("outside"), random.Random(0)
    train, test = (write_treebank(folder / f"{name}.conllu", n, generator) for name, n in (("a", 40), ("b", 15)))
    fitted, scored = ([sentence.words for sentence in read_conllu(path)] for path in (train, test))
    return SimpleNamespace(
        train=train,
        test=test,
        fitted=fitted,
        scored=scored,
        glove=write_glove(folder / "glove.txt", [word for word in TAGS if word != "mat"]),
        elmo=write_elmo(folder / "elmo.hdf5", sorted(fitted + scored)),
    )
