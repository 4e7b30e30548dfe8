"""The commands that run cycles: run and poll."""

import logging

import click

from wmcore_lite.cli.adding import RefusalPrinter, add, added_sentence, workflow_option
from wmcore_lite.cli.app import Exit, exit_with, open_client, wmlite
from wmcore_lite.cli.logs import start_logging
from wmcore_lite.cli.options import all_rows_option, backend_option, dry_run_option
from wmcore_lite.cli.output import say
from wmcore_lite.cli.progress import progress_display
from wmcore_lite.cli.signals import stop_signals
from wmcore_lite.cli.summary import show_summary
from wmcore_lite.wording import clause


@wmlite.command()
@click.argument("files", metavar="[FILE]...", nargs=-1)
@click.option("--only", is_flag=True, help="Wait for these files' jobs alone. It also works beside a running poller.")
@workflow_option
@all_rows_option
@backend_option
@dry_run_option
def run(
    files: tuple[str, ...], only: bool, workflow: str | None, all_rows: bool, backend: str | None, dry_run: bool
) -> None:
    """Add jobs, then work until every job has ended or waits on an operator."""
    if only and not files:
        raise click.UsageError("--only needs a FILE")
    if workflow and not files:
        raise click.UsageError("--workflow names the workflow of a FILE's jobs, and so needs one")
    if dry_run:
        click.get_current_context().invoke(add, files=files, workflow=workflow, backend=backend, dry_run=True)
        return
    client, refusals, awaited = open_client(backend), RefusalPrinter(), None
    if files:
        added = client.add(files, workflow=workflow, on_refusal=refusals)
        say(added_sentence(added, dry_run=False))
        if only:
            awaited = added.ids
    with stop_signals() as stopping, progress_display() as progress:
        summary = client.run(only=awaited, progress=progress, on_remark=say, stop=stopping)
    if stopping():
        say("Stopped. Jobs in a scheduler go on; the same command resumes.")
        exit_with(Exit.INTERRUPTED)
    show_summary(summary, all_rows)
    if summary.problem:
        say(f"wmlite: {clause(summary.problem)}. The jobs are stored; the same command resumes.")
        exit_with(_trouble_status(summary.outage))
    if refusals.count or not summary.all_succeeded:
        exit_with(Exit.SOME_JOBS)


@wmlite.command()
@click.option("--once", is_flag=True, help="Do one whole cycle, and exit.")
@click.option(
    "--metrics", metavar="[HOST:]PORT", help="Serve Prometheus metrics there; on loopback unless HOST is given."
)
def poll(once: bool, metrics: str | None) -> None:
    """Run the component loop until SIGTERM."""
    start_logging(logging.INFO, with_time=True)
    with stop_signals() as stopping:
        if not once:
            open_client().poll(stop=stopping, metrics=metrics)
            return
        cycle = open_client().cycle(stop=stopping)
    if cycle.problems:
        exit_with(_trouble_status(cycle.outage))


def _trouble_status(outage: bool) -> Exit:
    if outage:
        return Exit.NOT_APPLIED_YET
    return Exit.WRONG_USE
