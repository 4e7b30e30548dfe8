"""The commands that only read: jobs, why, report, metrics and plugins."""

import logging
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wmcore_lite.cli.app import open_client, wmlite
from wmcore_lite.cli.logs import start_logging
from wmcore_lite.cli.options import json_option
from wmcore_lite.cli.output import say, show, show_results, show_table, stream_json
from wmcore_lite.cli.selectors import selectors
from wmcore_lite.cli.signals import stop_signals
from wmcore_lite.errors import UsageError
from wmcore_lite.users import create_file
from wmcore_lite.wording import clause, counted

if TYPE_CHECKING:
    from wmcore_lite.client import Explanation, JobInfo, PluginInfo

MOST_ANSWERS_SHOWN = 10
MOST_NAMES_SHOWN = 3

_MANY_IDS = re.compile(r"( \d+){101,}")
_JOB_COLUMNS = ("id", "workflow", "state", "priority", "attempts", "batch_id", "site", "cores", "exit_code")


@wmlite.command()
@selectors
@click.option("--ids", "only_ids", is_flag=True, help="Print only the ids, one to a line.")
@json_option
def jobs(only_ids: bool, as_json: bool, **selected: Any) -> None:
    """List the jobs."""
    listed = open_client().iter_jobs(**selected)
    if only_ids and as_json:
        stream_json(job.id for job in listed)
    elif only_ids:
        sys.stdout.writelines(f"{job.id}\n" for job in listed)
    elif as_json:
        stream_json(job.as_json() for job in listed)
    else:
        show_table([*_JOB_COLUMNS, "sites", "reason"], map(_job_row, listed))


def _job_row(job: "JobInfo") -> list[object]:
    sites = ",".join(job.sites[:MOST_NAMES_SHOWN])
    if job.anywhere:
        sites = "anywhere"
    elif len(job.sites) > MOST_NAMES_SHOWN:
        sites += f",+{len(job.sites) - MOST_NAMES_SHOWN}"
    return [*(getattr(job, column) for column in _JOB_COLUMNS), sites, job.reason]


@wmlite.command()
@selectors
@json_option
def why(as_json: bool, **selected: Any) -> None:
    """Say why jobs are not running, and what would lift it. With no ID or selector: every job that has not ended."""
    answers = open_client().why(**selected)
    if as_json:
        show_results(answers)
        return
    if not answers and all(value in (None, ()) for value in selected.values()):
        show("No job is waiting, pending or running.")
    elif not answers:
        say("No job is selected.")
    unshown = 0
    for place, answer in enumerate(answers):
        if place < MOST_ANSWERS_SHOWN or answer.outlook == "fine":
            _show_answer(answer)
        else:
            unshown += answer.jobs
    if unshown:
        show(f"{counted(unshown)} more, with other answers: see --json.")


def _show_answer(answer: "Explanation") -> None:
    ids = ", ".join(map(str, answer.ids[:MOST_NAMES_SHOWN]))
    if answer.jobs > MOST_NAMES_SHOWN:
        ids += ", ..."
    subject = f"Job {ids}" if answer.jobs == 1 else f"{answer.jobs:,} jobs ({ids})"
    state = answer.state
    if answer.outlook != "fine":
        state += f", {answer.outlook}"
    show(f"{subject}, {state}: {clause(answer.cause)}.")
    if answer.tail:
        whose = "" if answer.jobs == 1 else f" of job {answer.ids[0]}"
        show(f"  Standard error{whose}: {answer.stderr}")
    for line in answer.tail:
        show(f"  | {line}")
    if answer.remedy:
        show(f"  To lift it: {_shortened(answer.remedy)}")


def _shortened(remedy: str) -> str:
    """A long list of ids is left out whole, since a part of it would pass for the command."""
    shortened = _MANY_IDS.sub(" ID...", remedy)
    if shortened == remedy:
        return remedy
    return f"{shortened} (`--json` has the command with every id)"


@wmlite.command()
@click.argument("file", default="wmlite-report.html", type=click.Path(dir_okay=False, readable=False, allow_dash=True))
def report(file: str) -> None:
    """Write one self-contained HTML page (- is standard output): jobs over time, sites, workflows, failures, usage."""
    if os.path.isfile(file) and not file.lower().endswith((".html", ".htm")):
        raise UsageError(f"{file} exists, and only an .html file is written over")
    page = open_client().report()
    try:
        if file != "-":
            create_file(Path(file))
        with click.open_file(file, "w", encoding="utf-8") as stream:
            stream.write(page)
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from None
    if file != "-":
        show(f"Wrote {file}.")


@wmlite.command()
@click.option("--serve", metavar="[HOST:]PORT", help="Serve them until SIGTERM; on loopback unless HOST is given.")
def metrics(serve: str | None) -> None:
    """Print the Prometheus metrics. It runs no cycle, so it also works beside WMAgent."""
    if serve is None:
        click.echo(open_client().metrics(), nl=False)
        return
    start_logging(logging.INFO, with_time=True)
    with stop_signals() as stopping:
        open_client().serve_metrics(serve, stop=stopping)


@wmlite.command()
@json_option
def plugins(as_json: bool) -> None:
    """List the installed plugins, what each can edit in place, and any that fails to load."""
    from wmcore_lite.client import Client

    installed = Client.plugins()
    if as_json:
        show_results(installed)
    else:
        show_table(["plugin", "package", "edits when pending", "when running", "about"], map(_plugin_row, installed))


def _plugin_row(plugin: "PluginInfo") -> list[object]:
    about = plugin.error or plugin.summary
    return [plugin.name, plugin.package, ",".join(plugin.edits), ",".join(plugin.edits_running), about]
