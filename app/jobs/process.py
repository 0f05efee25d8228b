"""A job is a folder in the workspace: what was asked, how far it is, what it printed and how it ended.

Each has its process from the start, and that waits for its turn. So the queue goes on when the app is closed.
"""

import json
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import psutil

from bertology.model.errors import BertologyError
from bertology.model.storage import read_json, write_text
from bertology.workbench.workspace import workspace

MOST_RUNNING = 2
MOST_OF_A_VISITOR = 3  # running or waiting, so that nobody fills the queue alone
_MOST_IN_ALL = 100  # a waiting process takes about 20 MB
_NO_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)  # what a new session is on Windows
_starting = threading.Lock()


@dataclass(frozen=True)
class Job:
    folder: Path
    title: str
    page: str
    opens: dict[str, str]  # the values in that page's address that show what the job makes
    visitor: str  # who started it; empty for the owner
    pid: int
    started: float  # with the pid, it tells our process from a later one of the same number

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def status(self) -> Literal["waiting", "running", "done", "cancelled", "failed"]:
        alive = self._process() is not None  # asked first: the process writes its outcome and then ends
        outcome = self._read("outcome.json")
        if alive and not outcome:
            return "running" if (self.folder / "progress.json").exists() else "waiting"
        return "done" if outcome.get("done") else "cancelled" if (self.folder / "cancelled").exists() else "failed"

    @property
    def is_live(self) -> bool:
        return self.status in ("waiting", "running")

    @property
    def place(self) -> int:
        """In the queue, from 1. It is 0 once this job has its turn."""
        return place_of(self.name)

    @property
    def progress(self) -> tuple[float, str]:
        if self.status == "waiting" and (place := self.place):
            return 0.0, f"Waiting: place {place} in the queue"
        found = self._read("progress.json")
        return found.get("share", 0.0), found.get("text", "Starting")

    @property
    def error(self) -> str:
        """The message for a user's mistake. Any other failure is in the log."""
        return str(self._read("outcome.json").get("error", ""))

    @property
    def notices(self) -> list[str]:
        return list(self._read("outcome.json").get("notices", ()))

    @property
    def program(self) -> str:
        return self._text("program.py")

    @property
    def log(self) -> str:
        return self._text("log.txt")[-4000:]

    def cancel(self) -> None:
        """First as Ctrl-C, so that a trainer saves; asked again, by force."""
        marker = self.folder / "cancelled"  # the runner watches for it, since Windows cannot send it Ctrl-C
        with suppress(psutil.NoSuchProcess):
            if marker.exists() and (process := self._process()):
                process.terminate()
        with suppress(FileNotFoundError):  # dismissed in another browser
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

    def _text(self, name: str) -> str:
        with suppress(FileNotFoundError):
            return (self.folder / name).read_text(encoding="utf-8", errors="replace")
        return ""


def list_jobs() -> list[Job]:
    """Newest first."""
    jobs = []
    for path in sorted(workspace().glob(".jobs/*/job.json"), reverse=True):
        with suppress(BertologyError, TypeError):  # being dismissed in another browser
            jobs.append(Job(path.parent, **read_json(path)))
    return jobs


def place_of(name: str) -> int:
    """Jobs are named by the time, and start in that order."""
    return max(0, sum(job.name < name and job.is_live for job in list_jobs()) - MOST_RUNNING + 1)


def start_job(title: str, program: str, page: str, opens: dict[str, str], *, visitor: str = "") -> Job:
    with _starting:
        live = [job for job in list_jobs() if job.is_live]
        if visitor and sum(job.visitor == visitor for job in live) >= MOST_OF_A_VISITOR:
            raise BertologyError(f"You have {MOST_OF_A_VISITOR} jobs already. Wait for one to end, or cancel it.")
        if len(live) >= _MOST_IN_ALL:
            raise BertologyError(f"The queue is full, with {len(live)} jobs. Try again later.")
        folder = workspace() / ".jobs" / str(time.time_ns())
        write_text(folder / "program.py", program)
        with (folder / "log.txt").open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-X", "utf8", "-m", "bertology.app.jobs.runner", str(folder)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                creationflags=_NO_CONSOLE,
            )
        started = psutil.Process(process.pid).create_time()
        threading.Thread(target=process.wait, daemon=True).start()
        job = Job(folder, title, page, opens, visitor, process.pid, started)
        write_text(folder / "job.json", json.dumps({key: value for key, value in vars(job).items() if key != "folder"}))
        return job
