"""Printing. Text from jobs and schedulers never reaches a terminal as control codes."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import click

from wmcore_lite.jobs.states import State
from wmcore_lite.wording import printable

if TYPE_CHECKING:
    from wmcore_lite.client import Counts, Result

# `status` and the summary of `run` fold a table that has more rows than this.
LONG_TABLE = 20


class Figure(str):
    """A number that is written out already. A table aligns it as a number."""


def show(line: object = "") -> None:
    """To standard output, which is for the answer."""
    click.echo(printable(line))


def say(line: object) -> None:
    """To standard error, which is for remarks."""
    click.echo(printable(line), err=True)


def show_json(document: object) -> None:
    click.echo(json.dumps(document, indent=2))


def show_results(results: Iterable["Result"]) -> None:
    show_json([result.as_json() for result in results])


def stream_json(documents: Iterable[object]) -> None:
    """A list with an item to a line, written as they come."""
    sys.stdout.write("[")
    separator, closing = "\n", "]\n"
    for document in documents:
        sys.stdout.write(separator + json.dumps(document))
        separator, closing = ",\n", "\n]\n"
    sys.stdout.write(closing)


def totals(counts: "Counts") -> str:
    """Such as "3 running, 1,200 succeeded"."""
    return ", ".join(f"{counts[state]:,} {state}" for state in State if counts[state]) or "no jobs"


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = table_lines(headings, rows)
    click.secho(next(lines), bold=True)
    for line in lines:
        click.echo(line)


def table_lines(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Plain columns that are never cut or wrapped, so that grep and awk work on them."""
    table = [list(row) for row in rows]
    lines = [[heading.upper() for heading in headings]]
    lines += [list(map(_cell, row)) for row in table]
    formats = []
    for column in range(len(headings)):
        numeric = any(isinstance(row[column], int | Figure) for row in table)
        alignment = ">" if numeric else "<"
        width = max(len(line[column]) for line in lines)
        formats.append(f"{alignment}{width}")
    for line in lines:
        yield "  ".join(map(format, line, formats)).rstrip()


def _cell(value: object) -> str:
    if value is None or value == "":
        return "-"
    return printable(value)
