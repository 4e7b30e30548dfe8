"""A simulated site: its free slots, its downtimes and its failures."""

import math
from collections import Counter
from collections.abc import Collection, Sequence

from wmcore_lite.config.schema import SiteState
from wmcore_lite.policy.sites import is_closed_to
from wmcore_lite.reports.forecast.lines import NOBODY, Line, is_in_agent
from wmcore_lite.reports.forecast.model import Capacity, Job


class SimulatedSite:
    """One site in the course of a forecast."""

    def __init__(
        self, name: str, capacity: Capacity, lines: Sequence[Line], drain_exempt: Collection[str], window: int
    ) -> None:
        """`window` is how many jobs the slots of all sites let wait in the schedulers."""
        self.name = name
        self.capacity = capacity
        self._lines = lines
        self._drain_exempt = drain_exempt
        self._window = window
        self._free_jobs = capacity.jobs
        self._free_cores = capacity.cores
        self._running_of_type = Counter[str]()
        # Failures are dealt out evenly and not by chance, so that a forecast can be repeated.
        self._failures_owed = 0.5
        # The jobs that a downtime keeps away, by the moment at which it ends.
        self.kept_away: dict[float, list[tuple[Line, int]]] = {}

    @property
    def has_room(self) -> bool:
        return self._free_jobs > 0 and self._free_cores > 0

    def best_line(self) -> tuple[Line | None, int]:
        """The line of the first job that fits, and that job's rank."""
        best, best_rank, first_rank = None, NOBODY, NOBODY
        for line in self._lines:
            if line.task_type and self._is_full_of(line.task_type):
                continue
            rank = line.first()
            if rank < first_rank:
                first_rank = rank
            if rank < best_rank and line.cores <= self._free_cores:
                best, best_rank = line, rank
        # A small job can pass a large one only in the scheduler, and slots let only so many get there.
        if best_rank - first_rank > self._window and is_in_agent(best_rank):
            return None, NOBODY
        return best, best_rank

    def _is_full_of(self, task_type: str) -> bool:
        return self._running_of_type[task_type] >= self.capacity.jobs_of_type[task_type]

    def occupy(self, job: Job, cores: int, jobs: int = 1) -> None:
        """With -1 jobs, it frees the slot."""
        self._free_jobs -= jobs
        self._free_cores -= jobs * cores
        if self.capacity.jobs_of_type:
            self._running_of_type[job.kind.task.type] += jobs

    def closed_until(self, job: Job, now: float) -> float | None:
        """The end of the downtime that keeps the job from starting here now, if one does."""
        for downtime in self.capacity.downtimes:
            if downtime.start >= now + job.wall_seconds:
                break
            if downtime.is_over(now):
                continue
            closes = downtime.start <= now and is_closed_to(job.kind.task.type, downtime.state, self._drain_exempt)
            if closes or downtime.state is SiteState.DOWN:
                return downtime.end or math.inf
        return None

    def next_run_fails(self, job: Job) -> bool:
        record = self.capacity.record
        if not record.failure_rate:
            return False
        self._failures_owed += record.failure_rate_of(job.kind.task_id)
        if self._failures_owed < 1:
            return False
        self._failures_owed -= 1
        return True
