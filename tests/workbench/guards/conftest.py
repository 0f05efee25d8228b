import warnings

import pytest

from bertology.model import BertologyWarning
from support.guards import Caller, train_run


@pytest.fixture(autouse=True)
def quiet():
    """Notices are read from the results."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", BertologyWarning)
        yield


@pytest.fixture(scope="package")
def call(tiny_folder, tmp_path_factory):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", BertologyWarning)
        return Caller(tiny_folder, train_run(tmp_path_factory.mktemp("guards") / "run"))
