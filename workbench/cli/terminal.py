"""Progress and notices on standard error: live bars on a terminal, a line now and then in a log."""

import sys
import time
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_SECONDS_BETWEEN_LINES = 10.0


class TerminalProgress:
    def __init__(self) -> None:
        self._started: dict[str, tuple[float, float]] = {}  # task: when, and how much was done by then
        self._last_line = time.monotonic()
        self._live: Progress | None = None
        self._bars: dict[str, TaskID] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def notice(self, message: str) -> None:
        print(f"Note: {message}", file=sys.stderr, flush=True)

    def update(self, task: str, done: float, total: float, detail: str) -> None:
        now = time.monotonic()
        since, already = self._started.setdefault(task, (now, done))
        if done >= total:
            del self._started[task]
        elif done > already:
            left = round((now - since) * (total - done) / (done - already))
            detail = f"{detail}  {left // 60}:{left % 60:02d} left".strip()
        if sys.stderr.isatty():
            self._draw(task, done, total, detail)
        elif done < total and now - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            print(f"{task}: {done / total:.0%}  {detail}", file=sys.stderr, flush=True)

    def _draw(self, task: str, done: float, total: float, detail: str) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        if self._live is None:
            name, details = (TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[detail]}"))
            self._live = Progress(
                name, BarColumn(20), TaskProgressColumn(), details,
                console=Console(stderr=True), transient=True, redirect_stdout=False,
            )  # fmt: skip
            self._live.start()
        if task not in self._bars:
            self._bars[task] = self._live.add_task(task, detail=detail)
        self._live.update(self._bars[task], completed=done, total=total, detail=detail)
        if done >= total:
            self._live.remove_task(self._bars.pop(task))
        if not self._bars:
            self._stop()

    def _stop(self) -> None:
        if self._live is not None:
            self._live.stop()
            self._live = None
