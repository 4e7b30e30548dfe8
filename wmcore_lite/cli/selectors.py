"""The ids and the options that select jobs."""

import sys
from collections.abc import Callable
from typing import Any

import click

from wmcore_lite.cli.options import JOB_ID, single_option
from wmcore_lite.jobs.states import State

STANDARD_INPUT = "-"
MAX_INPUT_BYTES = 50_000_000


def _ids(ctx: click.Context, param: click.Parameter, typed: tuple[str, ...]) -> list[int] | None:
    """None if none is typed. An empty input gives an empty list, which selects no job."""
    if not typed:
        return None
    words = [word for word in typed if word != STANDARD_INPUT]
    if STANDARD_INPUT in typed:
        given = sys.stdin.buffer.read(MAX_INPUT_BYTES + 1)
        if len(given) > MAX_INPUT_BYTES:
            raise click.BadParameter(f"standard input has more than {MAX_INPUT_BYTES:,} bytes", ctx, param)
        words += given.decode("utf-8-sig", errors="replace").split()
    return [JOB_ID(word[:100], param, ctx) for word in words]


_SELECTORS = (
    click.argument("ids", metavar="[ID... | -]", nargs=-1, callback=_ids),
    single_option("--workflow", metavar="W", help="Only this workflow's jobs."),
    single_option("--task", metavar="T", help="Only those with this task_name."),
    click.option("--state", metavar="|".join(State), multiple=True, help="Only those in this state; may be repeated."),
    single_option("--site", metavar="S", help="Only those that run or ran there, or may start there."),
    click.option("--error-code", type=int, metavar="N", multiple=True, help="Only those with it; may be repeated."),
    single_option("--since", metavar="2h|MOMENT", help="Only those whose state has changed since then."),
)


def selectors(command: Callable[..., Any]) -> Callable[..., Any]:
    for add in reversed(_SELECTORS):
        command = add(command)
    return command
