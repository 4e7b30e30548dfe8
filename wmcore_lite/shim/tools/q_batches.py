"""The default table of `condor_q`, which has a line for each DAG, batch name or cluster."""

import collections
import dataclasses
from collections.abc import Callable, Hashable

from wmcore_lite.shim.common.records import Status, format_job_id
from wmcore_lite.shim.tools import tables
from wmcore_lite.shim.tools.q_dags import Dags, runs_on_schedd
from wmcore_lite.shim.tools.q_jobs import TRANSFERRING_OUTPUT
from wmcore_lite.shim.tools.tables import Column
from wmcore_lite.shim.tools.values import Record

ATTRIBUTES = (
    *("Owner", "QDate", "JobStatus", "JobUniverse", "JobBatchName", "TotalSubmitProcs", "JobMaterializeNextProcId"),
    *("DAGManJobId", "DAGNodeName", "DAG_NodesTotal", "DAG_NodesDone"),
)


@dataclasses.dataclass
class Batch:
    """The jobs of one line, in the order of their ids."""

    jobs: list[Record]
    # False if the query may have left out some of a cluster's jobs, so that missing ones need not be done.
    is_complete: bool

    @property
    def first(self) -> Record:
        return self.jobs[0]

    @property
    def is_dag(self) -> bool:
        return runs_on_schedd(self.first)

    @property
    def is_stray_nodes(self) -> bool:
        """Whether these are nodes whose DAGMan job was not found."""
        return not self.is_dag and "DAGManJobId" in self.first.ad

    @property
    def name(self) -> str:
        cluster, _ = self.first.job_id
        if self.first.string("JobBatchName"):
            return self.first.string("JobBatchName")
        if self.is_dag:
            return f"DAG: {cluster}"
        if self.first.string("DAGNodeName"):
            return f"NODE: {self.first.string('DAGNodeName')}"
        return f"ID: {cluster}"

    @property
    def workers(self) -> list[Record]:
        return [job for job in self.jobs if not runs_on_schedd(job)]

    def count(self, *statuses: int) -> int:
        return sum(job.integer("JobStatus") in statuses for job in self.workers)

    @property
    def total(self) -> int:
        if self.is_dag:
            return sum(job.integer("DAG_NodesTotal") for job in self.jobs) or len(self.jobs)
        if self.is_stray_nodes:
            return 0
        return sum(job.integer("TotalSubmitProcs") for job in self._one_of_each_cluster())

    @property
    def done(self) -> int:
        if self.is_dag:
            return sum(job.integer("DAG_NodesDone") for job in self.jobs)
        if self.is_stray_nodes or not self.is_complete:
            return 0
        made = sum(map(_jobs_made, self._one_of_each_cluster()))
        return max(made - len(self.jobs), 0)

    @property
    def ids(self) -> str:
        # The real tool shows this for a DAG that has no node in the queue.
        if not self.workers:
            return "0.0"
        first = self.workers[0].job_id
        last = self.workers[-1].job_id
        if first == last:
            return format_job_id(first)
        if first[0] == last[0]:
            return f"{format_job_id(first)}-{last[1]}"
        return f"{format_job_id(first)} ... {format_job_id(last)}"

    def _one_of_each_cluster(self) -> list[Record]:
        return list({job.integer("ClusterId"): job for job in self.jobs}.values())


def _jobs_made(job: Record) -> int:
    """A factory has not yet made all the jobs of its cluster."""
    return job.integer("JobMaterializeNextProcId") or job.integer("TotalSubmitProcs")


def lines(jobs: list[Record], *, whole_clusters: bool) -> list[str]:
    dags = Dags(jobs)
    grouped = collections.defaultdict(list)
    for job in jobs:
        outermost, *_ = [*dags.managers(job), job]
        grouped[_batch_key(outermost)].append(job)
    batches = [Batch(members, whole_clusters) for members in grouped.values()]
    return tables.lines(_columns(batches), batches)


def _batch_key(job: Record) -> Hashable:
    if "DAGManJobId" in job.ad:
        return "dag", job.integer("DAGManJobId")
    if job.string("JobBatchName"):
        return "name", job.string("JobBatchName")
    return "cluster", job.integer("ClusterId")


def _columns(batches: list[Batch]) -> list[Column]:
    held = _count_column("  HOLD", lambda batch: batch.count(Status.HELD))
    name_width = max((max(len(batch.name), 10) + 1 for batch in batches), default=13)
    columns = [
        Column("OWNER", lambda batch: batch.first.string("Owner"), _owner_width(batches)),
        Column("BATCH_NAME", lambda batch: batch.name, name_width),
        Column("  SUBMITTED", lambda batch: tables.date(batch.first.number("QDate"))),
        _count_column("  DONE", lambda batch: batch.done),
        _count_column("  RUN ", lambda batch: batch.count(Status.RUNNING, TRANSFERRING_OUTPUT)),
        _count_column("  IDLE", lambda batch: batch.count(Status.IDLE, Status.SUSPENDED)),
        held,
        _count_column(" TOTAL", lambda batch: batch.total),
        Column("JOB_IDS", lambda batch: batch.ids),
    ]
    if batches and not any(batch.count(Status.HELD) for batch in batches):
        columns.remove(held)
    return columns


def _owner_width(batches: list[Batch]) -> int:
    """The real tool fits the column to the names, unless all are shorter than its heading."""
    longest = max((len(batch.first.string("Owner")) for batch in batches), default=len("OWNER"))
    if longest < len("OWNER"):
        return 8
    return longest


def _count_column(heading: str, count: Callable[[Batch], int]) -> Column:
    return Column(heading, lambda batch: count(batch) or "_", right_aligned=True)
