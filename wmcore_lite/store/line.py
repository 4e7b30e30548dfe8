"""The line of jobs that are ready to be sent."""

import math
from typing import NamedTuple

from wmcore_lite.parameters.resources import Estimates
from wmcore_lite.policy.estimates import EstimateRange
from wmcore_lite.policy.scope import Scope
from wmcore_lite.store.database import Database
from wmcore_lite.store.demand import IN_RANGE, PROFILES_IN_SCOPE, range_parameters, scope_parameters

_READY = "jobs INDEXED BY jobs_ready WHERE ready"
_NO_LIMIT = -1


class ReadyJob(NamedTuple):
    """A job that waits, with no attempt under way and no cool-off."""

    id: int
    estimates: Estimates


def ready_jobs(rows: list[tuple[int, int, int]]) -> list[ReadyJob]:
    return [ReadyJob(job, Estimates(memory_mb, wall_minutes)) for job, memory_mb, wall_minutes in rows]


class Line:
    """The queries for ready jobs. Those of each profile stand in two lines by id: retries, and first attempts."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def heads(self, scope: Scope, *, retries: bool, after: int, limit: int) -> list[tuple[int, int]]:
        """(job, profile) for the first job in the line of each profile, in order. Only jobs after that id count."""
        return self._db.rows(
            f"""SELECT job, profile FROM (
                    SELECT scope.profile AS profile, (
                        SELECT min(id) FROM {_READY}
                        AND profile = scope.profile AND (retry_count = 0) = :first_tries AND id > :after) AS job
                    FROM ({PROFILES_IN_SCOPE}) scope)
                WHERE job IS NOT NULL ORDER BY job LIMIT :limit""",
            first_tries=not retries,
            after=after,
            limit=limit,
            **scope_parameters(scope),
        )

    def page(
        self, backend: str, profile: int, estimates: EstimateRange, *, retries: bool, after: int, limit: int
    ) -> list[ReadyJob]:
        """Some of a profile's line, without the jobs that are set aside for that backend."""
        rows = self._db.rows(
            f"""SELECT id, memory_mb, wall_minutes FROM {_READY}
                AND profile = :profile AND (retry_count = 0) = :first_tries AND id > :after AND {IN_RANGE}
                AND NOT EXISTS (
                    SELECT 1 FROM refusals WHERE job = jobs.id AND refusals.backend = :backend AND set_aside)
                ORDER BY id LIMIT :limit""",
            backend=backend,
            profile=profile,
            first_tries=not retries,
            after=after,
            limit=limit,
            **range_parameters(estimates),
        )
        return ready_jobs(rows)

    def whole(
        self, profile: int, estimates: EstimateRange, *, added_before: float = math.inf, limit: int = _NO_LIMIT
    ) -> list[ReadyJob]:
        """Both lines of a profile, with the jobs that are set aside."""
        rows = self._db.rows(
            f"""SELECT id, memory_mb, wall_minutes FROM {_READY}
                AND profile = :profile AND {IN_RANGE} AND added_at <= :moment LIMIT :limit""",
            profile=profile,
            moment=added_before,
            limit=limit,
            **range_parameters(estimates),
        )
        return ready_jobs(rows)
