import os
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import pytest

from bertology.model import BertologyError

PUBLIC_DATA = os.environ.get("BERTOLOGY_DATA")
os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")


@pytest.fixture(scope="session", autouse=True)
def isolated_session(tmp_path_factory):
    """Fixtures wider than one test must not touch the user's own folders either."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BERTOLOGY_WORKSPACE", str(tmp_path_factory.mktemp("workspace")))
        patch.setenv("BERTOLOGY_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def isolated(isolated_session, tmp_path, monkeypatch):
    monkeypatch.setenv("BERTOLOGY_WORKSPACE", str(tmp_path / "runs"))
    monkeypatch.setenv("BERTOLOGY_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("bertology.workbench.figures.export", lambda *arguments, **options: None)


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    """`tiny_folder(family, head)`: the folder of a random model; see support.models. Copy it before changing it."""
    from support.models import write_model

    @cache
    def make(family="bert", head="pretraining"):
        return write_model(tmp_path_factory.mktemp(f"{family}-{head}"), family, head)

    return make


@pytest.fixture(scope="session")
def tiny(tiny_folder):
    """`tiny(family, head)`: that model as a Workbench, shared between tests."""
    from bertology.workbench import Workbench

    @cache
    def load(family="bert", head="pretraining"):
        return Workbench.load(tiny_folder(family, head), device="cpu")

    return load


@pytest.fixture(scope="session")
def hub():
    """`hub(name)`: a Hub model as a Workbench, or a skip where it cannot be had."""
    from bertology.model.checkpoints.hub import hub_folder
    from bertology.workbench import Workbench

    @lru_cache(maxsize=3)
    def load(name="google-bert/bert-base-uncased"):
        try:
            hub_folder(name)
        except BertologyError as error:
            pytest.skip(f"{name} is not available: {error}")
        return Workbench.load(name, device="cpu")

    return load


@pytest.fixture(scope="session")
def public():
    """`public("ud-en-ewt/en_ewt-ud-dev.conllu")`: a path under BERTOLOGY_DATA, or a skip."""

    def find(name):
        if not PUBLIC_DATA or not (Path(PUBLIC_DATA) / name).exists():
            pytest.skip(f"{name} is not in the folder that BERTOLOGY_DATA names")
        return Path(PUBLIC_DATA).resolve() / name

    return find


@dataclass
class Finished:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """`cli("probe", folder, "--task", "upos")` runs the command in this process."""
    from bertology.workbench.cli import main

    def run(*arguments):
        capsys.readouterr()
        status = 0
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code or 0
        return Finished(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def demo_workspace(tmp_path_factory):
    """A workspace in which the real demo has run. BERTOLOGY_TEST_DEMO names one to reuse."""
    from bertology.workbench.cli import main

    folder = Path(os.environ.get("BERTOLOGY_TEST_DEMO") or tmp_path_factory.mktemp("demo"))
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setenv("BERTOLOGY_WORKSPACE", str(folder))
        main(["demo", "--no-app"])
    assert stop.value.code == 0
    return folder
