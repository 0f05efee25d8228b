import shutil
import sys
from pathlib import Path

import pytest
from streamlit import config
from streamlit.testing.v1 import AppTest

import bertology.app
from bertology.model import show_notices
from bertology.workbench import Workbench, ablate, compare, finetune, pretrain, write_demo_data
from support.pages import plain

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
        pairs, conditions = data / "contrasts-train.tsv", {"intact": None, "no 1-1": ablate("1-1")}
        found = {
            "neurons": wb.rank_neurons("Number", **files, counts=[1], draws=1, limit=10, C=1, labelled_only=True),
            "circuit": wb.find_circuit(pairs, steps=2, edges=12),
            "interchange": wb.interchange(pairs, position=["changed", "mask"]),
            "study": compare("cloze", data / "cloze.tsv", models=[wb], hooks=conditions, by="distractor", cache=False),
        }
        for name, result in found.items():
            result.save(folder / f"results/{name}.json")
    return folder


@pytest.fixture
def workspace(studied, tmp_path):
    return shutil.copytree(studied, tmp_path / "runs")


@pytest.fixture
def visit(workspace, monkeypatch):
    """`visit("probes", model="small")` opens a page at an address. `host` is where the server listens."""

    # AppTest leaves the app as __main__, which processes that later tests spawn would then run.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])

    def open_page(page="attention", *, host="127.0.0.1", cookie=None, **address):
        config.set_option("server.address", host)
        app = AppTest.from_file(MAIN, default_timeout=120)
        app.query_params.update({"model": "small"} | {name: str(value) for name, value in address.items()})
        if cookie:
            app.session_state["_secret"] = cookie
        if page != "attention":
            app.switch_page(f"views/{page}.py")
        app.run()
        assert not app.exception
        return app

    yield open_page
    config.set_option("server.address", None)


@pytest.fixture
def run_at_once(monkeypatch):
    """Click the page's Run button, with the job's program run in this process. Gives what the program found."""
    found = {}

    def start_job(title, program, *others, **more):
        with show_notices(lambda _: None):
            exec(program, found)

    def click(app, analysis=""):
        monkeypatch.setattr("bertology.app.jobs.panel.start_job", start_job)
        (button,) = [button for button in app.button if (button.key or "").startswith(f"start {analysis}")]
        assert not button.disabled, plain([*app.error, *app.info])
        button.click().run()
        assert not app.exception and not plain(app.error)
        return found["result"]

    return click


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
