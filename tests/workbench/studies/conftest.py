import json
import shutil

import pytest

from bertology.workbench.demo import write_demo_data


@pytest.fixture(scope="session")
def treebanks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_demo_data(folder, scale=0.05)
    for name in ("train.conllu", "test.conllu"):
        (folder / name).write_text("\n\n".join((folder / name).read_text().split("\n\n")[:20]) + "\n\n")
    return folder


@pytest.fixture
def grid(tmp_path, tiny_folder, treebanks):
    """`grid(layers=[0], tasks=[{...}])` writes an experiment beside its own copies of a model and the data."""
    shutil.copytree(tiny_folder(), tmp_path / "bert")
    for name in ("train.conllu", "test.conllu"):
        shutil.copy(treebanks / name, tmp_path)

    def write(tasks=({"task": "upos"},), **top):
        top = {"models": ["bert"], "train": "train.conllu", "test": "test.conllu", "layers": [0, 2]} | top
        tables = [{"C": 0.1, "controls": "none"} | top, *tasks]
        lines = ["".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items()) for table in tables]
        (tmp_path / "grid.toml").write_text("[[tasks]]\n".join(lines))
        return tmp_path / "grid.toml"

    return write


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("bertology.workbench.figures.export", lambda *arguments, **options: None)
