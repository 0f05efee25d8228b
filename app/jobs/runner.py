"""The process of a job: `python -m bertology.app.jobs.runner FOLDER`. It loads torch only when its turn has come."""

import _thread
import json
import runpy
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from bertology.app.jobs.process import place_of
from bertology.model.errors import BertologyError, show_notices
from bertology.model.progress import show_progress
from bertology.model.storage import write_text

_PAUSE = 0.5  # seconds


def run(folder: Path) -> None:
    last = -_PAUSE

    def update(task: str, done: float, total: float, detail: str) -> None:
        nonlocal last
        if total and time.monotonic() - last >= _PAUSE:
            last = time.monotonic()
            progress = {"share": min(done / total, 1), "text": f"{task} {detail}"}
            write_text(folder / "progress.json", json.dumps(progress))

    def watch() -> None:
        while not (folder / "cancelled").exists():
            time.sleep(0.1)
        _thread.interrupt_main()

    outcome: dict[str, Any] = {"done": False, "notices": []}
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a server started in the background ignores it
    try:
        with suppress(KeyboardInterrupt), show_progress(update), show_notices(outcome["notices"].append):
            threading.Thread(target=watch, daemon=True).start()
            while place := place_of(folder.name):
                time.sleep(min(place * _PAUSE, 3))
            update("Starting", 0, 1, "")
            runpy.run_path(str(folder / "program.py"))
            outcome["done"] = True
    except (BertologyError, OSError) as error:
        outcome["error"] = str(error)
    write_text(folder / "outcome.json", json.dumps(outcome))


if __name__ == "__main__":
    run(Path(sys.argv[1]))
