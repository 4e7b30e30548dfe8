"""The commands `pause` and `resume`."""

from typing import Any

import click

from wmcore_lite.cli.app import open_client, wmlite
from wmcore_lite.cli.changing import show_change
from wmcore_lite.cli.options import change_options, single_option
from wmcore_lite.cli.output import say

workflow_option = single_option("--workflow", metavar="W", help="This workflow.")
all_option = click.option("--all", "whole_agent", is_flag=True, help="The whole agent.")


@wmlite.command()
@workflow_option
@all_option
@click.option("--wait", is_flag=True, help="Return only when none of its jobs runs.")
@change_options
def pause(wait: bool, as_json: bool, **given: Any) -> None:
    """Start nothing more. Running jobs finish, no retry is spent, and no timeout runs."""
    client = open_client()
    change = client.pause(**given)
    show_change(change, as_json, "pause")
    if wait and not change.dry_run:
        client.wait_until_idle(given["workflow"], progress=say)
        say("None of its jobs runs.")


@wmlite.command()
@workflow_option
@all_option
@change_options
def resume(as_json: bool, **given: Any) -> None:
    """End a pause. Ending the whole agent's leaves those of workflows; if it has none, --all ends them all."""
    show_change(open_client().resume(**given), as_json, "resume")
