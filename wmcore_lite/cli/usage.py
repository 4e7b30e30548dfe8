"""The `usage` command."""

import csv
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from wmcore_lite.cli.app import open_client, wmlite
from wmcore_lite.cli.options import json_option
from wmcore_lite.cli.output import Figure, show, show_results, show_table
from wmcore_lite.cli.selectors import selectors
from wmcore_lite.wording import printable, task_in_words

if TYPE_CHECKING:
    from wmcore_lite.client import UsageInfo

# How each column is written in the table.
_FIGURES = {
    "attempts": "d",
    "core_hours": ".2f",
    "cpu_hours": ".2f",
    "wasted_core_hours": ".2f",
    "peak_memory": "d",
    "requested_memory": "d",
    "efficiency": ".0%",
}
# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA_MARKS = ("=", "+", "-", "@")


@wmlite.command()
@selectors
@click.option("--by", type=click.Choice(["workflow", "task", "site"], case_sensitive=False), default="workflow")
@click.option("--csv", "as_csv", is_flag=True, help="Print the table as CSV.")
@json_option
def usage(as_csv: bool, as_json: bool, **given: Any) -> None:
    """Show what attempts have used, what failures cost, and which requests are far above use. Memory is in MB."""
    if as_csv and as_json:
        raise click.UsageError("give either --csv or --json")
    infos = open_client().usage(**given)
    if as_json:
        show_results(infos)
    elif as_csv:
        _write_csv(infos)
    else:
        show_table([given["by"], *_FIGURES], map(_row, infos))
        _show_advice(infos)


def _row(info: "UsageInfo") -> list[object]:
    figures = (None if info[key] is None else Figure(format(info[key], layout)) for key, layout in _FIGURES.items())
    return [info.name, *figures]


def _show_advice(infos: Sequence["UsageInfo"]) -> None:
    for info in infos:
        for advice in info.advice:
            show()
            show(f"{task_in_words(advice.workflow, advice.task)}: {advice.reason}.")
            show(f"  To right-size it: {advice.command}")


def _write_csv(infos: Sequence["UsageInfo"]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["name", *_FIGURES])
    for info in infos:
        name = printable(info.name or "")
        if name.lstrip().startswith(_FORMULA_MARKS):
            name = f"'{name}"
        writer.writerow([name, *(info[key] for key in _FIGURES)])
