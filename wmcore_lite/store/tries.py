"""Jobs as WMAgent sees them. It does its own retries, and each retry count of a job is one try."""

from collections.abc import Iterable
from typing import NamedTuple

from wmcore_lite.store.database import Database
from wmcore_lite.store.format.outcomes import ORDERED_KIND


class StoredTry(NamedTuple):
    """A job's present try, with the latest batch job that it has had."""

    id: int
    retry_count: int
    state: str
    error_code: int | None
    reason: str | None
    # These are None until a scheduler has confirmed a batch job.
    backend: str | None = None
    batch_id: str | None = None
    attempt_number: int | None = None
    status: str | None = None
    site: str | None = None
    being_withdrawn: bool | None = None


class Tries:
    """The queries and changes for the jobs that WMAgent asks about."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def of_jobs(self, ids: Iterable[int]) -> dict[int, StoredTry]:
        rows = self._db.records(
            StoredTry,
            f"""SELECT jobs.id AS id, jobs.retry_count AS retry_count, state, jobs.error_code AS error_code,
                    jobs.reason AS reason, sent.backend AS backend, batch_id, number AS attempt_number, status,
                    sent.site AS site, {ORDERED_KIND} = 'requeue' AS being_withdrawn
                FROM jobs LEFT JOIN attempts sent ON sent.id = jobs.attempt AND sent.retry_count = jobs.retry_count
                WHERE jobs.id IN :ids""",
            ids=ids,
        )
        return {row.id: row for row in rows}

    def changed_after(self, event: int) -> list[int]:
        """The ids of the jobs that have had a later event."""
        return self._db.column("SELECT job FROM events WHERE id > :event", event=event)

    def unsettled(self) -> list[int]:
        """The ids of the active jobs that are neither pending nor running in a scheduler."""
        return self._db.column(
            """SELECT job FROM attempts INDEXED BY attempts_live
               WHERE ended_at IS NULL AND status NOT IN ('pending', 'running')
               UNION SELECT id FROM jobs INDEXED BY jobs_ready WHERE ready
               UNION SELECT id FROM jobs INDEXED BY jobs_cooling WHERE not_before IS NOT NULL
               UNION SELECT job FROM successors"""
        )

    def ready_since(self, moment: float) -> list[int]:
        sql = "SELECT id FROM jobs INDEXED BY jobs_ready WHERE ready AND changed_at <= :moment"
        return self._db.column(sql, moment=moment)

    def forget_purged(self) -> None:
        """WMAgent keeps its own record of what has run, so no fingerprint need stay."""
        self._db.run("DELETE FROM specs WHERE job_dict IS NULL")
