"""A run's progress on standard error: live bars on a terminal, plain lines elsewhere."""

import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn
from rich.text import Text

from farm.base.terminal import printable, say

_QUIET_FOR_S = 30


class Display:
    """Where a job shows its progress. This one prints a line at each tenth, and some in between.

    `notice` may be called from any thread.
    """

    def __init__(self) -> None:
        self._last: dict[str, tuple[int, int, float]] = {}

    def stage(self, text: str) -> None:
        self.notice(text)

    def notice(self, text: str) -> None:
        # Ctrl-C also ends a `tee` that we write to, and the phones must still be parked.
        with suppress(OSError):
            say(text, to=sys.stderr)

    def aside(self) -> AbstractContextManager[None]:
        """Leave the terminal free for a question."""
        return nullcontext()

    def download(self, model: str, done: int, total: int) -> None:
        """A model's download, in bytes."""
        self._show(f"Downloading {model}", done, total, f"{done / 1e6:,.0f}/{total / 1e6:,.0f} MB")

    def items(self, job: str, done: int, total: int) -> None:
        self._show(job, done, total, f"{done:,}/{total:,}")

    def _show(self, job: str, done: int, total: int, count: str) -> None:
        tenth, now = 10 * done // max(total, 1), time.monotonic()
        last_tenth, last_done, last_time = self._last.get(job, (-1, 0, now))
        if tenth > last_tenth or (done > last_done and now - last_time > _QUIET_FOR_S):
            self._last[job] = (tenth, done, now)
            self.notice(f"{job}: {count}")


@contextmanager
def progress() -> Iterator[Display]:
    console = Console(stderr=True)
    if not (sys.stderr.isatty() and console.is_interactive):
        yield Display()
        return
    bars = Progress(
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[count]}", markup=False),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
    )
    with bars:
        yield _Bars(bars)


class _Bars(Display):
    """The same display as live bars."""

    def __init__(self, bars: Progress) -> None:
        self._bars = bars
        self._stage: TaskID | None = None
        self._tasks: dict[str, TaskID] = {}

    def stage(self, text: str) -> None:
        for task in self._bars.task_ids:
            self._bars.remove_task(task)
        self._tasks.clear()
        self.notice(text)
        self._stage = self._bars.add_task("", total=None, count="")

    @contextmanager
    def aside(self) -> Iterator[None]:
        self._bars.stop()
        yield
        self._bars.start()

    def notice(self, text: str) -> None:
        with suppress(OSError):
            self._bars.console.print(Text(printable(text)))

    def _show(self, job: str, done: int, total: int, count: str) -> None:
        if self._stage is not None:
            self._bars.remove_task(self._stage)
            self._stage = None
        if job not in self._tasks:
            self._tasks[job] = self._bars.add_task(printable(job), total=total, count=count)
        self._bars.update(self._tasks[job], completed=done, total=total, count=count)
