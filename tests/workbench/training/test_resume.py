import json
import math
import os
import signal
import subprocess
import sys
from pathlib import Path

import filelock
import pandas as pd
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from bertology.model import BertologyError
from bertology.model.checkpoints import load_checkpoint
from bertology.model.progress import show_progress
from bertology.model.snapshots import list_snapshots
from bertology.model.training.run import Run
from bertology.workbench.training import pretrain, read_run
from bertology.workbench.workspace import workspace

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.errors.BertologyWarning")


def at_step(step, action):
    return show_progress(lambda task, done, *_: task == "Pretraining" and round(12 * done) == step and action())


def saved_step(folder):
    return Run(folder).read_state()[0].step


def assert_same_run(folder, whole):
    models = sorted(path.relative_to(whole) for path in whole.rglob("model.safetensors"))
    assert sorted(path.relative_to(folder) for path in folder.rglob("model.safetensors")) == models
    for path in models:
        torch.testing.assert_close(load_file(folder / path), load_file(whole / path), rtol=0, atol=0)
    assert read_run(folder).finished
    pd.testing.assert_frame_equal(*(read_run(run).history.drop(columns="seconds") for run in (folder, whole)))


@pytest.mark.parametrize(("number", "stop"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)])
def test_ctrl_c_saves_first_and_the_run_ends_bit_for_bit_the_same(train, corpus, whole, tmp_path, number, stop):
    handler = signal.getsignal(number)
    with at_step(5, lambda: signal.raise_signal(number)), pytest.raises(stop):
        train(out := tmp_path / "run")
    assert saved_step(out) == load_checkpoint(out).step == 6 and signal.getsignal(number) == handler
    pretrain(corpus, out=out, resume=True, device="cpu")
    assert_same_run(out, whole)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_crash_goes_back_to_the_last_save(train, tmp_path, precision):
    train(tmp_path / "whole", precision=precision)
    with at_step(11, lambda: 1 / 0), pytest.raises(ZeroDivisionError):
        train(out := tmp_path / "run", save_every=3, precision=precision)
    assert saved_step(out) == 9
    train(out, resume=True, precision=precision)
    assert_same_run(out, tmp_path / "whole")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="forks a process that has loaded torch")
def test_killed_at_every_write_the_run_goes_on(corpus, settings, tmp_path):
    request = json.dumps({"corpus": corpus, **settings, "steps": 3}, default=str)
    script = Path(__file__).with_name("kill_at_each_write.py")
    subprocess.run([sys.executable, script, tmp_path, request], check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    killed = list(tmp_path.glob("killed-*"))
    assert len(killed) > 30
    for folder in killed:
        assert_same_run(folder / "run", tmp_path / "whole" / "run")
        assert not [*folder.rglob(".partial-*"), *folder.rglob(".swap")]


def test_the_folder_is_a_model_at_every_moment_of_a_save(train, tmp_path, monkeypatch):
    out, replace, steps = tmp_path / "run", Path.replace, []

    def load_and_replace(path, target):
        if (out / "snapshots/step-0000002").exists():
            steps.append(load_checkpoint(out).step)
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", load_and_replace)
    train(out, steps=2)
    assert steps == sorted(steps) and set(steps) == {1, 2}


@pytest.mark.parametrize("step", [0, 5])
def test_a_full_disk_is_one_message_and_loses_nothing(train, whole, tmp_path, step):
    resource = pytest.importorskip("resource")
    limits, out = resource.getrlimit(resource.RLIMIT_FSIZE), tmp_path / "run"

    def fill():  # from here on, the system refuses to let a file grow beyond this
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000 if step else 500, limits[1]))

    try:
        with at_step(step, fill), pytest.raises(BertologyError, match=r"Cannot write .*File too large"):
            step or fill()
            train(out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.rglob(".partial-*"))
    assert saved_step(out) == load_checkpoint(out).step == 4 if step else not out.exists()
    train(out, resume=True)
    assert_same_run(out, whole)


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_good_model(train, tmp_path, monkeypatch):
    from bertology.model.training import schedule

    with (
        at_step(7, lambda: monkeypatch.setattr(schedule, "rate_factor", lambda *_, **__: math.inf)),
        pytest.raises(BertologyError, match=r"not finite at step 8.* save of step 4"),
    ):
        train(out := tmp_path / "run")
    assert list(list_snapshots(out)) == [0, 1, 2, 4] and load_checkpoint(out).step == saved_step(out) == 4
    monkeypatch.undo()
    with pytest.raises(BertologyError, match="not finite"):
        train(out, overwrite=True, learning_rate=1e30, steps=100)
    assert all(load_checkpoint(folder) for folder in list_snapshots(out).values())


def test_the_stored_example_opens_and_resumes(stored_run, corpus):
    before = read_run(stored_run)
    assert before.metrics["mlm_loss"] == pytest.approx(2.5264, abs=1e-4)
    after = pretrain(corpus, out=stored_run, resume=True, device="cpu")
    assert after.finished and after.history["step"].tolist() == list(range(13))
    assert after.history["mlm_loss"][8] == before.metrics["mlm_loss"]
    assert after.metrics["mlm_loss"] == pytest.approx(2.6871, abs=1e-3)
    assert load_checkpoint(stored_run).step == 12


@pytest.mark.parametrize("name", ["run.json", "metrics.jsonl", "state.safetensors"])
def test_a_newer_format_is_refused_by_name(stored_run, corpus, name):
    path = stored_run / name
    if name == "state.safetensors":
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["run"]) | {"format_version": 2}
        save_file({name: value.clone() for name, value in load_file(path).items()}, path, {"run": json.dumps(header)})
    else:
        path.write_text(path.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(BertologyError, match=f"{name} has format_version 2"):
        pretrain(corpus, out=stored_run, resume=True)


@pytest.mark.parametrize("name", ["run.json", "state.safetensors", "vocab.txt"])
def test_a_truncated_file_is_refused_by_name(stored_run, corpus, name):
    os.truncate(stored_run / name, (stored_run / name).stat().st_size - 20)
    with pytest.raises(BertologyError, match=name):
        pretrain(corpus, out=stored_run, resume=True)


def test_a_damaged_token_store_is_made_again(train, whole, tmp_path):
    train(tmp_path / "first", steps=1)
    os.truncate(next(workspace().rglob("training.tokens")), 100)
    assert any("damaged" in notice for notice in train(tmp_path / "run").notices)
    assert_same_run(tmp_path / "run", whole)


def test_a_run_that_was_short_of_memory_may_go_on_in_more_parts(stored_run, corpus):
    assert pretrain(corpus, out=stored_run, resume=True, accumulate=2).provenance["accumulate"] == 2


def test_a_run_goes_on_only_with_its_own_settings_and_corpus_and_in_one_trainer(stored_run, corpus, tmp_path):
    with pytest.raises(BertologyError, match="started with steps = 12, so it cannot go on with 20"):
        pretrain(corpus, out=stored_run, resume=True, steps=20)
    (tmp_path / "other.txt").write_text(corpus.read_text().replace("cat", "dog", 1))
    with pytest.raises(BertologyError, match="another corpus"):
        pretrain(tmp_path / "other.txt", out=stored_run, resume=True)
    with filelock.FileLock(stored_run / ".lock"), pytest.raises(BertologyError, match="Another process"):
        pretrain(corpus, out=stored_run, resume=True)


def test_a_run_of_an_earlier_release_is_told_that_dropout_is_drawn_otherwise(stored_run, corpus):
    assert any("drew other dropout" in notice for notice in pretrain(corpus, out=stored_run, resume=True).notices)
