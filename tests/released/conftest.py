from functools import cache

import pytest
import torch
from threadpoolctl import threadpool_limits

from .observing import copy_inputs


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """With models this small, threads only wait for each other, and for long on a busy machine."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session")
def copies(tmp_path_factory):
    return cache(lambda release: copy_inputs(release, tmp_path_factory.mktemp("released")))


@pytest.fixture
def inputs(release, copies, monkeypatch):
    """The release's models and data, as the working folder. Tests write elsewhere."""
    monkeypatch.chdir(copies(release))
    monkeypatch.delenv("BERTOLOGY_DATA", raising=False)
    return copies(release)
