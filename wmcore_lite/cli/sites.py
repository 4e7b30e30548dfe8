"""The `site` commands."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from wmcore_lite.cli import options
from wmcore_lite.cli.app import Exit, exit_with, open_client, wmlite
from wmcore_lite.cli.changing import show_change
from wmcore_lite.cli.forecast import show_delays
from wmcore_lite.cli.options import change_options, json_option, new_option
from wmcore_lite.cli.output import say, show, show_results, show_table
from wmcore_lite.wording import some

if TYPE_CHECKING:
    from wmcore_lite.client import Client, SiteInfo

_COLUMNS = ("site", "state", "pending", "pending_slots", "running", "running_slots")
_OPTIONAL_COLUMNS = (
    "max_cores",
    "max_memory",
    "max_wall_time",
    "drained_until",
    "since",
    "source",
    "by",
    "reason",
)

sites_argument = click.argument("sites", metavar="SITE...", nargs=-1, required=True)
wait_option = click.option("--wait", is_flag=True, help="Return only when none of this agent's jobs runs there.")
fail_stranded_option = click.option(
    "--fail-stranded", is_flag=True, help="Fail at once the jobs that have no other site, as WMAgent does."
)
from_option = click.option(
    "--from", "start", metavar="MOMENT", help="Plan it for then: ISO 8601, in UTC unless it says, or such as +2h."
)
until_option = click.option("--until", metavar="MOMENT", help="The site reopens by itself then.")
task_types_option = click.option("--task-type", "task_types", metavar="T", multiple=True, help="This type's slots.")


@wmlite.group()
def site() -> None:
    """Site states and limits."""


@site.command("list")
@json_option
def list_sites(as_json: bool) -> None:
    """Show each site's state and limits, and the jobs that count against them."""
    sites = open_client().sites()
    if as_json:
        show_results(sites)
        return
    rows = []
    for each in sites:
        rows.append(dict(each))
        for task_type, use in each.task_types.items():
            if use.pending_slots is not None or use.running_slots is not None:
                rows.append(dict(use, site=f"{each.site}/{task_type}"))
    columns = [*_COLUMNS, *(key for key in _OPTIONAL_COLUMNS if any(each[key] for each in sites))]
    show_table(columns, ([row.get(key) for key in columns] for row in rows))
    if any(each.downtimes for each in sites):
        show()
        _show_downtimes(sites)


def _show_downtimes(sites: Iterable["SiteInfo"]) -> None:
    rows = [[each.site, *downtime.values()] for each in sites for downtime in each.downtimes]
    if rows:
        show_table(["site", "downtime", "from", "until", "reason"], rows)
    else:
        show("No downtime is planned there.")


def _show_downtimes_at(client: "Client", typed: tuple[str, ...]) -> None:
    wanted = set(",".join(typed).casefold().split(","))
    _show_downtimes(each for each in client.sites() if each.site.casefold() in wanted)


@site.command()
@sites_argument
@from_option
@until_option
@wait_option
@fail_stranded_option
@new_option
@change_options
def drain(**given: Any) -> None:
    """Start only Merge, Cleanup, LogCollect and Harvesting jobs there. Running jobs finish."""
    _set_state("Draining", **given)


@site.command()
@sites_argument
@from_option
@until_option
@wait_option
@fail_stranded_option
@new_option
@change_options
def down(**given: Any) -> None:
    """Start nothing there. Running jobs finish."""
    _set_state("Down", **given)


@site.command()
@sites_argument
@wait_option
@new_option
@change_options
def abort(**given: Any) -> None:
    """Start nothing there, and move running jobs elsewhere."""
    _set_state("Aborted", **given)


@site.command()
@sites_argument
@new_option
@change_options
def normal(**given: Any) -> None:
    """Open it again, also to stored jobs that have it only in potentialSites."""
    _set_state("Normal", **given)


def _set_state(state: str, sites: tuple[str, ...], as_json: bool, wait: bool = False, **given: Any) -> None:
    if wait and given.get("start"):
        raise click.UsageError("--wait is for a change that starts now, and does not go with --from")
    client = open_client()
    change = client.set_site_state(sites, state, **given)
    show_change(change, as_json)
    if not as_json:
        show_delays(change.delays)
    if (given.get("start") or given.get("until")) and not (as_json or change.dry_run):
        _show_downtimes_at(client, sites)
    if wait and not change.dry_run:
        client.wait_until_empty(sites, progress=say)
        say(f"Nothing of this agent's runs at {some(sites)}.")


@site.command("set")
@sites_argument
@click.option("--pending-slots", type=options.SLOTS, metavar="N", help="The most jobs that wait in the scheduler.")
@click.option("--running-slots", type=options.SLOTS, metavar="N", help="How many it is expected to run.")
@task_types_option
@click.option("--max-cores", type=options.CORES, metavar="N")
@click.option("--max-memory", type=options.MEMORY)
@click.option("--max-wall-time", type=options.DURATION)
@new_option
@change_options
def set_limits(as_json: bool, **given: Any) -> None:
    """Set limits, which outrank a feed and the config. Zero slots take a site off jobs' lists."""
    show_change(open_client().set_site_limits(**given), as_json)


@site.command()
@sites_argument
@click.option("--state", is_flag=True)
@click.option("--pending-slots", is_flag=True)
@click.option("--running-slots", is_flag=True)
@task_types_option
@click.option("--max-cores", is_flag=True)
@click.option("--max-memory", is_flag=True)
@click.option("--max-wall-time", is_flag=True)
@click.option("--downtime", is_flag=True, help="Cancel the site's first planned downtime.")
@click.option("--from", "start", metavar="MOMENT", help="With --downtime: cancel the one that begins then.")
@change_options
def unset(
    sites: tuple[str, ...],
    task_types: tuple[str, ...],
    downtime: bool,
    start: str | None,
    reason: str | None,
    dry_run: bool,
    as_json: bool,
    **flags: bool,
) -> None:
    """Hand settings back to the feed and the config: those flagged, or else all, the state too."""
    settings = [name for name, flagged in flags.items() if flagged]
    if downtime and (settings or task_types):
        raise click.UsageError("--downtime goes with no other setting")
    if start is not None and not downtime:
        raise click.UsageError("--from goes only with --downtime")
    client = open_client()
    if downtime:
        change = client.cancel_downtime(sites, start=start, reason=reason, dry_run=dry_run)
    else:
        change = client.unset_site(sites, settings, task_types=task_types, reason=reason, dry_run=dry_run)
    show_change(change, as_json)
    if downtime and not (as_json or dry_run):
        _show_downtimes_at(client, sites)


@site.command("import")
@click.argument("file")
@change_options
def import_feed(file: str, as_json: bool, **given: Any) -> None:
    """Take states, slots and downtimes from a JSON or CSV feed (- is standard input). What it leaves out stays."""
    change = open_client().import_sites(file, **given)
    for refusal in change.refusals:
        say(f"refused: {refusal}")
    show_change(change, as_json)
    if change.refusals:
        exit_with(Exit.SOME_JOBS)
