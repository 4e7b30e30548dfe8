"""The DAGs among the jobs that `condor_q` has found."""

from wmcore_lite.shim.tools.values import Record

SCHEDULER_UNIVERSE = 7


def runs_on_schedd(job: Record) -> bool:
    """Whether it is in the scheduler universe, as DAGMan is. No total counts such a job."""
    return job.integer("JobUniverse") == SCHEDULER_UNIVERSE


class Dags:
    """The links from node jobs to the DAGMan jobs that have submitted them."""

    def __init__(self, jobs: list[Record]) -> None:
        self._by_cluster = {job.integer("ClusterId"): job for job in reversed(jobs)}

    def managers(self, job: Record) -> list[Record]:
        """The DAGMan jobs above it, the outermost first, as far as they were found."""
        found: list[Record] = []
        manager = self._by_cluster.get(job.integer("DAGManJobId"))
        # A user may set DAGManJobId to anything, even the job's own cluster.
        while manager and manager is not job and manager not in found:
            found.insert(0, manager)
            manager = self._by_cluster.get(manager.integer("DAGManJobId"))
        return found

    def path(self, job: Record) -> list[tuple[int, int]]:
        """A key by which nodes sort right below their DAGMan job."""
        return [each.job_id for each in (*self.managers(job), job)]
