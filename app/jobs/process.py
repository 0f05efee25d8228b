"""A job is a folder in the workspace: what was asked, how far it is, what it printed and how it ended."""

import json
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from bertology.model.errors import BertologyError
from bertology.model.storage import read_json, write_text
from bertology.workbench.workspace import workspace

MOST_RUNNING = 2
_NO_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)  # what a new session is on Windows
_starting = threading.Lock()


@dataclass(frozen=True)
class Job:
    folder: Path
    title: str
    arguments: list[str]
    opens: dict[str, str]  # the values in the address that show what the job made
    visitor: str  # who started it; empty for the owner
    pid: int
    started: float  # with the pid, it tells our process from a later one of the same number

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def status(self) -> str:
        """running, done, cancelled or failed."""
        alive = self._process() is not None  # asked first: the process writes its status and then ends
        status = self._read("status.json").get("status")
        if status is None and alive:
            return "running"
        return "done" if status == 0 else "cancelled" if (self.folder / "cancelled").exists() else "failed"

    @property
    def progress(self) -> tuple[float, str]:
        found = self._read("progress.json")
        return found.get("share", 0.0), found.get("text", "Starting")

    @property
    def log(self) -> str:
        return (self.folder / "log.txt").read_text(encoding="utf-8", errors="replace")[-4000:]

    def cancel(self) -> None:
        """First as Ctrl-C, so that a trainer saves; asked again, by force."""
        marker = self.folder / "cancelled"  # the runner watches for it, since Windows cannot send it Ctrl-C
        with suppress(psutil.NoSuchProcess):
            if marker.exists() and (process := self._process()):
                process.terminate()
        marker.touch()

    def dismiss(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _process(self) -> psutil.Process | None:
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            if abs(process.create_time() - self.started) < 1 and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None

    def _read(self, name: str) -> dict[str, Any]:
        with suppress(BertologyError):  # not written yet, or on Windows, being replaced
            return read_json(self.folder / name)
        return {}


def list_jobs() -> list[Job]:
    """Newest first."""
    jobs = []
    for path in sorted(workspace().glob(".jobs/*/job.json"), reverse=True):
        with suppress(BertologyError, TypeError):  # being dismissed in another browser
            jobs.append(Job(path.parent, **read_json(path)))
    return jobs


def start_job(title: str, arguments: Sequence[str], opens: dict[str, str], *, visitor: str = "") -> Job:
    with _starting:
        if sum(job.status == "running" for job in list_jobs()) >= MOST_RUNNING:
            raise BertologyError(f"{MOST_RUNNING} jobs are running already. Wait for one to end, or cancel it.")
        folder = workspace() / ".jobs" / str(time.time_ns())
        command = [sys.executable, "-P", "-m", "bertology.app.jobs.runner", str(folder), *arguments]
        with write_text(folder / "log.txt", "").open("ab") as log:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                creationflags=_NO_CONSOLE,
            )
        started = psutil.Process(process.pid).create_time()
        threading.Thread(target=process.wait, daemon=True).start()
        job = Job(folder, title, list(arguments), opens, visitor, process.pid, started)
        write_text(folder / "job.json", json.dumps({key: value for key, value in vars(job).items() if key != "folder"}))
        return job
