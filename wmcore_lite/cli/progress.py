"""The progress of `run`: a bar on a terminal, and now and then a line in a log."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from wmcore_lite.cli.output import say
from wmcore_lite.jobs.states import ACTIVE_STATES, State

Display = Callable[[dict[State, int]], None]

SECONDS_BETWEEN_LINES = 10


def in_words(counts: dict[State, int]) -> str:
    return ", ".join(f"{count:,} {state}" for state, count in counts.items() if count) or "no jobs"


def progress_display() -> contextlib.AbstractContextManager[Display]:
    return _bar() if sys.stderr.isatty() else contextlib.nullcontext(_Lines())


@contextlib.contextmanager
def _bar() -> Iterator[Display]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}"))
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False, refresh_per_second=4) as bar:
        task = bar.add_task("", total=None)

        def update(counts: dict[State, int]) -> None:
            total = sum(counts.values())
            ended = total - sum(counts[state] for state in ACTIVE_STATES)
            bar.update(task, total=total, completed=ended, description=in_words(counts))

        yield update


class _Lines:
    def __init__(self) -> None:
        self._last_line = ""
        self._next_at = 0.0

    def __call__(self, counts: dict[State, int]) -> None:
        if (line := in_words(counts)) != self._last_line and time.monotonic() >= self._next_at:
            say(line)
            self._last_line, self._next_at = line, time.monotonic() + SECONDS_BETWEEN_LINES
