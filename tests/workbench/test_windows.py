"""What Windows does otherwise, by its documentation, with the calls faked."""

import io
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from bertology.model import BertologyError, storage
from bertology.probes.activations import Activations, Passage, cache_folder, clear_cache
from bertology.workbench import Workbench, finetune, pretrain
from bertology.workbench.cli import launch, main
from support.contract import LABELLED, TEXTS, TREES

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.BertologyWarning")

SITE = "layer.1.out"


@pytest.fixture
def windows_files(monkeypatch):
    """Nothing that is open or mapped is renamed, replaced or removed, no folder is replaced, and there are no links."""
    if sys.platform != "linux":
        pytest.skip("the open files are read from /proc")

    def refuse(number):
        error = PermissionError(13, "Access is denied")
        error.winerror = number
        raise error

    def check_closed(*paths):
        held = [file.path for file in psutil.Process().open_files()]
        held = "\n".join([*held, Path("/proc/self/maps").read_text()])
        if any(f"{os.path.realpath(path)}{end}" in held for path in paths for end in "\n/"):
            refuse(32)

    def renaming(rename):
        def strictly(source, target):
            check_closed(source, target)
            return refuse(5) if Path(target).is_dir() else rename(source, target)

        return strictly

    def unlink(path, *, dir_fd=None, remove=os.unlink):
        check_closed(path if dir_fd is None else f"/proc/self/fd/{dir_fd}/{path}")
        remove(path, dir_fd=dir_fd)

    for name in ("rename", "replace"):
        monkeypatch.setattr(os, name, renaming(getattr(os, name)))
    monkeypatch.setattr(os, "unlink", unlink)
    monkeypatch.setattr(os, "symlink", lambda *_, **__: refuse(1314))
    monkeypatch.setattr(storage, "_PAUSES", (0,))


def read(wb):
    return Activations(wb.checkpoint, [Passage.of_words(wb.encode("the cat sat"))], [SITE])


def test_a_file_that_is_open_for_a_moment_is_replaced_after_it(windows_files, tmp_path, monkeypatch):
    with storage.write_text(tmp_path / "a.txt", "old").open() as reader:
        with pytest.raises(BertologyError, match="Access is denied"):
            storage.write_text(tmp_path / "a.txt", "new")
        monkeypatch.setattr(time, "sleep", lambda _: reader.close())
        assert storage.write_text(tmp_path / "a.txt", "new").read_text() == "new"


def test_activations_are_cached_mended_and_cleared(windows_files, tiny):
    first = read(tiny())
    right = first[SITE]
    (entry,) = cache_folder().iterdir()
    assert clear_cache() == 0  # `first` has it open
    entry.write_bytes(b"damaged")
    assert (read(tiny())[SITE] == right).all() and (first[SITE] == right).all()
    del first
    assert clear_cache() > 0 and not entry.exists()
    assert len(tiny().probe("upos", train=TREES, probe="mix", controls="none").frame)


def test_models_are_trained_resumed_and_replaced_while_loaded(windows_files, tmp_path, monkeypatch):
    from bertology.model.training import loop

    options = {"size": "1L/16H/2A", "vocab_size": 60, "steps": 3, "next_sentence": False, "evaluation_tokens": 256}
    (out := tmp_path / "run").mkdir()
    step = loop.Trainer._step
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop.Trainer, "_step", lambda self: (step(self), signal.raise_signal(signal.SIGINT)))
        pretrain(TEXTS, out=out, **options)
    wb = Workbench.load(out)
    assert pretrain(TEXTS, out=out, resume=True).metrics["steps"] == 3 and wb.step == 1
    (tmp_path / "empty").mkdir()
    assert Workbench.load(wb.save(tmp_path / "empty")).step == 1
    for epochs in (1, 2):
        finetune(wb, task="classes", train=LABELLED, out=tmp_path / "tuned", epochs=epochs, overwrite=True)
        assert Workbench.load(tmp_path / "tuned").config.task == "sequence"


def test_the_app_is_waited_for_since_no_process_becomes_another(monkeypatch):
    started = []
    monkeypatch.setattr(launch, "_free_port", lambda host, port: 8501)
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(os, "execv", lambda *_: pytest.fail("It would return to the prompt and split paths at spaces."))
    monkeypatch.setattr(subprocess, "call", lambda command: started.append(command) or 3)
    with pytest.raises(SystemExit) as stop:
        launch.launch_app()
    assert stop.value.code == 3 and "--server.address=127.0.0.1" in started[0]


def test_a_pipe_gets_utf_8_whatever_the_code_page(tiny_folder, monkeypatch):
    streams = [io.TextIOWrapper(io.BytesIO(), encoding="cp1252") for _ in range(2)]
    monkeypatch.setattr(sys, "stdout", streams[0])
    monkeypatch.setattr(sys, "stderr", streams[1])
    with pytest.raises(SystemExit) as stop:
        main(["fill", str(tiny_folder()), "ᚠᚢ [MASK]"])
    streams[1].flush()
    assert stop.value.code == 0 and all("ᚠᚢ" in stream.buffer.getvalue().decode() for stream in streams)


def test_a_job_is_cancelled_without_a_signal(tmp_path, monkeypatch):
    from bertology.app.jobs import process, runner

    job = process.Job(tmp_path, "", "", {}, "", os.getpid(), psutil.Process().create_time())
    monkeypatch.setattr(psutil.Process, "send_signal", lambda *_: pytest.fail("Windows cannot send SIGINT."))

    def work(program):
        job.cancel()
        for _ in range(3000):
            time.sleep(0.01)

    monkeypatch.setattr(runner.runpy, "run_path", work)
    runner.run(tmp_path)
    assert job.status == "cancelled"


def test_no_module_needs_what_only_unix_has():
    unix = (
        r"\b(import (fcntl|resource|pwd|grp|termios)|SIG(KILL|HUP|PIPE|ALRM|USR\d)|os\.(fork|killpg|setsid|getuid))\b"
    )
    root = Path(__file__).parents[2]
    files = [path for folder in ("model", "probes", "workbench", "app") for path in (root / folder).rglob("*.py")]
    assert files and [path for path in files if re.search(unix, path.read_text("utf-8"))] == []
