"""Read-only views."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from wmcore_lite.batches import batches
from wmcore_lite.jobs.states import State
from wmcore_lite.parameters.resources import Estimates
from wmcore_lite.policy.outcomes import Outcome
from wmcore_lite.policy.profile import Task
from wmcore_lite.store.database import Database, as_json
from wmcore_lite.store.format.outcomes import OUTCOME
from wmcore_lite.store.format.resources import decode_resources
from wmcore_lite.store.shared import SharedValues

PAGE = 2000


class JobCount(NamedTuple):
    """How many jobs of one task are in one state, at one backend and site. An empty name means none."""

    state: State
    task: Task
    backend: str
    site: str
    jobs: int


class Request(NamedTuple):
    """What a pending job has asked of its backend. `disk_kb` is 0 for none."""

    backend: str
    memory_mb: int
    wall_minutes: int
    disk_kb: int


class JobRow(NamedTuple):
    """A job, with its latest attempt that entered a scheduler."""

    id: int
    name: str | None
    profile: int
    memory_mb: int
    wall_minutes: int
    state: str
    changed_at: float
    ready: bool
    not_before: float | None
    retry_count: int
    attempts: int
    error_code: int | None
    reason: str | None
    counted_site: str  # Where it runs or ended, or whose slots it takes while it is pending.
    closed_gate: int | None  # Set while some of its parents have yet to succeed.
    pre: str | None
    # Of its live attempt, which no scheduler need have yet.
    has_live_attempt: bool
    ordered: Outcome | None
    absent_since: float | None
    # Of the attempt that entered a scheduler.
    attempt: int | None
    attempt_retry_count: int | None
    backend: str | None
    batch_id: str | None
    status: str | None
    since: float | None
    site: str | None
    cores: int | None
    exit_code: int | None
    caller_notes: dict[str, Any] | None
    ended_at: float | None
    by_person: bool | None
    lasting: bool | None
    attempt_outcome: str | None
    attempt_error_code: int | None
    attempt_reason: str | None

    @property
    def estimates(self) -> Estimates:
        return Estimates(self.memory_mb, self.wall_minutes)


class AttemptRow(NamedTuple):
    """One attempt of a job."""

    number: int
    backend: str
    batch_id: str
    created_at: float
    ended_at: float | None
    status: str
    site: str | None
    cores: int | None
    resources: str
    exit_code: int | None
    error_code: int | None
    reason: str | None
    wall_seconds: float | None
    cpu_seconds: float | None
    peak_memory_mb: int | None


class Event(NamedTuple):
    """One step in a job's history."""

    at: float
    state: str
    batch_id: str | None
    site: str | None
    error_code: int | None
    reason: str | None


_JOB_COLUMNS = """jobs.id AS id, (SELECT name FROM specs WHERE specs.job = jobs.id) AS name,
    jobs.profile AS profile, memory_mb, wall_minutes, state, changed_at, ready,
    not_before, jobs.retry_count AS retry_count, attempts, jobs.error_code AS error_code,
    jobs.reason AS reason, jobs.site AS counted_site,
    (SELECT id FROM gates WHERE gates.id = gate AND NOT is_open) AS closed_gate, pre,
    live.id IS NOT NULL AS has_live_attempt,
    live.ordered AS ordered, live.absent_since AS absent_since, sent.id AS attempt,
    sent.retry_count AS attempt_retry_count, sent.backend AS backend, sent.batch_id AS batch_id, sent.status AS status,
    sent.since AS since, sent.site AS site, sent.cores AS cores, sent.exit_code AS exit_code,
    sent.caller_notes AS caller_notes, sent.ended_at AS ended_at, sent.by_person AS by_person, sent.lasting AS lasting,
    sent.outcome AS attempt_outcome, sent.error_code AS attempt_error_code, sent.reason AS attempt_reason"""
_WITH_LIVE = "LEFT JOIN attempts live ON live.job = jobs.id AND live.ended_at IS NULL"


