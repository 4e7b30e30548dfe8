"""Waiting jobs that a backend would not take when it was last asked."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import NamedTuple

from wmcore_lite.parameters.resources import Estimates
from wmcore_lite.store.database import Database
from wmcore_lite.store.line import ReadyJob, ready_jobs

# CROSS JOIN keeps SQLite from walking the jobs, which may be a million where the refusals are few.
_SET_ASIDE = "refusals CROSS JOIN jobs ON jobs.id = refusals.job WHERE jobs.ready AND set_aside"


class RefusalKind(StrEnum):
    """How a submission came to nothing."""

    DECLINED = "declined"
    FULL = "full"  # A limit on the number of jobs, which passes by itself.
    UNANSWERED = "unanswered"  # The submit failed, and the job was later found not to have arrived.
    CRASHED = "crashed"  # The same, but the process died or hung in the submit.


class Refusal(NamedTuple):
    """Why a backend did not take a job."""

    kind: RefusalKind
    reason: str


class RefusedProfile(NamedTuple):
    """The set-aside jobs of one profile."""

    profile: int
    last_tried_at: float
    crashed: bool  # Whether the submit of any of them ended the process.


class RefusalCount(NamedTuple):
    """How many waiting jobs a backend has refused for one reason."""

    backend: str
    kind: str
    reason: str
    jobs: int


class Refusals:
    """The latest refusal of each job by each backend. A job that is set aside is tried apart from the others."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def note(self, backend: str, refusals: Mapping[int, Refusal], now: float) -> None:
        """One failed submit says little about its jobs, so only a second sets them aside."""
        self._db.run_many(
            """INSERT INTO refusals (job, backend, kind, reason, set_aside, tried_at)
               VALUES (:job, :backend, :kind, :reason, :kind IN ('declined', 'full'), :now)
               ON CONFLICT (job, backend) DO UPDATE
               SET kind = :kind, reason = :reason, set_aside = 1, tried_at = :now""",
            (
                {"job": job, "backend": backend, "kind": refusal.kind, "reason": refusal.reason, "now": now}
                for job, refusal in refusals.items()
            ),
        )

    def forget(self, job_ids: Iterable[int]) -> None:
        self._db.run("DELETE FROM refusals WHERE job IN :jobs", jobs=job_ids)

    def forget_at(self, backend: str, job_ids: Iterable[int]) -> None:
        self._db.run("DELETE FROM refusals WHERE backend = :backend AND job IN :jobs", backend=backend, jobs=job_ids)

    def profiles(self, backend: str) -> list[RefusedProfile]:
        return self._db.records(
            RefusedProfile,
            f"""SELECT jobs.profile AS profile, max(tried_at) AS last_tried_at, max(kind = 'crashed') AS crashed
                FROM {_SET_ASIDE} AND refusals.backend = :backend GROUP BY jobs.profile""",
            backend=backend,
        )

    def in_line(self, backend: str, profile: int) -> list[ReadyJob]:
        """The set-aside jobs of a profile. The one that was tried longest ago comes first."""
        rows = self._db.rows(
            f"""SELECT job, memory_mb, wall_minutes FROM {_SET_ASIDE}
                AND refusals.backend = :backend AND jobs.profile = :profile ORDER BY tried_at, job""",
            backend=backend,
            profile=profile,
        )
        return ready_jobs(rows)

    def of_jobs(self, job_ids: Iterable[int]) -> dict[int, Refusal]:
        """The latest refusal of each that is set aside."""
        sql = "SELECT job, kind, reason FROM refusals WHERE set_aside AND job IN :jobs ORDER BY tried_at"
        return {job: Refusal(RefusalKind(kind), reason) for job, kind, reason in self._db.rows(sql, jobs=job_ids)}

    def of_like_jobs(self) -> dict[tuple[int, Estimates], Refusal]:
        """By profile and estimates, the latest refusal of a waiting job that has them."""
        # Beside max(), SQLite takes the other columns from the row that has it.
        rows = self._db.named_rows(
            f"""SELECT profile, memory_mb, wall_minutes, kind, refusals.reason AS reason, max(tried_at) AS latest
                FROM {_SET_ASIDE} GROUP BY profile, memory_mb, wall_minutes"""
        )
        return {
            (row.profile, Estimates(row.memory_mb, row.wall_minutes)): Refusal(RefusalKind(row.kind), row.reason)
            for row in rows
        }

    def counts(self) -> list[RefusalCount]:
        """The most common first."""
        return self._db.records(
            RefusalCount,
            f"""SELECT refusals.backend AS backend, kind, refusals.reason AS reason, count(*) AS jobs FROM {_SET_ASIDE}
                GROUP BY refusals.backend, kind, refusals.reason ORDER BY count(*) DESC""",
        )
