"""The active jobs, counted by profile. Triggers keep the counts, and file each profile under its sites."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from wmcore_lite.batches import batches
from wmcore_lite.jobs.states import ACTIVE_STATES, State
from wmcore_lite.parameters.resources import Estimates
from wmcore_lite.policy.estimates import EstimateRange
from wmcore_lite.policy.profile import Profile, Task
from wmcore_lite.policy.scope import Scope
from wmcore_lite.store.database import Database
from wmcore_lite.store.shared import SharedValues

# In place of a site, for a job that has no site list.
ANYWHERE = "*"
PAGE = 2000

IN_RANGE = "memory_mb BETWEEN :min_memory_mb AND :max_memory_mb AND wall_minutes BETWEEN :min_minutes AND :max_minutes"
PROFILES_IN_SCOPE = """SELECT profile FROM demand_sites WHERE task IN :tasks AND site IN :sites
    UNION SELECT profile FROM demand WHERE task IN :whole_tasks"""
_ACTIVE_OF_PROFILE = """jobs INDEXED BY jobs_by_task
    WHERE task = (SELECT task FROM demand WHERE profile = :profile) AND profile = :profile
        AND (state = 'waiting' OR state = 'pending' OR state = 'running')"""


def range_parameters(estimates: EstimateRange) -> dict[str, int]:
    """For `IN_RANGE`."""
    lowest, highest = estimates
    return {
        "min_memory_mb": lowest.memory_mb,
        "max_memory_mb": highest.memory_mb,
        "min_minutes": lowest.wall_minutes,
        "max_minutes": highest.wall_minutes,
    }


def scope_parameters(scope: Scope) -> dict[str, object]:
    """For `PROFILES_IN_SCOPE`."""
    return {"tasks": scope.tasks, "sites": [ANYWHERE, *scope.sites], "whole_tasks": scope.whole_tasks}


class ActiveJobs(NamedTuple):
    """How many jobs of one profile, with estimates in one range, are waiting or pending, and how many are running."""

    profile_id: int
    profile: Profile
    estimates: EstimateRange
    unstarted: int
    started: int


class Demand:
    """The queries for active jobs by profile."""

    def __init__(self, db: Database, tasks: SharedValues[Task], profiles: SharedValues[Profile]) -> None:
        self._db = db
        self._tasks = tasks
        self._profiles = profiles

    def tasks(self, states: Sequence[State] = ACTIVE_STATES) -> dict[int, Task]:
        """By id, those that have jobs in these states."""
        return self._tasks.get(
            self._db.column("SELECT DISTINCT task FROM tallies WHERE state IN :states", states=states)
        )

    def all(self) -> Iterator[ActiveJobs]:
        return self.of(self._db.column("SELECT profile FROM demand"))

    def in_scope(self, scope: Scope) -> Iterator[ActiveJobs]:
        return self.of(self._db.column(PROFILES_IN_SCOPE, **scope_parameters(scope)))

    def of(self, profile_ids: Iterable[int]) -> Iterator[ActiveJobs]:
        """For each of these profiles that has active jobs, in order, all of them. They are read a page at a time."""
        for page in batches(profile_ids, PAGE):
            rows = {
                row.profile: row for row in self._db.named_rows("SELECT * FROM demand WHERE profile IN :ids", ids=page)
            }
            profiles = self._profiles.get(rows)
            for profile_id in filter(profiles.__contains__, page):
                row = rows[profile_id]
                lowest = Estimates(row.min_memory_mb, row.min_minutes)
                highest = Estimates(row.max_memory_mb, row.max_minutes)
                estimates = EstimateRange(lowest, highest)
                yield ActiveJobs(profile_id, profiles[profile_id], estimates, row.unstarted, row.started)

    def split(self, jobs: ActiveJobs, parts: Sequence[EstimateRange]) -> Iterator[ActiveJobs]:
        """The jobs of each part of their range that has some."""
        if len(parts) == 1:
            yield jobs
            return
        sql = f"SELECT count(*), total(state = 'running') FROM {_ACTIVE_OF_PROFILE} AND {IN_RANGE}"
        for part in parts:
            ((active, started),) = self._db.rows(sql, profile=jobs.profile_id, **range_parameters(part))
            if active:
                yield jobs._replace(estimates=part, unstarted=active - int(started), started=int(started))

    def by_estimates(self, jobs: ActiveJobs) -> Iterator[ActiveJobs]:
        """A profile's jobs, split until those of each part have the very same estimates."""
        rows = self._db.rows(
            f"""SELECT memory_mb, wall_minutes, sum(state != 'running'), sum(state = 'running')
                FROM {_ACTIVE_OF_PROFILE} GROUP BY memory_mb, wall_minutes""",
            profile=jobs.profile_id,
        )
        for memory_mb, wall_minutes, unstarted, started in rows:
            estimates = Estimates(memory_mb, wall_minutes)
            yield ActiveJobs(jobs.profile_id, jobs.profile, EstimateRange(estimates, estimates), unstarted, started)

    def job_ids(self, profile_id: int) -> list[int]:
        """The active jobs of a profile."""
        return self._db.column(f"SELECT id FROM {_ACTIVE_OF_PROFILE}", profile=profile_id)
