"""The tools' own tables, and the text of the times and statuses in them."""

import itertools
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from wmcore_lite.shim.tools.options import CommandLine, lenient_integer
from wmcore_lite.shim.tools.values import Record

_STATUS_LETTERS = dict(enumerate("IRXCH>S", start=1))


class Column(NamedTuple):
    """A column of a table. It widens to fit its heading and its cells."""

    heading: str
    cell: Callable[[Any], object]
    width: int = 0
    # Of the cells. A heading is always on the left, and has spaces of its own where it should not be.
    right_aligned: bool = False
    # False: a long cell sticks out, and the others stay as they are.
    widens: bool = True


def lines(columns: Sequence[Column], items: Iterable[Any], *, streamed: bool = False) -> list[str]:
    """The headings, and a line for each item. If they are `streamed`, a column widens only where it must."""
    rows = [[str(column.cell(item)) for column in columns] for item in items]
    needs = [[max(column.width, len(column.heading)) for column in columns]]
    needs += [list(map(_need, columns, row)) for row in rows]
    first, *others = fitted_widths(needs, streamed=streamed)
    headings = [column.heading.ljust(width) for column, width in zip(columns, first, strict=True)]
    found = [" ".join(headings)]
    for row, widths in zip(rows, others, strict=True):
        found.append(" ".join(map(_aligned, columns, row, widths)))
    return found


def _need(column: Column, text: str) -> int:
    if column.widens:
        return len(text)
    return 0


def _aligned(column: Column, text: str, width: int) -> str:
    if column.right_aligned:
        return text.rjust(width)
    return text.ljust(width)


def fitted_widths(needs: list[list[int]], *, streamed: bool) -> list[list[int]]:
    """The widths of the columns in each row, from the widths that its cells need."""
    so_far = list(itertools.accumulate(needs, lambda widths, row: list(map(max, widths, row))))
    if streamed:
        return so_far
    return so_far[-1:] * len(so_far)


def given_width(line: CommandLine) -> int | None:
    """The N of `-wide:N`."""
    widths = [lenient_integer(given.suffix) for given in line.named("wide")]
    return next((width for width in reversed(widths) if width > 0), None)


def print_lines(found: Iterable[str], limit: int | None = None) -> None:
    for line in found:
        print(line[:limit])


def date(moment: float) -> str:
    local = time.localtime(moment)
    return f"{local.tm_mon:2}/{local.tm_mday:<2} {local.tm_hour:02}:{local.tm_min:02}"


def duration(seconds: float) -> str:
    minutes, seconds = divmod(max(int(seconds), 0), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    return f"{days}+{hours:02}:{minutes:02}:{seconds:02}"


def status_letter(job: Record) -> str:
    return _STATUS_LETTERS.get(job.integer("JobStatus"), "?")


def command(executable: str, job: Record) -> str:
    """The executable with the job's arguments, in whichever syntax it has them."""
    arguments = job.string("Args") or job.string("Arguments")
    return f"{executable} {arguments}".rstrip()
