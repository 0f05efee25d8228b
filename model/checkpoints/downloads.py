"""One file from the Hub, with its progress reported in the caller's thread.

The library tells its progress from threads of its own. So the download runs aside, and the caller looks in on it.
"""

import io
import math
import threading
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from tqdm import tqdm

from bertology.model.progress import report

_SECONDS_BETWEEN_REPORTS = 0.2
_SECONDS_TO_CLEAR_UP = 3.0

_running: dict[tuple[str | None, ...], "_Download"] = {}
_lock = threading.Lock()


class _Download:
    def __init__(self, name: str, file: str, revision: str | None) -> None:
        self.path: Future[str] = Future()
        self._bars: list[tqdm] = []
        self._is_stopped = False
        self._task = f"Downloading {name}"
        self._thread = threading.Thread(target=self._run, args=(name, file, revision), daemon=True)
        self._thread.start()

    def _run(self, name: str, file: str, revision: str | None) -> None:
        download = self

        class Bar(tqdm):  # type: ignore[misc]
            """It counts, and draws nothing."""

            def __init__(self, *arguments: Any, **options: Any) -> None:
                options.pop("name", None)
                super().__init__(*arguments, **{**options, "file": io.StringIO(), "disable": False})
                download._bars.append(self)

            def update(self, n: float = 1) -> None:
                if download._is_stopped and threading.current_thread() is download._thread:
                    raise KeyboardInterrupt
                self.n += n

        try:
            self.path.set_result(hub.hf_hub_download(name, file, revision=revision, tqdm_class=Bar))
        except BaseException as error:
            self.path.set_exception(error)

    def report(self) -> None:
        """Xet counts twice: what has come down, which leads, and what is written, which has the file's size."""
        if self._bars and (total := self._bars[0].total):
            done = total if self.path.done() else min(max(bar.n for bar in self._bars), total - 1)
            size, unit = (1e6, "MB") if total >= 1e7 else (1e3, "kB")
            report(self._task, done, total, f"{math.ceil(done / size):,} of {math.ceil(total / size):,} {unit}")

    def stop(self) -> None:
        """As the library does on Ctrl-C, which only the main thread gets. It then removes the half-written file."""
        self._is_stopped = True
        with suppress(ImportError):  # older versions go on from such a file
            from huggingface_hub.utils._xet import abort_xet_session

            abort_xet_session()  # type: ignore[no-untyped-call]
        self._thread.join(_SECONDS_TO_CLEAR_UP)


def download(name: str, file: str, revision: str | None) -> Path:
    """If a listener raises, the download goes on, and the next call for this file waits for it. Ctrl-C ends it."""
    key = (str(hub.constants.HF_HUB_CACHE), name, file, revision)
    with _lock:
        if (running := _running.get(key)) is None or running.path.done():
            running = _running[key] = _Download(name, file, revision)
    try:
        while not wait([running.path], _SECONDS_BETWEEN_REPORTS).done:
            running.report()
    except KeyboardInterrupt:
        _running.pop(key, None)
        running.stop()
        raise
    _running.pop(key, None)
    path = Path(running.path.result())
    running.report()
    return path
