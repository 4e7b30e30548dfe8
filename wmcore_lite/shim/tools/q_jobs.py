"""The tables of `condor_q` that have a line for each job."""

import functools
import os

from wmcore_lite.shim.common.records import Status
from wmcore_lite.shim.tools import connecting, tables, values
from wmcore_lite.shim.tools.q_dags import Dags, runs_on_schedd
from wmcore_lite.shim.tools.tables import Column
from wmcore_lite.shim.tools.values import Record

ATTRIBUTES = (
    *("Owner", "QDate", "JobStatus", "JobUniverse", "JobPrio", "ShadowBday", "JobCurrentStartDate", "RemoteHost"),
    *("MemoryUsage", "ImageSize", "Cmd", "Args", "Arguments", "JobDescription", "DAGManJobId", "DAGNodeName"),
    *("EnteredCurrentStatus", "HoldReason", "RequestCpus", "RequestMemory", "NumShadowStarts", "LastRemoteHost"),
)
TRANSFERRING_OUTPUT = 6
ON_A_MACHINE = (Status.RUNNING, TRANSFERRING_OUTPUT, Status.SUSPENDED)

_UNIVERSES = {5: "Vanilla", 7: "Scheduler", 12: "Local"}
_OWNER_WIDTH = 14
_NODE_WIDTH = 17


def lines(view: str, jobs: list[Record]) -> list[str]:
    """`view` is the option that asks for the table: "nobatch", "dag", "run", "hold" or "idle"."""
    owner = Column("OWNER", lambda job: job.string("Owner")[:_OWNER_WIDTH], _OWNER_WIDTH)
    if view == "dag":
        dags = Dags(jobs)
        jobs = sorted(jobs, key=dags.path)
        owner = Column("OWNER/NODENAME", functools.partial(_owner_or_node, dags), _NODE_WIDTH)
    return tables.lines([_id_column(jobs), owner, *_COLUMNS[view]], jobs)


def _id_column(jobs: list[Record]) -> Column:
    """The dots stand one below the other."""
    ids = [job.job_id for job in jobs]
    left = max([4, *(len(str(cluster)) for cluster, _ in ids)])
    return Column(" ID", lambda job: "{:{left}}.{:<3}".format(*job.job_id, left=left), 8)


def _owner_or_node(dags: Dags, job: Record) -> str:
    if "DAGManJobId" not in job.ad or "DAGNodeName" not in job.ad:
        return job.string("Owner")[:_NODE_WIDTH]
    indent = " " * len(dags.managers(job))
    return f"{indent}|-{job.string('DAGNodeName')}"[:_NODE_WIDTH]


def _run_time(job: Record) -> str:
    """That of the present run."""
    start = job.number("ShadowBday") or job.number("JobCurrentStartDate")
    if not start or job.integer("JobStatus") not in ON_A_MACHINE:
        return tables.duration(0)
    return tables.duration(job.clock() - start)


def _megabytes(job: Record) -> str:
    size = job.number("MemoryUsage", default=job.number("ImageSize") / 1024)
    return f"{size:.1f}"


def _command(job: Record) -> str:
    description = job.string("JobDescription")
    if description:
        return f"({description})"
    return tables.command(os.path.basename(job.string("Cmd")), job)


def _host(job: Record) -> str:
    if runs_on_schedd(job):
        return str(connecting.locate()["Machine"])
    return job.string("RemoteHost")


def _request(name: str, job: Record) -> str:
    value = job.value(name)
    if values.is_number(value):
        return str(int(value))
    return ""


_TIMES = [
    Column("  SUBMITTED", lambda job: tables.date(job.number("QDate"))),
    Column("    RUN_TIME", _run_time, right_aligned=True),
]
_USUAL = [
    *_TIMES,
    Column("ST", tables.status_letter),
    Column("PRI", lambda job: job.integer("JobPrio")),
    Column("SIZE", _megabytes, right_aligned=True),
    Column("CMD", _command),
]
_COLUMNS = {
    "nobatch": _USUAL,
    "dag": _USUAL,
    "run": [*_TIMES, Column("HOST(S)", _host)],
    "hold": [
        Column("HELD_SINCE", lambda job: tables.date(job.number("EnteredCurrentStatus")), 11),
        Column("HOLD_REASON", lambda job: job.string("HoldReason", "undefined")),
    ],
    "idle": [
        Column("UNIVERSE", lambda job: _UNIVERSES.get(job.integer("JobUniverse"), ""), 9),
        Column("CPUS", functools.partial(_request, "RequestCpus"), right_aligned=True),
        Column("MEMORY", functools.partial(_request, "RequestMemory"), right_aligned=True),
        Column("STARTS", lambda job: job.integer("NumShadowStarts"), right_aligned=True),
        Column("LAST_HOST", lambda job: job.string("LastRemoteHost", "undefined")),
    ],
}
