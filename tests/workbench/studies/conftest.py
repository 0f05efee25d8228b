import json
import shutil
from dataclasses import replace

import pytest
import torch

from bertology.model.bert import Bert
from bertology.model.checkpoints import Checkpoint, save_checkpoint
from bertology.model.snapshots import snapshot_folder
from bertology.workbench.demo import write_demo_data
from support.studies import PAIRS, TEXTS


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


@pytest.fixture(scope="session")
def seeds(tmp_path_factory, tiny):
    """`seeds(0, 1, layers=6, steps=[0, 4])`: folders of random models. With steps, runs whose last is the model."""
    root = tmp_path_factory.mktemp("seeds")

    def write(folder, seed, layers, step):
        model, generator = Bert(replace(tiny().config, layers=layers)), torch.Generator().manual_seed(seed)
        for name, weight in model.named_parameters():
            centre = float("norm" in name and name.endswith("weight"))
            weight.data = centre + 0.2 * torch.randn(weight.shape, generator=generator)
        save_checkpoint(Checkpoint(model, tiny().tokenizer, step=step), folder)

    def make(*numbers, layers=3, steps=(None,)):
        folders = [root / f"{layers}-{steps[-1]}-seed-{seed}" for seed in numbers]
        for seed, folder in zip(numbers, folders, strict=True):
            if not folder.exists():
                write(folder, seed, layers, steps[-1])
                for step in steps if steps[1:] else ():
                    write(snapshot_folder(folder, step), seed + 100 * (steps[-1] - step), layers, step)
        return list(map(str, folders))

    return make


@pytest.fixture
def trained_grid(tmp_path):
    """`trained_grid(steps=4)` writes an experiment that pretrains two seeds, fine-tunes each, and analyses all."""
    TEXTS.to_csv(tmp_path / "texts.csv", index=False)
    (tmp_path / "corpus.txt").write_text("\n\n".join(PAIRS["good"] + " . " + PAIRS["bad"]))

    def write(steps=4, label="paradigm"):
        (tmp_path / "study.toml").write_text(f"""
            [[pretrain]]
            name = "ours"
            seeds = 2
            corpus = "corpus.txt"
            size = "1L/32H/2A"
            vocab_size = 60
            steps = {steps}
            save_every = 2
            batch_tokens = 256
            next_sentence = false
            precision = "float32"

            [[finetune]]
            name = "tuned"
            model = "ours"
            task = "classes"
            train = "texts.csv"
            label_column = "{label}"
            epochs = 1

            [[analyses]]
            analysis = "score"
            sentences = "texts.csv"
            groups = ["ours"]
            conditions = {{intact = "", "no mlp" = {{layers = "1:mlp"}}}}

            [[analyses]]
            analysis = "anisotropy"
            texts = "texts.csv"
        """)
        return tmp_path / "study.toml"

    return write
