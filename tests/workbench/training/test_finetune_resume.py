"""A fine-tuning run that is stopped or killed loses neither the model that was there nor its own work."""

import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from bertology.model import BertologyError
from bertology.model.progress import show_progress
from bertology.model.records import Answer, Example, Question
from bertology.model.training.log import read_log
from bertology.workbench import Workbench
from bertology.workbench.training import finetune, read_finetuning_log

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.errors.BertologyWarning")

WORDS = ("cat", "dog", "mat", "key", "door")
DATA = {
    "classes": [Example(f"the {word}", label="ab"[number % 2]) for number, word in enumerate(WORDS)],
    "number": [Example(f"the {word}", label=1900.0 + number) for number, word in enumerate(WORDS)],
    "squad": [Question("who", f"the {word} sat", (Answer(word, 4),)) for word in WORDS],
}


@pytest.fixture
def train(tiny):
    """Three epochs of three steps, with dropout."""

    def run(out, task="classes", model=None, **changes):
        options = {"train": DATA[task], "dev": DATA[task], "batch_size": 2, "learning_rate": 1e-2, **changes}
        return finetune(model or tiny(), task=task, out=out, **options)

    return run


def at_step(step, action):
    return show_progress(lambda task, done, *_: task == "Fine-tuning" and done == step and action())


def crash(train, out, /, step=8, **options):
    with at_step(step, lambda: 1 / 0), pytest.raises(ZeroDivisionError):
        train(out, **options)


def files(folder):
    """What any program reads in the folder. The log goes by its rows, without their times."""
    found = {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}
    return found | {"metrics.jsonl": [row | {"seconds": 0} for row in read_log(folder / "metrics.jsonl")]}


@pytest.mark.parametrize(("number", "stop"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)])
def test_a_signal_saves_first_and_the_run_ends_bit_for_bit_the_same(train, tmp_path, number, stop, monkeypatch):
    monkeypatch.setattr("bertology.model.finetuning.trainer._LOG_ROWS", 3)  # so that a loss is not logged at the stop
    whole, out = train(tmp_path / "whole"), tmp_path / "out"
    with at_step(4, lambda: signal.raise_signal(number)), pytest.raises(stop):
        train(out)
    with pytest.raises(BertologyError, match=r"unfinished run. Go on with it \(--resume\)"):
        train(out)
    steps = []
    with show_progress(lambda task, done, *_: task == "Fine-tuning" and steps.append(done)):
        resumed = train(out, resume=True)
    assert steps == [5, 6, 7, 8, 9]
    assert files(out) == files(tmp_path / "whole")
    pd.testing.assert_frame_equal(resumed.frame, whole.frame)
    assert not (out / "unfinished").exists()


@pytest.mark.parametrize(
    "options", [{"task": "number"}, {"task": "squad", "freeze": 1}, {"precision": "bfloat16", "dev": None}]
)
def test_a_crash_goes_back_to_the_last_save(train, tmp_path, options):
    train(tmp_path / "whole", **options)
    crash(train, tmp_path / "out", 6, save_every=4, **options)
    assert "The run goes on from its save at step 4." in train(tmp_path / "out", resume=True, **options).notices
    assert files(tmp_path / "out") == files(tmp_path / "whole")


@pytest.mark.parametrize("step", [1, 5])
def test_the_earlier_model_keeps_its_record_and_log_until_the_new_one_is_whole(train, tmp_path, step):
    train(out := tmp_path / "out", "squad")
    before = files(out)
    crash(train, out, step, overwrite=True)
    assert files(out) == before
    assert "unfinished run" in read_finetuning_log(out).notices[0]
    train(out, resume=True)
    assert files(out) == files(Path(train(tmp_path / "whole").folder))


def test_another_recipe_or_other_data_is_refused_and_the_save_is_kept(train, tiny, tmp_path):
    crash(train, out := tmp_path / "out", save_every=7)
    other = [replace(DATA["classes"][0], text="we"), *DATA["classes"][1:]]
    for change, message in (
        ({"epochs": 4}, "epochs = 3, not 4"),
        ({"seed": 1}, "seed = 0, not 1"),
        ({"max_length": 16}, "max_length = None, not 16"),
        ({"train": other}, "other training data"),
        ({"dev": other}, "other dev data"),
        ({"model": tiny("roberta"), "overwrite": True}, "another model"),
        ({"model": Workbench(replace(tiny().checkpoint, tokenizer=tiny("xlm-roberta").tokenizer))}, "other inputs"),
    ):
        with pytest.raises(BertologyError, match=message):
            train(out, resume=True, **change)
    assert "The run goes on from its save at step 7." in train(out, resume=True).notices


