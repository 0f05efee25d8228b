"""The process of a job: `python -m bertology.app.jobs.runner FOLDER COMMAND...`."""

import _thread
import json
import signal
import sys
import threading
import time
from pathlib import Path

from bertology.model.storage import write_text
from bertology.workbench.cli import main


def run(folder: Path, arguments: list[str]) -> None:
    last = 0.0

    def update(task: str, done: float, total: float, detail: str) -> None:
        nonlocal last
        if total and time.monotonic() - last > 0.5:
            last = time.monotonic()
            write_text(
                folder / "progress.json", json.dumps({"share": min(done / total, 1), "text": f"{task} {detail}"})
            )

    def watch() -> None:
        while not (folder / "cancelled").exists():
            time.sleep(0.1)
        _thread.interrupt_main()

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a server started in the background ignores it
    threading.Thread(target=watch, daemon=True).start()
    try:
        main(arguments, progress=update)
    except SystemExit as stop:
        write_text(folder / "status.json", json.dumps({"status": stop.code or 0}))


if __name__ == "__main__":
    run(Path(sys.argv[1]), sys.argv[2:])
