import shutil
from pathlib import Path

import pytest

from bertology.workbench.training import pretrain

STORED = Path(__file__).parent / "stored"

# Everything that has state or draws random numbers is on: both optimisers, dropout, the length schedule.
SETTINGS = {
    "size": "1L/16H/2A",
    "steps": 12,
    "batch_tokens": 112,
    "lengths": (8, 16),
    "length_shares": (1, 1),
    "long_every": 0,
    "short_every": 3,
    "next_sentence_from": 16,
    "dropout": 0.1,
    "muon_rate": 0.01,
    "precision": "float32",
    "evaluation_tokens": 512,
    "held_out": 0.2,
}


@pytest.fixture(scope="session")
def corpus():
    return STORED / "corpus.txt"


@pytest.fixture(scope="session")
def settings():
    return {**SETTINGS, "vocab": STORED / "run" / "vocab.txt", "device": "cpu"}


@pytest.fixture(scope="session")
def train(corpus, settings):
    return lambda out, **changes: pretrain(corpus, out=out, **{**settings, **changes})


@pytest.fixture(scope="session")
def whole(train, tmp_path_factory):
    """The folder of a run that nothing interrupted."""
    return Path(train(tmp_path_factory.mktemp("whole")).folder)


@pytest.fixture
def stored_run(tmp_path):
    """A copy of a run in format 1, stopped after step 8 of 12."""
    return shutil.copytree(STORED / "run", tmp_path / "stored")
