"""Writes progress and messages to standard error, and text results to standard output."""

import sys
import time
from collections.abc import Iterable
from typing import IO, Self

from rich.console import Console
from rich.text import Text

from vqa_rmu.batch.settings import Watcher
from vqa_rmu.output.terminal import ASCII_BARS, UNICODE_BARS, escape_unprintable
from vqa_rmu.scoring.record import format_timecode

LOG_INTERVAL_S = 30
MIN_RATE_WINDOW_S = 0.5
MAX_NOTE_COUNT = 100


def get_bar_characters() -> str:
    """Return the sparkline characters that the encoding of standard output supports."""
    return UNICODE_BARS if sys.stdout.encoding.lower().startswith("utf") else ASCII_BARS


def print_lines(lines: Iterable[Text], file: IO[str] | None = None) -> None:
    """Print `lines` to `file` or standard output, with styles only on a color terminal."""
    console = Console(file=file, soft_wrap=True, highlight=False)
    for line in lines:
        if console.color_system:
            console.print(line)
        else:
            print(line.plain, file=console.file)


def print_message(message: str) -> None:
    """Print `message` to standard error, with its control characters escaped."""
    print(escape_unprintable(message), file=sys.stderr)


class ProgressReporter(Watcher):
    """Shows a progress bar on a terminal, and otherwise logs a line every `LOG_INTERVAL_S`.

    Attributes:
        notes: The distinct messages that were shown, up to `MAX_NOTE_COUNT`.
    """

    def __init__(self, *, show_bar: bool = True) -> None:
        self._bar = None
        if show_bar and sys.stderr.isatty():
            from rich import progress

            self._bar = progress.Progress(
                progress.TextColumn("{task.description}"),
                progress.BarColumn(bar_width=24),
                progress.TextColumn("{task.fields[status]}"),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._task_id = self._bar.add_task("", status="", visible=False)
        self.notes: list[str] = []
        self._has_reported_compilation = False
        self._title, self._total_count, self._finished_count = "", 0, 0
        self._start_time = self._last_log_time = time.monotonic()

    def __enter__(self) -> Self:
        if self._bar:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def begin(self, task: str, total: int) -> None:
        self._title, self._total_count, self._finished_count = task, total, 0
        self._start_time = time.monotonic()
        self.under_way(0)

    def advance(self) -> None:
        self._finished_count += 1
        self.under_way(0)

    def under_way(self, amount: float) -> None:
        now, completed = time.monotonic(), self._finished_count + amount
        status = self._format_status(completed, now - self._start_time)
        if self._bar:
            self._bar.update(
                self._task_id,
                description=self._title,
                total=self._total_count,
                completed=completed,
                status=status,
                visible=True,
            )
        elif now - self._last_log_time > LOG_INTERVAL_S:
            self._last_log_time = now
            self._print_message(f"{self._title} {status}")

    def compiling(self) -> None:
        if not self._has_reported_compilation:
            self._has_reported_compilation = True
            self._print_message(
                "First run: compiling the kernels for this machine, once (10 to 20 s)."
            )

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes = [*self.notes[: MAX_NOTE_COUNT - 1], message]
            self._print_message(message)

    def _format_status(self, completed: float, elapsed_s: float) -> str:
        if not self._total_count:
            return str(self._finished_count)
        status = f"{self._finished_count}/{self._total_count}"
        if completed > 0 and elapsed_s > MIN_RATE_WINDOW_S:
            rate = completed / elapsed_s
            remaining_s = max(self._total_count - completed, 0) / rate
            status += f"  {rate:.3g}/s  {format_timecode(remaining_s)} left"
        return status

    def _print_message(self, message: str) -> None:
        if self._bar:
            self._bar.console.print(Text(escape_unprintable(message)), soft_wrap=True)
        else:
            print_message(message)
