import shutil
import sys
from pathlib import Path

import pytest
from streamlit import config
from streamlit.testing.v1 import AppTest

import bertology.app
from bertology.model import show_notices
from bertology.workbench import Workbench, finetune, pretrain, write_demo_data

MAIN = Path(bertology.app.__file__).with_name("main.py")


@pytest.fixture(scope="session")
def studied(tmp_path_factory):
    """A workspace with a briefly trained model and some results."""
    folder = tmp_path_factory.mktemp("studied")
    data = write_demo_data(folder / "data", scale=0.05)
    with show_notices(lambda _: None):
        options = {"size": "2L/32H/2A", "steps": 20, "batch_tokens": 256, "evaluation_tokens": 512, "lengths": (48,)}
        pretrain(data / "corpus.txt", out=folder / "small", vocab=data / "vocab.txt", precision="float32", **options)
        finetune(folder / "small", task="classes", train=data / "classes-train.tsv", out=folder / "tuned", epochs=1)
        wb, files = Workbench.load(folder / "small"), {"train": data / "train.conllu", "test": data / "test.conllu"}
        wb.probe("upos", controls="none", C=1, **files).save(folder / "results/upos.json")
        wb.probe("upos", controls="none", C=1, layers=[1], snapshots=True, **files).save(folder / "results/steps.json")
        wb.probe("distance", probe="structural", controls="none", layers=[1], seeds=1, **files).save(
            folder / "results/trees.json"
        )
        wb.head_relations(files["test"]).save(folder / "results/heads.json")
    return folder


@pytest.fixture
def workspace(studied, tmp_path):
    return shutil.copytree(studied, tmp_path / "runs")


@pytest.fixture
def visit(workspace, monkeypatch):
    """`visit("probes", model="small")` opens a page at an address. `host` is where the server listens."""

    # AppTest leaves the app as __main__, which processes that later tests spawn would then run.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])

    def open_page(page="attention", *, host="127.0.0.1", **address):
        config.set_option("server.address", host)
        app = AppTest.from_file(MAIN, default_timeout=120)
        app.query_params.update({"model": "small"} | {name: str(value) for name, value in address.items()})
        if page != "attention":
            app.switch_page(f"views/{page}.py")
        app.run()
        assert not app.exception
        return app

    yield open_page
    config.set_option("server.address", None)
