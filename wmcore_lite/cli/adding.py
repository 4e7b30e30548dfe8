"""The commands that take job files: init, add and render."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import click

from wmcore_lite.cli.app import Exit, exit_with, open_client, wmlite
from wmcore_lite.cli.options import backend_option, dry_run_option, json_option
from wmcore_lite.cli.output import say, show, show_json, stream_json
from wmcore_lite.wording import counted

if TYPE_CHECKING:
    from wmcore_lite.client import Added, RefusedJob

MOST_REFUSALS_SHOWN = 1000

files_argument = click.argument("files", metavar="FILE...", nargs=-1, required=True)
workflow_option = click.option(
    "--workflow", metavar="W", help="The workflow of a submit file, job set or DAG, and of job dicts that name none."
)


class RefusalPrinter:
    """An `on_refusal` that prints the first refusals as they come, and counts them all."""

    def __init__(self) -> None:
        self.count = 0

    def __call__(self, refused: "RefusedJob") -> None:
        self.count += 1
        if self.count <= MOST_REFUSALS_SHOWN:
            say(f"refused: {refused}")
        elif self.count == MOST_REFUSALS_SHOWN + 1:
            say("further refusals are only counted; `add --json` lists them all")


@wmlite.command()
@backend_option
def init(backend: str | None) -> None:
    """Create the state folder, with a short config."""
    agent = open_client(backend).init()
    show(f"Agent {agent.name} is in {agent.state}, with backend {', '.join(agent.plugins.values())}.")


@wmlite.command()
@files_argument
@workflow_option
@click.option(
    "--replace", is_flag=True, help="A job that differs from the stored one, which is not active, corrects it."
)
@backend_option
@dry_run_option
@json_option
def add(
    files: tuple[str, ...], workflow: str | None, replace: bool, backend: str | None, dry_run: bool, as_json: bool
) -> None:
    """Check and store jobs from JSON files, submit files, job sets or DAGs (- is JSON on standard input)."""
    client = open_client(backend)
    added = client.add(files, workflow=workflow, replace=replace, dry_run=dry_run, on_refusal=RefusalPrinter())
    if as_json:
        show_json(added.as_json())
    else:
        show(added_sentence(added, dry_run))
    if added.refused:
        exit_with(Exit.SOME_JOBS)


def added_sentence(added: "Added", dry_run: bool) -> str:
    opening = "Would add" if dry_run else "Added"
    parts = [f"{opening} {counted(added.added)}"]
    if added.replaced:
        parts.append(f"{added.replaced:,} replaced")
    if added.known:
        parts.append(f"{added.known:,} already stored")
    if added.refused:
        parts.append(f"{added.refused:,} refused")
    return ", ".join(parts) + "."


@wmlite.command()
@files_argument
@workflow_option
@json_option
def render(files: tuple[str, ...], workflow: str | None, as_json: bool) -> None:
    """Print the jobs' submit parameters, as input for condor_submit. Nothing is stored or submitted."""
    refusals = RefusalPrinter()
    descriptions = open_client().render(files, workflow=workflow, on_refusal=refusals)
    if as_json:
        stream_json(map(dict, descriptions))
    else:
        _show_submit_file(descriptions)
    if refusals.count:
        exit_with(Exit.SOME_JOBS)


def _show_submit_file(descriptions: Iterable[Mapping[str, str]]) -> None:
    from wmcore_lite.parameters.payload import NO_EXECUTABLE
    from wmcore_lite.parameters.submit_file import submit_file

    stand_ins = 0
    for block in submit_file(map(dict, descriptions)):
        click.echo(block)
        if f"\nexecutable = {NO_EXECUTABLE}\n" in block:
            stand_ins += 1
    if stand_ins:
        say(f"wmlite: warning: {NO_EXECUTABLE} stands in for the executable of {counted(stand_ins)}")
