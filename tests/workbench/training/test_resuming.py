"""`resume` needs nothing but the run's folder."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from bertology.model import BertologyError
from bertology.model.progress import show_progress
from bertology.workbench import Workbench, finetune, pretrain, read_finetuning_log, read_run, resume
from bertology.workbench.data import sources
from bertology.workbench.training import run_state

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.errors.BertologyWarning")


@contextmanager
def crashing():
    """Halfway through training."""

    def listener(task, done, total, _):
        if task in ("Pretraining", "Fine-tuning") and done > total / 2:
            raise ZeroDivisionError

    with show_progress(listener), pytest.raises(ZeroDivisionError):
        yield


def weights(folder):
    return (Path(folder) / "model.safetensors").read_bytes()


@pytest.fixture
def here(tmp_path, monkeypatch, corpus, whole):
    """The working directory, with a base model and a table in which no column has a usual name."""
    (here := tmp_path / "here").mkdir()
    monkeypatch.chdir(here)
    shutil.copytree(whole, "base")
    texts = [line for line in corpus.read_text().splitlines() if line]
    table = pd.DataFrame({"body": texts, "kind": ["a", "b", "?"] * (len(texts) // 3) + ["a"] * (len(texts) % 3)})
    table.assign(label=range(len(table)), text="no").to_csv("all.csv", index=False)
    table[:9].to_csv("dev.csv", index=False)
    return here


def tune(out, model="./base", **changes):
    options = {"train": "all.csv", "columns": {"text": "body"}, "label_column": "kind", "unlabelled": "?"}
    options |= {"epochs": 2, "batch_size": 8, "learning_rate": 0.01, "freeze": 0, "max_length": 8, "seed": 3}
    return finetune(model, task="classes", out=out, save_every=2, device="cpu", **options | changes)


@pytest.mark.parametrize("further", [False, True])
def test_pretraining_goes_on_from_another_directory(here, settings, monkeypatch, further):
    given = {"base": "./base", "steps": 6, "batch_tokens": 112, "held_out": 0.2} if further else settings
    given = {**given, "text_column": "body", "next_sentence": False, "evaluation_tokens": 512}
    whole = pretrain("all.csv", out="whole", **given)
    with crashing():
        pretrain("all.csv", out="run", **given)
    going = read_run("run")
    assert (here / "run" / "config.json").is_file() and run_state("run") == "unfinished"
    assert going.provenance["read"] == whole.provenance["read"] and going.notices == whole.notices
    assert len(going.provenance["read"]) == 1 and "text = body" in going.provenance["read"][0]

    monkeypatch.chdir(here.parent)
    assert resume("here/run").finished and run_state("here/run") == "finished"
    assert weights("here/run") == weights("here/whole")
    with pytest.raises(BertologyError, match="has finished"):
        resume("here/run")


def test_read_run_has_the_notices_on_the_settings_too(corpus, settings, tmp_path):
    run = pretrain(corpus, out=tmp_path / "run", **{**settings, "size": None, "steps": 1})
    assert any("No size was given" in notice for notice in run.notices)
    assert read_run(run.folder).notices == run.notices


@pytest.mark.parametrize("dev", [None, "dev.csv"])
def test_finetuning_goes_on_from_another_directory(here, monkeypatch, dev):
    whole = tune("whole", dev=dev)
    with crashing():
        tune("run", Workbench.load("./base"), dev=dev)
    assert run_state("run") == "unfinished"
    for log in map(read_finetuning_log, ("run", "whole")):
        assert log.provenance["read"] == whole.provenance["read"] and "label = kind" in log.provenance["read"][0]
        assert {*log.notices} <= {*whole.notices} and log.notices
    assert read_finetuning_log("whole").notices == whole.notices

    monkeypatch.chdir(here.parent)
    assert resume("here/run").metrics == whole.metrics and run_state("here/run") == "finished"
    assert weights("here/run") == weights("here/whole")
    assert str(here) not in (here / "whole" / "finetuning.json").read_text()


def test_a_data_set_is_found_by_its_name(here, monkeypatch):
    monkeypatch.setattr(sources, "fetch_data", lambda name: [here / "all.csv"] if name == "sst2:train" else [])
    monkeypatch.setattr(sources, "data_sets", lambda: {"sst2": SimpleNamespace(parts=("train", "dev"))})
    with crashing():
        tune("run", train="sst2")
    assert resume("run").metrics == tune("whole").metrics


def test_what_cannot_be_found_is_named_and_may_be_given_again(here):
    with crashing():
        tune("run")
    (here / "all.csv").rename("moved.csv")
    with pytest.raises(BertologyError, match=r"training data is no longer at .*all\.csv.*`finetune` again"):
        resume("run")
    with show_progress(lambda task, *_: task == "Fine-tuning" and 1 / 0), pytest.raises(ZeroDivisionError):
        tune("run", train="moved.csv", resume=True)
    (here / "base").rename("elsewhere")
    with pytest.raises(BertologyError, match="base model is no longer at"):
        resume("run")
    (here / "elsewhere").rename("base")
    assert resume("run").steps


def test_what_was_in_memory_or_never_recorded_is_asked_for(here, corpus, settings, stored_run):
    with crashing():
        tune("frame", train=pd.read_csv("all.csv"))
    with crashing():
        tune("random", Workbench(Workbench.load("./base").checkpoint.randomised()))
    with crashing():
        pretrain(corpus.read_text().split("\n\n"), out="texts", **{**settings, "next_sentence": False})
    with crashing():
        tune("earlier")
    record = json.loads((path := here / "earlier" / "unfinished" / "finetuning.json").read_text())
    path.write_text(json.dumps({name: record[name] for name in record.keys() - {"started", "read"}}))
    causes = {
        "frame": "training data was given in memory",
        "random": "base model was given in memory",
        "texts": "corpus was given in memory.*`pretrain` again",
        "earlier": "earlier release.*`finetune` again",
        stored_run: "earlier release.*`pretrain` again",
    }
    for folder, cause in causes.items():
        assert run_state(folder) == "unfinished"
        with pytest.raises(BertologyError, match=cause):
            resume(folder)
    assert tune("earlier", resume=True).steps


def test_a_folder_without_a_run(here):
    Workbench.load("./base").save("plain")
    for folder in ("plain", "absent", "all.csv"):
        assert run_state(folder) == "none"
        with pytest.raises(BertologyError, match="holds no run"):
            resume(folder)
    (here / "base" / "run.json").write_text('{"format_version": 1}')
    assert run_state("base") == "none"
    with pytest.raises(BertologyError, match="damaged"):
        resume("base")
