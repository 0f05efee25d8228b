import random
import warnings

import pytest

from bertology.model.errors import BertologyWarning
from support.probing import write_treebank


@pytest.fixture(autouse=True)
def notices_are_read_from_the_report():
    with warnings.catch_warnings(action="ignore", category=BertologyWarning):
        yield


@pytest.fixture(scope="session")
def treebank(tmp_path_factory):
    folder, generator = tmp_path_factory.mktemp("treebank"), random.Random(0)
    return {side: write_treebank(folder / f"{side}.conllu", 100, generator) for side in ("train", "test")}