def _decoded(stored: Any) -> JobRow:
    """`stored` is a JobRow whose JSON is still text."""
    row: JobRow = stored
    if stored.ordered:
        row = row._replace(ordered=OUTCOME.decode(stored.ordered))
    if stored.caller_notes:
        row = row._replace(caller_notes=msgspec.json.decode(stored.caller_notes))
    return row


class Reports:
    """The queries behind the reports. None of them writes."""

    def __init__(self, db: Database, tasks: SharedValues[Task]) -> None:
        self._db = db
        self._tasks = tasks

    def job_counts(self, states: Sequence[State] = tuple(State)) -> list[JobCount]:
        sql = "SELECT state, task, backend, site, jobs FROM tallies WHERE state IN :states"
        rows = self._db.named_rows(sql, states=states)
        tasks = self._tasks.get(row.task for row in rows)
        return [JobCount(State(row.state), tasks[row.task], row.backend, row.site, row.jobs) for row in rows]

    def counts(self) -> dict[State, int]:
        found = dict(self._db.rows("SELECT state, sum(jobs) FROM tallies GROUP BY state"))
        return {state: found.get(state, 0) for state in State}

    def latest_requests(self, most: int) -> list[Request]:
        """Of the jobs that are still pending, among so many that were sent last."""
        rows = self._db.rows(
            """SELECT backend, resources, CASE WHEN json_valid(job_dict)
                   THEN cast(json_extract(job_dict, '$.estimatedDiskUsage') AS INTEGER) END
               FROM (SELECT * FROM attempts ORDER BY id DESC LIMIT :most) CROSS JOIN specs USING (job)
               WHERE status = 'pending' AND ended_at IS NULL""",
            most=most,
        )
        requests = []
        for backend, stored, disk_kb in rows:
            resources = decode_resources(stored)
            requests.append(Request(backend, resources.memory_mb, resources.wall_minutes, disk_kb or 0))
        return requests

    def sites_with_outcomes(self) -> list[str]:
        # One index seek for each site.
        return self._db.column(
            """WITH RECURSIVE found(site) AS (
                   SELECT '' UNION ALL
                   SELECT (SELECT min(site) FROM attempts WHERE failed IS NOT NULL AND site > found.site)
                   FROM found WHERE site IS NOT NULL)
               SELECT site FROM found WHERE site != ''"""
        )

    def outcomes_at(self, site: str, since: float, most: int) -> tuple[int, int]:
        """(failed, ended), of the site's latest attempts."""
        ((failed, ended),) = self._db.rows(
            """SELECT total(failed), count(*) FROM (
                   SELECT failed FROM attempts WHERE failed IS NOT NULL AND site = :site AND ended_at > :since
                   ORDER BY ended_at DESC LIMIT :most)""",
            site=site,
            since=since,
            most=most,
        )
        return int(failed), ended

    def failures(self) -> list[tuple[int, str | None, int]]:
        """(error code, site, how often), retried failures too."""
        return self._db.rows(
            """SELECT error_code, site, count(*) FROM events
               WHERE error_code IS NOT NULL AND state != 'killed' GROUP BY error_code, site"""
        )

    def state_changes(self, steps: int) -> tuple[float, float, dict[int, Counter[str]]]:
        """(start, seconds in a step, the change in each state's count by step), over all the events."""
        ((start, end),) = self._db.rows("SELECT coalesce(min(at), 0), coalesce(max(at), 0) FROM events")
        width = max(end - start, 1) / steps
        rows = self._db.rows(
            """SELECT step, before, state, count(*) FROM (
                   SELECT cast(round((at - :start) / :width) AS INTEGER) AS step, state,
                       lag(state) OVER (PARTITION BY job ORDER BY id) AS before FROM events)
               GROUP BY step, before, state""",
            start=start,
            width=width,
        )
        changes: dict[int, Counter[str]] = defaultdict(Counter)
        for step, before, after, count in rows:
            changes[step][after] += count
            if before:
                changes[step][before] -= count
        return start, width, changes

    def counted_sites(self) -> list[str]:
        return self._db.column("SELECT DISTINCT site FROM tallies WHERE site != ''")

    def workflow_names(self) -> set[str]:
        return {task.workflow for task in self._tasks.all().values() if task.workflow is not None}

    def jobs(
        self, *, ids: Iterable[int] | None = None, workflow: str | None = None, states: Sequence[State] = ()
    ) -> Iterator[JobRow]:
        """In order of id, and a page at a time, so that neither memory nor a read lock is held for long."""
        return self.rows_of(self.job_ids(ids=ids, workflow=workflow, states=states))

    def rows_of(self, ids_in_order: Iterable[int]) -> Iterator[JobRow]:
        for page in batches(ids_in_order, PAGE):
            rows = self._db.records(
                JobRow,
                f"""SELECT {_JOB_COLUMNS} FROM jobs LEFT JOIN attempts sent ON sent.id = jobs.attempt {_WITH_LIVE}
                    WHERE jobs.id IN :ids ORDER BY jobs.id""",
                ids=page,
            )
            yield from map(_decoded, rows)

    def job_ids(
        self,
        *,
        ids: Iterable[int] | None = None,
        workflow: str | None = None,
        states: Sequence[State] = (),
        except_types: Sequence[str] = (),
        task: str | None = None,
        error_codes: Sequence[int] = (),
        changed_since: float | None = None,
    ) -> list[int]:
        allowed: dict[str, Iterable[object]] = {}  # By column.
        if ids is not None:
            allowed["id"] = ids
        if workflow is not None or task is not None:
            allowed["task"] = [
                number
                for number, each in self._tasks.all().items()
                if workflow in (None, each.workflow) and task in (None, each.name) and each.type not in except_types
            ]
        if states:
            allowed["state"] = states
        if error_codes:
            allowed["error_code"] = error_codes
        conditions = [f"{column} IN :{column}" for column in allowed]
        if changed_since is not None:
            conditions.append("changed_at >= :since")
        where = " AND ".join(conditions) or "1"
        return self._db.column(f"SELECT id FROM jobs WHERE {where} ORDER BY id", since=changed_since, **allowed)

    def attempts_of(self, job_id: int) -> list[AttemptRow]:
        """Those that entered a scheduler, in order."""
        columns = ", ".join(AttemptRow._fields)
        sql = f"SELECT {columns} FROM attempts WHERE job = :job AND batch_id IS NOT NULL ORDER BY id"
        return self._db.records(AttemptRow, sql, job=job_id)

    def attempts(self, keys: Iterable[tuple[int, int]]) -> list[JobRow]:
        """For each (job, retry count), its job with the last attempt that had that count."""
        rows = self._db.records(
            JobRow,
            f"""SELECT {_JOB_COLUMNS} FROM json_each(:wanted) wanted CROSS JOIN attempts sent ON sent.id = (
                    SELECT max(id) FROM attempts WHERE job = json_extract(wanted.value, '$.job')
                    AND retry_count = json_extract(wanted.value, '$.retry_count') AND batch_id IS NOT NULL)
                CROSS JOIN jobs ON jobs.id = sent.job {_WITH_LIVE}""",
            wanted=as_json([{"job": job, "retry_count": retry_count} for job, retry_count in keys]),
        )
        return list(map(_decoded, rows))

    def history(self, job_id: int) -> list[Event]:
        return self._db.records(
            Event,
            """SELECT at, state, batch_id, events.site AS site, events.error_code AS error_code, events.reason AS reason
               FROM events LEFT JOIN attempts ON attempts.id = attempt WHERE events.job = :job ORDER BY events.id""",
            job=job_id,
        )

    def last_event(self) -> int:
        return int(self._db.value("SELECT seq FROM sqlite_sequence WHERE name = 'events'") or 0)
