"""The policy expressions that the schedd evaluates for jobs in its queue."""

from wmcore_lite.shim.jobqueue import JobQueue
from wmcore_lite.shim.records import Job, JobId


class PeriodicPolicy:
    def __init__(self, queue: JobQueue) -> None:
        self._queue = queue

    def track(self, job: Job) -> None:
        """A job came or changed."""

    def untrack(self, job_id: JobId) -> None:
        """A job left, or is about to be tracked again."""

    def next_event(self) -> float | None:
        """The time at which `apply` next has to run."""
        return None

    def apply(self, now: float) -> None:
        """Hold, release and remove the jobs whose expressions ask for it."""


def may_leave(job: Job, now: float) -> bool:
    return True
