"""Progress on stderr: a bar on a terminal, and otherwise rate-limited lines, if enabled."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

LOG_INTERVAL_SECONDS = 10
"""The minimum interval between two progress lines."""

PRINTS_PROGRESS_LINES = ContextVar("prints_progress_lines", default=False)

ProgressCallback = Callable[[int, float], None]
"""Called with the completed task count and the estimated remaining seconds."""


def _format_remaining(remaining_seconds: float) -> str:
    return f"about {timedelta(seconds=math.ceil(remaining_seconds))} remaining"


@contextmanager
def report_progress(title: str, task_count: int) -> Iterator[ProgressCallback]:
    reporter = _show_progress_bar if sys.stderr.isatty() else _log_progress
    with reporter(title, task_count) as update_progress:
        yield update_progress


@contextmanager
def _show_progress_bar(title: str, task_count: int) -> Iterator[ProgressCallback]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        *(BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()),
        TextColumn("{task.fields[remaining]}"),
    )
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(title, total=task_count, remaining="")
        yield lambda completed_count, remaining_seconds: bar.update(
            task, completed=completed_count, remaining=_format_remaining(remaining_seconds)
        )


@contextmanager
def _log_progress(title: str, task_count: int) -> Iterator[ProgressCallback]:
    last_time, last_count = -math.inf, -1

    def update_progress(completed_count: int, remaining_seconds: float) -> None:
        nonlocal last_time, last_count
        if (
            PRINTS_PROGRESS_LINES.get()
            and last_count < completed_count < task_count
            and time.monotonic() - last_time >= LOG_INTERVAL_SECONDS
        ):
            last_time, last_count = time.monotonic(), completed_count
            print(
                f"{title}: {completed_count}/{task_count} jobs, "
                f"{_format_remaining(remaining_seconds)}",
                file=sys.stderr,
                flush=True,
            )

    yield update_progress
