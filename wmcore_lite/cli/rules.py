"""The commands that steer queued jobs: rules and edit."""

from typing import TYPE_CHECKING, Any

import click

from wmcore_lite.cli import options
from wmcore_lite.cli.app import open_client, wmlite
from wmcore_lite.cli.changing import show_change
from wmcore_lite.cli.options import change_options, json_option, new_option
from wmcore_lite.cli.output import say, show_json, show_table

if TYPE_CHECKING:
    from wmcore_lite.client import RuleMatch


@wmlite.group()
def rules() -> None:
    """The steering document: sites, holds and resources by workflow and task."""


@rules.command()
@click.argument("file")
@change_options
def apply(file: str, as_json: bool, **given: Any) -> None:
    """Put a document in force (- is standard input). What it no longer says is undone."""
    change = open_client().apply_rules(file, **given)
    unmatched = [match for match in change.rules if not match.jobs]
    if change.dry_run and change.rules and not as_json:
        show_table(["jobs", "rule"], map(_rule_row, change.rules))
    elif unmatched:
        share = f"{len(unmatched):,} of {len(change.rules):,}"
        say(f"wmlite: warning: {share} rules match no job now; --dry-run lists them")
    show_change(change, as_json)


def _rule_row(match: "RuleMatch") -> list[object]:
    rule = " ".join(match.rule)
    if not match.jobs:
        rule += "  (matches nothing)"
    return [match.jobs, rule]


@rules.command()
@json_option
def show(as_json: bool) -> None:
    """Print the document in force, as JSON that `rules apply` takes."""
    show_json(open_client().rules())


@rules.command()
@change_options
def clear(as_json: bool, **given: Any) -> None:
    """Undo the whole document. What `edit` set stays."""
    show_change(open_client().clear_rules(**given), as_json)


@wmlite.command()
@click.option("--workflow", metavar="W")
@click.option("--task", metavar="T", help="A task_name; with or without --workflow.")
@click.option("--sites", metavar="A,B", help="In place of the jobs' own.")
@click.option("--memory", type=options.MEMORY)
@click.option("--cores", type=options.CORES)
@click.option("--wall-time", type=options.DURATION)
@click.option("--max-active", type=click.IntRange(0), metavar="N", help="At most so many in a scheduler at once.")
@click.option("--clear", "undo", is_flag=True, help="Undo the edits of exactly this workflow and task.")
@new_option
@change_options
def edit(undo: bool, new: bool, as_json: bool, **given: Any) -> None:
    """Set the sites or resources of a workflow or task, for its waiting, queued and later jobs."""
    settings = {key: given.pop(key) for key in ("sites", "memory", "cores", "wall_time", "max_active")}
    sets_something = any(value is not None for value in settings.values())
    if undo == sets_something:
        raise click.UsageError(
            "give either --clear, or some of --sites, --memory, --cores, --wall-time and --max-active"
        )
    if undo:
        show_change(open_client().clear_edit(**given), as_json)
    else:
        show_change(open_client().edit(new=new, **settings, **given), as_json)
