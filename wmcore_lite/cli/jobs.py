"""The commands that change workflows and jobs: priority, task-priority, kill and resubmit."""

import sys
from typing import Any

import click

from wmcore_lite.cli import options
from wmcore_lite.cli.app import Exit, exit_with, open_client, wmlite
from wmcore_lite.cli.changing import show_change
from wmcore_lite.cli.options import change_options, new_option
from wmcore_lite.cli.output import say
from wmcore_lite.cli.selectors import selectors
from wmcore_lite.wording import counted, some

MOST_KILLED_UNASKED = 10


@wmlite.command(context_settings=options.TAKES_NEGATIVE_NUMBERS)
@click.argument("workflow")
@click.argument("number", metavar="N", type=options.PRIORITY)
@new_option
@change_options
def priority(workflow: str, number: int, as_json: bool, **given: Any) -> None:
    """Set a workflow's priority, for its waiting, queued, retried and later jobs."""
    show_change(open_client().set_priority(workflow, number, **given), as_json)


@wmlite.command(context_settings=options.TAKES_NEGATIVE_NUMBERS)
@click.argument("task_type", metavar="TYPE")
@click.argument("number", metavar="[N]", type=options.TASK_PRIORITY, required=False)
@click.option("--unset", is_flag=True, help="Go back to what the jobs and the config say.")
@change_options
def task_priority(task_type: str, number: int | None, unset: bool, as_json: bool, **given: Any) -> None:
    """Set a task type's priority, in every workflow."""
    if unset == (number is not None):
        raise click.UsageError("give either N or --unset")
    show_change(open_client().set_task_priority(task_type, number, **given), as_json)


@wmlite.command()
@selectors
@click.option("--all", "all_types", is_flag=True, help="The workflow's Cleanup and LogCollect jobs too.")
@click.option("--yes", "-y", is_flag=True, help=f"Do not ask before killing more than {MOST_KILLED_UNASKED} jobs.")
@change_options
def kill(yes: bool, dry_run: bool, as_json: bool, **given: Any) -> None:
    """End jobs. One is `killed` once its scheduler no longer has it.

    With --workflow alone, jobs that are added to the workflow later are killed too, until `resubmit --workflow`.
    """
    client = open_client()
    if not (yes or dry_run) and sys.stdin.isatty() and sys.stdout.isatty():
        _confirm_kill(client.kill(dry_run=True, **given).jobs)
    change = client.kill(dry_run=dry_run, **given)
    if change.left_alone:
        say(f"Ended already: {some(change.left_alone)}")
    show_change(change, as_json, "kill")
    if change.dry_run:
        return
    leaving = client.status().being_removed
    if leaving:
        say(f"{counted(leaving)} still leaving the scheduler; a later cycle confirms the kill.")


def _confirm_kill(jobs: int) -> None:
    if jobs > MOST_KILLED_UNASKED and not click.confirm(f"Kill {counted(jobs)}?", err=True):
        say("wmlite: nothing was killed")
        exit_with(Exit.SOME_JOBS)


@wmlite.command()
@selectors
@click.option("--cores", type=options.CORES)
@click.option("--memory", type=options.MEMORY)
@click.option("--wall-time", type=options.DURATION)
@click.option("--priority", type=options.PRIORITY, metavar="N", help="In place of the workflow's.")
@click.option("--sites", metavar="A,B", help="In place of the jobs' own.")
@click.option("--again", is_flag=True, help="Also those of the ids that have succeeded.")
@new_option
@change_options
def resubmit(as_json: bool, **given: Any) -> None:
    """Give failed and killed jobs another go, with all their retries. The next cycle submits them.

    With --workflow alone, it is no longer a killed workflow.
    """
    change = open_client().resubmit(**given)
    show_change(change, as_json, "resubmit")
    if change.left_alone:
        say(f"wmlite: neither failed nor killed, so left alone: {some(change.left_alone)}")
        exit_with(Exit.SOME_JOBS)
