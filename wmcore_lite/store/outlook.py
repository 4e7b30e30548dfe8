"""What a forecast starts from: the active jobs, and each site's latest runs."""

from typing import NamedTuple

from wmcore_lite.store.database import Database


class ActiveJob(NamedTuple):
    """A job that has not ended. From `attempt` on, the fields are of its live attempt, and None if it has none."""

    id: int
    profile: int
    memory_mb: int
    wall_minutes: int
    state: str
    retries_spent: int
    not_before: float | None
    gate: int | None
    attempt: int | None
    batch_number: int | None  # The number that its batch id starts with.
    status: str | None
    since: float | None
    site: str | None
    cores: int | None
    is_held_for_good: bool | None
    ordered: str | None


class Run(NamedTuple):
    """An attempt that ended by its own success or failure."""

    task: int
    ended: float
    seconds: float
    cores: int
    failed: bool


class Outlook:
    """The queries for a forecast."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def active_jobs(self) -> list[ActiveJob]:
        """In order of id."""
        return self._db.records(
            ActiveJob,
            """SELECT jobs.id AS id, jobs.profile AS profile, memory_mb, wall_minutes, state,
                   jobs.retry_count - retries_forgiven AS retries_spent, not_before, gate,
                   live.id AS attempt, cast(batch_id AS INTEGER) AS batch_number,
                   status, since, live.site AS site, cores,
                   status = 'held' AND (by_person OR lasting) AS is_held_for_good, ordered
               FROM jobs NOT INDEXED LEFT JOIN attempts live ON live.job = jobs.id AND ended_at IS NULL
               WHERE state = 'waiting' OR state = 'pending' OR state = 'running' ORDER BY jobs.id""",
        )

    def latest_runs(self, site: str | None, most: int, span: float) -> list[Run]:
        """Of those that ended within `span` seconds of the site's last. None is for runs that named no site."""
        return self._db.records(
            Run,
            """SELECT task, since AS ended, wall_seconds - coalesce(evicted_seconds, 0) AS seconds,
                   coalesce(cores, iif(json_valid(resources), json_extract(resources, '$[0]'), 1)) AS cores, failed
               FROM (SELECT * FROM attempts INDEXED BY attempts_by_site WHERE failed IS NOT NULL AND site IS :site
                       AND ended_at >= (
                           SELECT max(ended_at) FROM attempts WHERE failed IS NOT NULL AND site IS :site) - :span
                     ORDER BY ended_at DESC LIMIT :most)
               CROSS JOIN jobs ON jobs.id = job WHERE wall_seconds IS NOT NULL AND since IS NOT NULL""",
            site=site,
            most=most,
            span=span,
        )
