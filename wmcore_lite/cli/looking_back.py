"""The commands that report on what has happened: show, logs, history and events."""

import json
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wmcore_lite.cli.app import open_client, wmlite
from wmcore_lite.cli.options import JOB_ID, json_option
from wmcore_lite.cli.output import show, show_json, show_results, show_table
from wmcore_lite.cli.signals import stop_signals
from wmcore_lite.errors import UsageError
from wmcore_lite.wording import clause, counted, in_words

if TYPE_CHECKING:
    from wmcore_lite.client import AttemptInfo, FeedEvent, JobDetails, Result

MOST_FILES_SHOWN = 20

id_argument = click.argument("job_id", metavar="ID", type=JOB_ID)


@wmlite.command("show")
@id_argument
@json_option
def show_job(job_id: int, as_json: bool) -> None:
    """Show one job whole: its dict, what is asked for it now, each attempt, and its files."""
    job = open_client().show(job_id)
    if as_json:
        show_json(job.as_json())
        return
    _show_heading(job)
    if job.attempt_list:
        show()
        headings = ["attempt", "batch_id", "site", "status", "exit_code", "wall_time", "cpu_time", "peak_mb", "reason"]
        show_table(headings, map(_attempt_row, job.attempt_list))
    show()
    show(f"Folder: {job.folder}")
    for name in job.files[:MOST_FILES_SHOWN]:
        show(f"  {name}")
    if len(job.files) > MOST_FILES_SHOWN:
        show("  and more")


def _show_heading(job: "JobDetails") -> None:
    name = f" ({job.name})" if job.name else ""
    reason = f": {clause(job.reason)}" if job.reason else ""
    show(f"Job {job.id}{name}, {job.state} since {job.since}{reason}.")
    asked = job.requested
    parts = [counted(asked.cores, "core"), f"{asked.memory:,} MB", in_words(asked.wall_time)]
    if asked.gpus:
        parts.append(counted(asked.gpus, "GPU"))
    sites = "any site" if job.anywhere else ", ".join(job.sites) or "no site"
    show(f"Asked for now: {', '.join(parts)}; priority {job.priority}; at {sites}.")
    show(f"Dict: {json.dumps(job.as_json()['job_dict'], ensure_ascii=False)}")


def _attempt_row(attempt: "AttemptInfo") -> list[object]:
    times = [None if each is None else in_words(each) for each in (attempt.wall_seconds, attempt.cpu_seconds)]
    where = [attempt.number, attempt.batch_id, attempt.site]
    return [*where, attempt.status, attempt.exit_code, *times, attempt.peak_memory, attempt.reason]


@wmlite.command()
@id_argument
@click.option("--stderr", is_flag=True, help="Its standard error, and not its standard output.")
@click.option("--attempt", type=click.IntRange(1, 10**9), metavar="N", help="[default: the latest that has left one]")
@json_option
def logs(job_id: int, as_json: bool, **which: Any) -> None:
    """Print what a job's payload wrote."""
    client = open_client()
    file = client.log_file(job_id, **which)
    if as_json:
        show_json({"file": str(file), "text": client.logs(job_id, **which)})
    else:
        _print_file(file)


def _print_file(file: Path) -> None:
    """A pipe or a file gets the very bytes. A terminal gets control codes spelled out."""
    try:
        stream = file.open("rb")
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from None
    with stream:
        if not sys.stdout.isatty():
            shutil.copyfileobj(stream, sys.stdout.buffer)
            return
        for line in stream:
            show(line.decode(errors="replace").rstrip("\r\n"))


@wmlite.command()
@click.argument("job_id", metavar="[ID]", type=JOB_ID, required=False)
@json_option
def history(job_id: int | None, as_json: bool) -> None:
    """List every change of a job's state; or, with no ID, what operators have asked for."""
    if job_id is None:
        _show(open_client().history(), ["time", "user", "jobs", "command", "reason"], as_json)
    else:
        _show(open_client().history(job_id), ["time", "state", "batch_id", "site", "error_code", "reason"], as_json)


def _show(results: Iterable["Result"], columns: Sequence[str], as_json: bool) -> None:
    if as_json:
        show_results(results)
    else:
        show_table(columns, ([result[column] for column in columns] for result in results))


@wmlite.command()
@click.option("--after", metavar="CURSOR", help="Only those after the event that has this cursor.")
@click.option("--follow", is_flag=True, help="Wait for more, until Ctrl-C or SIGTERM.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object to a line.")
def events(after: str | None, follow: bool, as_json: bool) -> None:
    """Print the changes of job state, in order. Each begins with the cursor that goes on after it."""
    client = open_client()
    if not follow:
        _show_events(client.iter_events(after), as_json)
        return
    with stop_signals() as stopping:
        _show_events(client.iter_events(after, follow=True, stop=stopping), as_json)


def _show_events(feed: Iterable["FeedEvent"], as_json: bool) -> None:
    for event in feed:
        if as_json:
            click.echo(json.dumps(event.as_json()))
        else:
            cells = (event.cursor, event.time, event.id, event.workflow, event.state, event.site, event.reason)
            show("  ".join(str(cell or "-") for cell in cells))
