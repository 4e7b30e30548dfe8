"""The life of an attempt: it is opened, confirmed, observed and closed. Its job moves with it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import asdict

from wmcore_lite.jobs.states import State
from wmcore_lite.parameters.resources import Estimates, Resources
from wmcore_lite.plugin import Accepted, Observation, Status, Usage
from wmcore_lite.policy.retries import Failures, NextState
from wmcore_lite.store import transitions, usage
from wmcore_lite.store.database import Database, as_json
from wmcore_lite.store.format.resources import encode_resources
from wmcore_lite.store.live import LiveAttempt
from wmcore_lite.store.tokens import Tokens, attempt_id

# Any other status leaves the job as it is.
_ON_STATUS = {
    Status.PENDING: transitions.SEE_PENDING,
    Status.HELD: transitions.SEE_PENDING,
    Status.RUNNING: transitions.SEE_RUNNING,
    Status.SUSPENDED: transitions.SEE_RUNNING,
}
ON_CLOSING = {
    State.SUCCEEDED: transitions.SUCCEED,
    State.FAILED: transitions.FAIL,
    State.KILLED: transitions.KILL,
    State.WAITING: transitions.WAIT_AGAIN,
    State.RUNNING: transitions.START_POST,
}
_IN_DOUBT = "batch_id IS NULL AND ended_at IS NULL"

_Rows = list[dict[str, object]]


class Claim(NamedTuple):
    """A job that is about to be sent, with what it was planned with."""

    job: int
    profile: int
    estimates: Estimates
    site: str
    placement: int
    resources: Resources
    sizing: int  # The digest of the sizing that gave the resources.


class Opened(NamedTuple):
    """An attempt that is stored, and not sent yet."""

    job: int
    number: int
    retry_count: int
    token: str


def _usage_so_far(live: LiveAttempt, seen: Observation, now: float) -> Usage:
    """For a scheduler that tells nothing of a job which it has stopped."""
    if seen.status is Status.REMOVED and live.status is Status.RUNNING and live.since:
        return Usage(wall_seconds=max(0, (seen.since or now) - live.since))
    return Usage()


def next_state_row(next_state: NextState) -> dict[str, object]:
    """The parameters of the transitions in `ON_CLOSING`."""
    return {
        "state": next_state.state,
        "reason": next_state.reason,
        "error_code": next_state.code,
        "failed": next_state.failed,
        "spends_retry": next_state.spends_retry,
        "cool_off": next_state.cool_off,
        "site_faults": next_state.site_faults,
    }


class Attempts:
    """The changes that an attempt goes through."""

    def __init__(self, db: Database, tokens: Tokens) -> None:
        self._db = db
        self._tokens = tokens

    def open(self, backend: str, claims: Sequence[Claim], now: float) -> list[Opened]:
        """An attempt for each job that is still ready, and is still as it was when it was planned."""
        with self._db.transaction():
            first_id = self._tokens.last_attempt_id() + 1
            rows = [
                {
                    "attempt": number,
                    "token": token,
                    "job": claim.job,
                    "profile": claim.profile,
                    "site": claim.site,
                    "memory_mb": claim.estimates.memory_mb,
                    "wall_minutes": claim.estimates.wall_minutes,
                    "placement": claim.placement,
                    "resources": encode_resources(claim.resources),
                    "sizing": claim.sizing,
                    "backend": backend,
                    "now": now,
                }
                for claim, (number, token) in zip(claims, self._tokens.new(first_id), strict=False)
            ]
            self._db.run_many(
                f"""INSERT INTO attempts (
                        id, token, job, number, retry_count, backend, created_at, profile, placement, resources, sizing)
                    SELECT :attempt, :token, id, attempts + 1, retry_count, :backend, :now, profile,
                        :placement, :resources, :sizing
                    FROM jobs WHERE {transitions.CLAIM.condition()}""",
                rows,
            )
            transitions.CLAIM.apply_to_each(self._db, rows)
            return self._db.records(
                Opened,
                "SELECT job, number, retry_count, token FROM attempts WHERE id >= :first_id ORDER BY id",
                first_id=first_id,
            )

    def confirm(self, receipts: Sequence[Accepted], now: float) -> None:
        rows = [{"attempt": attempt_id(each.token), "batch_id": each.batch_id, "now": now} for each in receipts]
        with self._db.transaction():
            # The jobs first, while their attempts still show as in doubt.
            transitions.CONFIRM_SUBMISSION.apply_to_each(self._db, rows)
            self._db.run_many(
                f"""UPDATE attempts SET batch_id = :batch_id, status = 'pending', since = :now, absent_since = NULL
                    WHERE id = :attempt AND {_IN_DOUBT}""",
                rows,
            )
            self._db.run(
                "DELETE FROM refusals WHERE job IN (SELECT job FROM attempts WHERE id IN :ids)",
                ids=[row["attempt"] for row in rows],
            )

    def note_submit_error(self, tokens: Iterable[str], error: str) -> None:
        sql = f"UPDATE attempts SET reason = :error WHERE id IN :ids AND {_IN_DOUBT}"
        self._db.run(sql, error=error, ids=map(attempt_id, tokens))

    def observe(self, changes: Sequence[tuple[LiveAttempt, Observation]], now: float) -> None:
        rows: _Rows = []
        by_transition: dict[transitions.Transition, _Rows] = defaultdict(list)
        for live, seen in changes:
            row: dict[str, object] = {
                "attempt": live.id,
                "job": live.job_id,
                "status": seen.status,
                "since": seen.since,
                "site": seen.site,
                "cores": seen.cores,
                "reason": seen.reason,
                "by_person": seen.by_person,
                "over_limit": seen.limit,
                "site_fault": seen.site_fault,
                "lasting": seen.lasting,
                "now": now,
            }
            rows.append(row)
            if seen.status in _ON_STATUS:
                by_transition[_ON_STATUS[seen.status]].append(row)
        self._db.run_many(
            """UPDATE attempts SET status = :status, since = coalesce(:since, iif(status = :status, since, :now)),
                   site = :site, cores = :cores, reason = :reason, by_person = :by_person, over_limit = :over_limit,
                   site_fault = :site_fault, lasting = :lasting, absent_since = NULL,
                   caller_notes = iif(status = :status OR ordered IS NOT NULL, caller_notes, NULL)
               WHERE id = :attempt""",
            rows,
        )
        for transition, its_rows in by_transition.items():
            transition.apply_to_each(self._db, its_rows)

    def mark_absent(self, attempts: Iterable[LiveAttempt], now: float) -> None:
        self._db.run_many(
            "UPDATE attempts SET absent_since = :now WHERE id = :attempt AND absent_since IS NULL",
            ({"attempt": live.id, "now": now} for live in attempts),
        )

    def note_exit_codes(self, seen: Iterable[tuple[LiveAttempt, int | None]]) -> None:
        self._db.run_many(
            "UPDATE attempts SET exit_code = :exit_code WHERE id = :attempt",
            ({"attempt": live.id, "exit_code": code} for live, code in seen),
        )

    def save_caller_notes(self, notes: Iterable[tuple[int, int, dict[str, object]]]) -> None:
        """Keep what a caller says of each (job, retry count)."""
        self._db.run_many(
            """UPDATE attempts SET caller_notes = json_patch(coalesce(caller_notes, '{}'), :note)
               WHERE id = (
                   SELECT max(id) FROM attempts
                   WHERE job = :job AND retry_count = :retry_count AND batch_id IS NOT NULL)""",
            ({"job": job, "retry_count": retry_count, "note": as_json(note)} for job, retry_count, note in notes),
        )

    def failures_so_far(self, job_ids: Iterable[int]) -> dict[int, Failures]:
        sql = "SELECT id, retry_count - retries_forgiven, site_faults FROM jobs WHERE id IN :jobs"
        rows = self._db.rows(sql, jobs=job_ids)
        return {job: Failures(retries_spent, site_faults) for job, retries_spent, site_faults in rows}

    def close(self, ended: Sequence[tuple[LiveAttempt, Observation, NextState]], now: float) -> None:
        rows: _Rows = []
        by_state: dict[State, _Rows] = defaultdict(list)
        for live, seen, next_state in ended:
            row: dict[str, object] = {
                "attempt": live.id,
                "job": live.job_id,
                "status": seen.status,
                "since": seen.since,
                "seen_site": seen.site,
                "site": seen.site or live.site or "",
                "cores": seen.cores,
                "exit_code": seen.exit_code,
                **asdict(seen.usage or _usage_so_far(live, seen, now)),
                **next_state_row(next_state),
                "now": now,
            }
            rows.append(row)
            by_state[next_state.state].append(row)
        self._db.run_many(
            """UPDATE attempts SET ended_at = :now, status = :status, since = coalesce(:since, :now),
                   site = coalesce(:seen_site, site), cores = coalesce(:cores, cores),
                   exit_code = coalesce(:exit_code, exit_code), outcome = :state, reason = :reason,
                   error_code = :error_code, failed = :failed, caller_notes = iif(ordered IS NULL, NULL, caller_notes),
                   wall_seconds = :wall_seconds, cpu_seconds = :cpu_seconds, peak_memory_mb = :peak_memory_mb,
                   evicted_seconds = :evicted_seconds
               WHERE id = :attempt""",
            rows,
        )
        # One whose post command runs has no outcome yet.
        usage.add_to_totals(self._db, (live.id for live, _, to in ended if to.state is not State.RUNNING))
        for state, its_rows in by_state.items():
            ON_CLOSING[state].apply_to_each(self._db, its_rows)

    def reopen(self, found: Sequence[Accepted], now: float) -> set[str]:
        """Take up again those given-up attempts whose jobs have had no other since. Returns their tokens."""
        reopened = set()
        for receipt in found:
            number = attempt_id(receipt.token)
            if not transitions.REOPEN.apply(self._db, attempt=number, now=now):
                continue
            self._db.run(
                """UPDATE attempts
                   SET ended_at = NULL, absent_since = NULL, status = 'pending', batch_id = :batch_id, sizing = 0
                   WHERE id = :attempt""",
                attempt=number,
                batch_id=receipt.batch_id,
            )
            reopened.add(receipt.token)
        return reopened

    def forget_unsent(self, job_ids: Iterable[int], ended_before: float) -> None:
        """A job that is refused in every cycle would otherwise grow the database without end."""
        self._db.run(
            """DELETE FROM attempts INDEXED BY attempts_by_job
               WHERE job IN :jobs AND batch_id IS NULL AND outcome = 'waiting' AND ended_at < :ended_before""",
            jobs=job_ids,
            ended_before=ended_before,
        )

    def follow_clock_jump(self, seconds: float, now: float) -> None:
        # These keep their ages, since a scheduler's records must reach back that far.
        self._db.run(f"UPDATE attempts SET created_at = created_at + :seconds WHERE {_IN_DOUBT}", seconds=seconds)
        # So do those that were given up as unsent. Once one is forgotten, its late copy would not be known as a stray.
        self._db.run(
            "UPDATE attempts SET ended_at = ended_at + :seconds WHERE batch_id IS NULL AND outcome = 'waiting'",
            seconds=seconds,
        )
        self._db.run(
            """UPDATE attempts SET absent_since = absent_since + :seconds
               WHERE ended_at IS NULL AND absent_since IS NOT NULL""",
            seconds=seconds,
        )
        # A scheduler may have stamped these by its own clock, so they are only kept from lying in the future.
        self._db.run("UPDATE attempts SET since = :now WHERE ended_at IS NULL AND since > :now", now=now)
