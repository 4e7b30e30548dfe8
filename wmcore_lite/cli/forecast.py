"""The `forecast` command, and how other commands tell of a forecast."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import click

from wmcore_lite.cli.app import open_client, wmlite
from wmcore_lite.cli.options import PRIORITY, all_rows_option, json_option
from wmcore_lite.cli.output import LONG_TABLE, show, show_json, show_table
from wmcore_lite.wording import clause, counted, in_words

if TYPE_CHECKING:
    from wmcore_lite.client import WorkflowForecast

MOST_ASSUMPTIONS_SHOWN = 12
MOST_DELAYS_SHOWN = LONG_TABLE


def _priorities(ctx: click.Context, param: click.Parameter, typed: tuple[str, ...]) -> dict[str, int]:
    priorities = {}
    for pair in typed:
        workflow, _, number = pair.rpartition("=")
        if not workflow:
            raise click.BadParameter(f"expected WORKFLOW=N, got {pair!r}", ctx, param)
        priorities[workflow] = PRIORITY(number, param, ctx)
    return priorities


@wmlite.command()
@click.option("--drain", metavar="SITE", multiple=True, help="Suppose that it were drained now; may be repeated.")
@click.option(
    "--priority",
    "priorities",
    metavar="WORKFLOW=N",
    multiple=True,
    callback=_priorities,
    help="Suppose that it had this priority; may be repeated.",
)
@all_rows_option
@json_option
def forecast(drain: tuple[str, ...], priorities: dict[str, int], all_rows: bool, as_json: bool) -> None:
    """Say when each workflow will finish, and when its next job will start. It changes nothing."""
    made = open_client().forecast(drain=drain, priorities=priorities)
    if as_json:
        show_json(made.as_json())
        return
    if not made.workflows:
        show("No job is waiting, pending or running.")
        return
    columns = ["jobs", "next_start_in", "finishes_in", "finishes_at"]
    if drain or priorities:
        columns.append("delay")
    if any(each.reason for each in made.workflows.values()):
        columns.append("reason")
    rows = ([name, *(_cells(each)[column] for column in columns)] for name, each in made.workflows.items())
    show_table(["workflow", *columns], rows)
    _show_assumptions(made.assumptions, all_rows)


def _cells(each: "WorkflowForecast") -> dict[str, object]:
    return dict(each) | {
        "next_start_in": None if each.next_start_in is None else in_words(each.next_start_in),
        "finishes_in": None if each.finishes_in is None else in_words(each.finishes_in),
        "delay": None if each.delay is None else _signed(each.delay),
    }


def _signed(seconds: int) -> str:
    if not seconds:
        return "none"
    return f"{'+' if seconds > 0 else '-'}{in_words(abs(seconds))}"


def _show_assumptions(assumptions: tuple[str, ...], all_rows: bool) -> None:
    shown = assumptions if all_rows else assumptions[:MOST_ASSUMPTIONS_SHOWN]
    show()
    show("It assumes:")
    for sentence in shown:
        show(f"  {sentence}.")
    if len(shown) < len(assumptions):
        show(f"  {len(assumptions) - len(shown):,} more, which `--all` shows.")


def expected_end(each: "WorkflowForecast") -> str:
    if each.finishes_in is None:
        return f"No end can be forecast. {clause(each.reason)}"
    return f"Expected to end in {in_words(each.finishes_in)}, at {each.finishes_at}"


def show_delays(delays: Mapping[str, int | None]) -> None:
    """The worst first."""
    changed = {name: delay for name, delay in delays.items() if delay != 0}
    in_order = sorted(changed, key=lambda name: (changed[name] is not None, -(changed[name] or 0)))
    for name in in_order[:MOST_DELAYS_SHOWN]:
        show(f"{f'Workflow {name}' if name else 'The jobs with no workflow'} {_fate(changed[name])}.")
    if len(changed) > MOST_DELAYS_SHOWN:
        show(f"`--json` has the delays of {counted(len(changed) - MOST_DELAYS_SHOWN, 'more workflow')}.")
    if delays and not changed:
        show("No workflow would be delayed.")


def _fate(delay: int | None) -> str:
    if delay is None:
        return "could no longer finish"
    return f"would finish {in_words(abs(delay))} {'later' if delay > 0 else 'sooner'}"