def test_resume_starts_a_run_where_there_is_none_and_only_scores_a_finished_one(train, tmp_path):
    first = train(out := tmp_path / "out", resume=True)
    with at_step(1, pytest.fail):
        again = train(out, resume=True)
    pd.testing.assert_frame_equal(again.frame, first.frame)
    assert again.provenance == first.provenance
    with pytest.raises(BertologyError, match=r"epochs = 3, not 1. Replace it with --overwrite"):
        train(out, resume=True, epochs=1)
    assert train(out, resume=True, overwrite=True, epochs=1).steps == 3


def test_a_run_that_replaces_its_own_base_goes_on_and_is_not_trained_twice(train, tmp_path):
    train(out := tmp_path / "out")
    train(tmp_path / "whole", model=out)
    crash(train, out, model=out, overwrite=True, save_every=4)
    for _ in range(2):  # as a job does that is queued again
        train(out, model=out, resume=True, overwrite=True)
        assert files(out) == files(tmp_path / "whole")


def test_a_file_that_is_put_beside_the_data_and_not_read_does_not_stop_a_resumption(train, tmp_path):
    (data := tmp_path / "data").mkdir()
    (data / "rows.csv").write_text("text,label\n" + "".join(f"{one.text},{one.label}\n" for one in DATA["classes"]))
    crash(train, out := tmp_path / "out", train=data, dev=data, save_every=7)
    (data / "job.log").write_text("killed")
    assert "The run goes on from its save at step 7." in train(out, train=data, dev=data, resume=True).notices


def test_the_loss_reported_is_the_mean_of_the_last_epochs_steps(train, tmp_path, monkeypatch):
    each = train(tmp_path / "each").history["train_loss"]
    monkeypatch.setattr("bertology.model.finetuning.trainer._LOG_ROWS", 4)  # rows of one step and of two
    assert train(tmp_path / "fewer").train_loss == pytest.approx(each[-3:].mean())


def test_a_folder_of_the_users_own_is_not_taken_for_a_run(train, tmp_path):
    (own := tmp_path / "out" / "unfinished").mkdir(parents=True)
    (own / "thesis.tex").write_text("mine")
    with pytest.raises(BertologyError, match="not written by `finetune`"):
        train(own.parent, overwrite=True)
    assert (own / "thesis.tex").exists()


@pytest.mark.parametrize("lacking", ["symlink_to", "hardlink_to"])
def test_a_model_is_replaced_on_a_system_without_links(train, tiny, tmp_path, monkeypatch, lacking):
    def refuse(*_, **__):
        raise OSError(1, "Operation not permitted")

    train(tmp_path / "whole", model=tiny("roberta"))
    train(out := tmp_path / "out", "squad")
    monkeypatch.setattr(Path, lacking, refuse)
    train(out, model=tiny("roberta"), overwrite=True)
    assert files(out) == files(tmp_path / "whole")
    assert not any(path.is_symlink() for path in out.rglob("*"))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="forks a process that has loaded torch")
def test_killed_at_any_write_the_folder_is_the_old_model_or_the_new_and_the_run_goes_on(train, tiny_folder, tmp_path):
    train(old := tmp_path / "old", "squad")
    (old / "notes.txt").write_text("mine")
    command = [sys.executable, Path(__file__).with_name("kill_finetuning.py"), tmp_path, tiny_folder("roberta"), old]
    subprocess.run(command, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    versions = [files(old), files(tmp_path / "whole") | {"notes.txt": b"mine"}]
    found = [versions.index(files(folder)) for folder in tmp_path.glob("killed-*")]
    assert min(found.count(0), found.count(1)) > 15
    for folder in tmp_path.glob("resumed-*"):
        assert files(folder) == versions[1]
        assert {path.name for path in folder.iterdir() if not path.is_symlink()} == {*versions[1], ".lock"}
