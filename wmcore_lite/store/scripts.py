"""The `pre` and `post` commands that are to run, and their results until a cycle has acted on them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from wmcore_lite.jobs.states import State
from wmcore_lite.policy.outcomes import Outcome
from wmcore_lite.policy.retries import NextState
from wmcore_lite.store import transitions, usage
from wmcore_lite.store.attempts import ON_CLOSING, next_state_row
from wmcore_lite.store.database import Database
from wmcore_lite.store.format.outcomes import OUTCOME

_PRE_DUE = "jobs INDEXED BY jobs_with_pre_due WHERE pre = 'due' AND state = 'waiting'"
# Its job has been killed since, or has to wait for a parent again.
_UNWANTED = """scripts WHERE attempt IS NULL
    AND NOT (SELECT pre IS 'due' AND state = 'waiting' FROM jobs WHERE jobs.id = job)"""


class Script(NamedTuple):
    """One command of one job. From `attempt` to `resources` the fields are None for a `pre` command."""

    id: int
    job: int
    profile: int
    retries_spent: int
    attempts: int
    attempt: int | None
    stored_outcome: str | None
    batch_id: str | None
    site: str | None
    resources: str | None
    # These two are None until it has ended.
    exit_code: int | None
    detail: str | None

    @property
    def kind(self) -> str:
        return "pre" if self.attempt is None else "post"

    @property
    def outcome(self) -> Outcome | None:
        return OUTCOME.decode(self.stored_outcome) if self.stored_outcome else None


class Scripts:
    """The table of commands. A row stays until its result is acted on, so a crash can only make it run again."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def queue_posts(self, ended: Iterable[tuple[int, int, Outcome]]) -> None:
        """For each job, its attempt and that one's outcome."""
        self._db.run_many(
            "INSERT OR REPLACE INTO scripts (job, attempt, outcome) VALUES (:job, :attempt, :outcome)",
            ({"job": job, "attempt": attempt, "outcome": OUTCOME.encode(outcome)} for job, attempt, outcome in ended),
        )

    def queue_pres(self, paused_tasks: Collection[int]) -> None:
        unqueued = f"{_PRE_DUE} AND task NOT IN :paused AND id NOT IN (SELECT job FROM scripts)"
        # Asked first, since a quiet cycle should take no write lock.
        if self._db.value(f"SELECT 1 FROM {unqueued} LIMIT 1", paused=paused_tasks):
            self._db.run(f"INSERT INTO scripts (job) SELECT id FROM {unqueued}", paused=paused_tasks)
        self.drop_unwanted()

    def drop_unwanted(self) -> None:
        if self._db.value(f"SELECT 1 FROM {_UNWANTED} LIMIT 1"):
            self._db.run(f"DELETE FROM {_UNWANTED}")

    def with_pre_due(self) -> list[int]:
        return self._db.column(f"SELECT id FROM {_PRE_DUE}")

    def skip_pres(self) -> None:
        due = self.with_pre_due()
        if due:
            transitions.FINISH_PRE.apply(self._db, ids=due)

    def any(self) -> bool:
        return bool(self._db.value(f"SELECT EXISTS (SELECT 1 FROM scripts) OR EXISTS (SELECT 1 FROM {_PRE_DUE})"))

    def any_queued(self) -> bool:
        return bool(self._db.value("SELECT 1 FROM scripts LIMIT 1"))

    def to_run(self, most: int, besides: Collection[int] = ()) -> list[Script]:
        return self._read("scripts.exit_code IS NULL AND scripts.id NOT IN :besides", most, besides=besides)

    def still_wanted(self, ids: Iterable[int]) -> set[int]:
        return set(self._db.column("SELECT id FROM scripts WHERE id IN :ids", ids=ids))

    def note_end(self, script: int, exit_code: int, detail: str) -> None:
        sql = "UPDATE scripts SET exit_code = :exit_code, detail = :detail WHERE id = :script"
        self._db.run(sql, script=script, exit_code=exit_code, detail=detail)

    def ended(self, most: int) -> list[Script]:
        return self._read("scripts.exit_code IS NOT NULL", most)

    def _read(self, condition: str, most: int, **parameters: object) -> list[Script]:
        return self._db.records(
            Script,
            f"""SELECT scripts.id AS id, scripts.job AS job, jobs.profile AS profile,
                    jobs.retry_count - retries_forgiven AS retries_spent, jobs.attempts AS attempts,
                    scripts.attempt AS attempt, scripts.outcome AS stored_outcome, batch_id, attempts.site AS site,
                    resources, scripts.exit_code AS exit_code, detail
                FROM scripts CROSS JOIN jobs ON jobs.id = scripts.job
                    LEFT JOIN attempts ON attempts.id = scripts.attempt
                WHERE {condition} ORDER BY scripts.id LIMIT :most""",
            most=most,
            **parameters,
        )

    def finish_pres(self, succeeded: Sequence[Script]) -> None:
        transitions.FINISH_PRE.apply(self._db, ids=[script.job for script in succeeded])
        self._forget(succeeded)

    def close(self, ended: Sequence[tuple[Script, NextState]], now: float) -> None:
        """Move each job to the state that its command has decided on."""
        by_state = defaultdict(list)
        for script, next_state in ended:
            row = {"job": script.job, "attempt": script.attempt, "site": script.site or "", "now": now}
            by_state[next_state.state].append(row | next_state_row(next_state))
        for state, rows in by_state.items():
            self._db.run_many(
                """UPDATE attempts SET outcome = :state, reason = :reason, error_code = :error_code, failed = :failed
                   WHERE id = :attempt""",
                rows,
            )
            ON_CLOSING[state].apply_to_each(self._db, rows)
            if state is not State.WAITING:
                self._db.run_many(
                    """UPDATE jobs SET backend = attempts.backend FROM attempts
                       WHERE attempts.id = :attempt AND jobs.id = job""",
                    rows,
                )
        usage.add_to_totals(self._db, filter(None, (script.attempt for script, _ in ended)))
        self._forget([script for script, _ in ended])

    def _forget(self, scripts: Sequence[Script]) -> None:
        self._db.run("DELETE FROM scripts WHERE id IN :ids", ids=[script.id for script in scripts])

    def kill(self, job_ids: Sequence[int], code: int, reason: str, now: float) -> None:
        """Kill those of these jobs that are in their `post` command. Their runner then stops any command of theirs."""
        if self.any_queued():
            attempts = self._db.column("SELECT attempt FROM scripts WHERE job IN :ids", ids=job_ids)
            usage.add_to_totals(self._db, filter(None, attempts))
            transitions.KILL_IN_POST.apply(self._db, ids=job_ids, error_code=code, reason=reason, now=now)
            self._db.run("DELETE FROM scripts WHERE job IN :ids", ids=job_ids)
