"""The `status` command."""

import sys
import time
from typing import TYPE_CHECKING

import click

from wmcore_lite.cli.app import Exit, exit_with, open_client, wmlite
from wmcore_lite.cli.options import all_rows_option, json_option
from wmcore_lite.cli.output import show, show_json, totals
from wmcore_lite.cli.status_view import Layout, status_lines
from wmcore_lite.wording import clause

if TYPE_CHECKING:
    from wmcore_lite.client import Client

# Of a screen's lines, those that are not rows of sites or workflows.
OTHER_LINES = 16


@wmlite.command()
@click.option("--workflow", metavar="W", help="Count only its jobs, and say when it is expected to end.")
@click.option("--watch", is_flag=True, help="Keep it on the screen, until Ctrl-C.")
@click.option("--interval", type=click.FloatRange(0.1, 86_400), default=2, metavar="S", help="Seconds between views.")
@click.option("--check", is_flag=True, help="Print only the problems, and exit with 1 if there are any.")
@all_rows_option
@json_option
def status(workflow: str | None, watch: bool, interval: float, check: bool, all_rows: bool, as_json: bool) -> None:
    """Show the agent by backend, site and workflow. No scheduler is asked."""
    if watch and (check or as_json or not sys.stdout.isatty()):
        raise click.UsageError("--watch needs a terminal, and goes with neither --check nor --json")
    if watch:
        _watch(open_client(), workflow, interval, all_rows)
        return
    now = open_client().status(workflow=workflow)
    if as_json:
        show_json(now.as_json())
    elif check:
        headline = now.problems or [f"OK: {totals(now.jobs)}"]
        show("; ".join(map(clause, [*headline, *now.warnings])))
    else:
        for line in status_lines(now, Layout(folds=not all_rows)):
            click.secho(line.text, bold=line.bold or None, fg=line.colour)
    if check and now.problems:
        exit_with(Exit.SOME_JOBS)


def _watch(client: "Client", workflow: str | None, interval: float, all_rows: bool) -> None:
    from rich.live import Live
    from rich.style import Style
    from rich.text import Text

    now = client.status(workflow=workflow)  # Before the screen is taken, so that an error can be read.
    try:
        with Live(screen=True, auto_refresh=False) as screen:
            while True:
                layout = Layout(folds=not all_rows, most_rows=max(3, (screen.console.height - OTHER_LINES) // 2))
                lines = [
                    Text(each.text, Style(bold=each.bold, color=each.colour)) for each in status_lines(now, layout)
                ]
                screen.update(Text("\n", no_wrap=True, overflow="ellipsis").join(lines), refresh=True)
                client.close()  # A backup may be restored meanwhile.
                time.sleep(interval)
                now = client.status(workflow=workflow)
    except KeyboardInterrupt:
        return
