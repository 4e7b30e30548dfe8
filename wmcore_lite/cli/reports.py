"""Commands that only read: status, jobs and history."""

from collections.abc import Iterator
from typing import Any

import click

from wmcore_lite.cli.app import JOB_ID, Places, json_option, pass_places, wmlite
from wmcore_lite.cli.output import show, show_json, show_json_list, show_table
from wmcore_lite.jobs.states import State


@wmlite.command()
@json_option
@pass_places
def status(places: Places, as_json: bool) -> None:
    """Count the jobs by workflow, site and backend. No scheduler is asked."""
    from wmcore_lite.agent.reporting import status_document

    document = status_document(places.open())
    if as_json:
        show_json(document)
        return
    show(f"Agent {document['agent']}; last cycle: {document['last_cycle'] or 'none yet'}")
    for name, backend in document["backends"].items():
        trouble = f"in trouble since {backend['problem_since']}: {backend['problem']}"
        show(f"Backend {name} ({backend['plugin']}): {'ok' if backend['ok'] else trouble}")
    for heading, groups in (
        ("workflow", [*document["workflows"].items(), ("(all)", document["jobs"])]),
        ("site", document["sites"].items()),
    ):
        if groups:
            show()
            show_table([heading, *State], ([name, *(counts[state] for state in State)] for name, counts in groups))


@wmlite.command()
@click.option("--workflow", metavar="W", help="Only this workflow's.")
@click.option(
    "--state",
    "states",
    multiple=True,
    type=click.Choice([state.value for state in State], case_sensitive=False),
    help="Only those in this state; may be repeated.",
)
@click.option("--site", metavar="S", help="Only those that run or ran there, or may start there.")
@json_option
@pass_places
def jobs(places: Places, workflow: str | None, states: tuple[str, ...], site: str | None, as_json: bool) -> None:
    """List the jobs."""
    from wmcore_lite.agent import reporting

    agent = places.open()
    if workflow is not None:
        reporting.check_workflow(agent, workflow)
    rows = agent.store.reports.jobs(workflow=workflow, states=[State(state) for state in states])
    documents: Iterator[dict[str, Any]] = reporting.job_documents(agent, rows, site)
    if as_json:
        show_json_list(documents)
        return
    columns = ("id", "workflow", "state", "priority", "attempts", "batch_id", "site", "cores", "exit_code")
    show_table(
        [*columns, "sites", "reason"],
        ([*(job[key] for key in columns), _sites(job), job["reason"]] for job in documents),
    )


def _sites(job: dict[str, Any]) -> str:
    more = f",+{len(job['sites']) - 3}" if len(job["sites"]) > 3 else ""
    return "anywhere" if job["anywhere"] else ",".join(job["sites"][:3]) + more


@wmlite.command()
@click.argument("job_id", metavar="ID", type=JOB_ID)
@json_option
@pass_places
def history(places: Places, job_id: int, as_json: bool) -> None:
    """List every change of a job's state."""
    from wmcore_lite.agent.reporting import history_documents

    events = history_documents(places.open(), job_id)
    if as_json:
        show_json(events)
    else:
        columns = ("time", "state", "batch_id", "site", "error_code", "reason")
        show_table(columns, ([event[key] for key in columns] for event in events))
