"""Every change of a job's state, as a table. No other module sets `jobs.state` or `jobs.ready`.

A job is added as waiting. While it waits, it is one of:

    ready         in line for a backend
    claimed       not ready, since it has an attempt that no scheduler has confirmed yet
    cooling off   not ready until `not_before`
    blocked       not ready until its gate opens, when all its parents have succeeded
    preparing     not ready until its `pre` command has succeeded

While its `post` command runs, a job is running, and has no live attempt, backend or site.

Triggers write the event and keep the counts, so a transition need not.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from wmcore_lite.jobs import codes
from wmcore_lite.jobs.states import State
from wmcore_lite.store.database import Database


class Transition(NamedTuple):
    """One way for jobs to change state. `where` picks the jobs, and `sets` is what else changes; both are SQL.

    A job that is in none of `from_states` is left as it is.
    """

    from_states: tuple[State, ...]
    to_state: State
    where: str
    sets: str

    def apply(self, db: Database, **parameters: object) -> int:
        """Returns the number of jobs that moved."""
        return db.run(self._statement(), **parameters)

    def apply_to_each(self, db: Database, rows: Iterable[Mapping[str, object]]) -> int:
        """For jobs that each have parameters of their own."""
        return db.run_many(self._statement(), rows)

    def condition(self) -> str:
        """In SQL, the jobs that it would move."""
        # Not IN, for which SQLite builds a table each time that the statement runs.
        in_a_from_state = " OR ".join(f"state = '{state}'" for state in self.from_states)
        return f"({in_a_from_state}) AND ({self.where})"

    def _statement(self) -> str:
        if self.from_states == (self.to_state,):  # Naming the column would run its triggers for nothing.
            return f"UPDATE jobs SET {self.sets} WHERE {self.condition()}"
        return f"UPDATE jobs SET state = '{self.to_state}', {self.sets} WHERE {self.condition()}"


_LIVE_ATTEMPT = "FROM attempts WHERE job = jobs.id AND ended_at IS NULL"
NO_LIVE_ATTEMPT = f"NOT EXISTS (SELECT 1 {_LIVE_ATTEMPT})"

_WHY = "error_code = :error_code, reason = :reason, changed_at = :now"
_OUT_OF_LINE = "ready = 0, not_before = NULL"
_NOWHERE = "backend = '', site = ''"
_GATE_IS_OPEN = "(gate IS NULL OR (SELECT is_open FROM gates WHERE gates.id = gate))"
_HAS_SCRIPT = "EXISTS (SELECT 1 FROM scripts WHERE job = jobs.id)"
_IDLE = f"not_before IS NULL AND {NO_LIVE_ATTEMPT}"


def _lines_up(*, provided: str = "1", pre_again: str = "0") -> str:
    """Make a job ready if nothing keeps it back. If only its `pre` command does, make that due."""
    may_go = f"({provided} AND {_GATE_IS_OPEN})"
    owes_pre = f"(pre IS NOT NULL AND (pre != 'done' OR {pre_again}))"
    return f"ready = {may_go} AND NOT {owes_pre}, pre = iif({owes_pre}, iif({may_go}, 'due', 'owed'), pre)"


_IN_LINE = f"{_lines_up()}, not_before = NULL"
_AFRESH = f"""{_lines_up(pre_again="1")}, not_before = NULL, {_NOWHERE}, retries_forgiven = retry_count,
    site_faults = 0, added_at = :now, error_code = NULL, reason = :reason, changed_at = :now"""

# A new job, which has no state to move from. Its gate is closed.

ADD = """INSERT INTO jobs (
        id, task, profile, memory_mb, wall_minutes, retry_count, added_at, changed_at, gate, ready, pre)
    VALUES (:job, :task, :profile, :memory_mb, :wall_minutes, :retry_count, :now, :now, :gate,
        :gate IS NULL AND NOT :has_pre, iif(:has_pre, iif(:gate IS NULL, 'due', 'owed'), NULL))"""

# Into a scheduler.

CLAIM = Transition(
    from_states=(State.WAITING,),
    to_state=State.WAITING,
    where="id = :job AND ready AND profile = :profile AND memory_mb = :memory_mb AND wall_minutes = :wall_minutes",
    sets="ready = 0, backend = :backend, site = :site",
)
CONFIRM_SUBMISSION = Transition(
    from_states=(State.WAITING,),
    to_state=State.PENDING,
    where="id = (SELECT job FROM attempts WHERE id = :attempt AND batch_id IS NULL AND ended_at IS NULL)",
    sets="attempts = attempts + 1, attempt = :attempt, error_code = NULL, reason = NULL, changed_at = :now",
)
# An attempt that was given up has turned up, and its job has had no other since.
REOPEN = Transition(
    from_states=(State.WAITING, State.FAILED),
    to_state=State.PENDING,
    where="""id = (SELECT job FROM attempts WHERE id = :attempt)
        AND (profile, retry_count) = (SELECT profile, retry_count FROM attempts WHERE id = :attempt)
        AND :attempt = (SELECT max(id) FROM attempts WHERE job = jobs.id)""",
    sets=f"""(attempts, attempt, backend) = (SELECT number, id, backend FROM attempts WHERE id = :attempt),
        {_OUT_OF_LINE}, error_code = NULL, reason = 'It has turned up after all', changed_at = :now""",
)

# What the scheduler says of a job that it still has.

SEE_PENDING = Transition(
    from_states=(State.PENDING, State.RUNNING),
    to_state=State.PENDING,
    where="id = :job",
    sets="""site = coalesce(:site, site), reason = :reason,
        changed_at = iif(state = 'pending' AND reason IS :reason, changed_at, :now)""",
)
SEE_RUNNING = Transition(
    from_states=(State.PENDING, State.RUNNING),
    to_state=State.RUNNING,
    where="id = :job",
    sets="""site = coalesce(:site, site), reason = :reason,
        changed_at = iif(state = 'running' AND reason IS :reason, changed_at, :now)""",
)

# The job's attempt has ended. If no scheduler ever confirmed that, the job was still waiting.

SUCCEED = Transition(
    from_states=(State.PENDING, State.RUNNING),
    to_state=State.SUCCEEDED,
    where="id = :job",
    sets=f"{_OUT_OF_LINE}, site = :site, {_WHY}",
)
FAIL = Transition(
    from_states=(State.WAITING, State.PENDING, State.RUNNING),
    to_state=State.FAILED,
    where="id = :job",
    sets=f"{_OUT_OF_LINE}, site = :site, {_WHY}",
)
KILL = Transition(
    from_states=(State.WAITING, State.PENDING, State.RUNNING),
    to_state=State.KILLED,
    where="id = :job",
    sets=f"{_OUT_OF_LINE}, site = :site, {_WHY}",
)
WAIT_AGAIN = Transition(
    from_states=(State.WAITING, State.PENDING, State.RUNNING),
    to_state=State.WAITING,
    where="id = :job",
    sets=f"""{_lines_up(provided=":cool_off = 0", pre_again=":spends_retry")},
        not_before = iif(:cool_off > 0, :now + :cool_off, NULL), {_NOWHERE},
        retry_count = retry_count + :spends_retry, site_faults = coalesce(:site_faults, site_faults), {_WHY}""",
)

START_POST = Transition(
    from_states=(State.PENDING, State.RUNNING),
    to_state=State.RUNNING,
    where="id = :job",
    sets=f"{_NOWHERE}, reason = :reason, changed_at = :now",
)
KILL_IN_POST = Transition(
    from_states=(State.RUNNING,),
    to_state=State.KILLED,
    where=f"id IN :ids AND {_HAS_SCRIPT}",
    sets=_WHY,
)

# Jobs that no scheduler has, or may have.

OPEN_GATE = Transition(
    from_states=(State.WAITING,),
    to_state=State.WAITING,
    where=f"gate IN :gates AND {_IDLE}",
    sets=f"{_lines_up()}, added_at = :now",
)
CLOSE_GATE = Transition(
    from_states=(State.WAITING,),
    to_state=State.WAITING,
    where=f"gate IN :gates AND {_IDLE}",
    sets=_lines_up(pre_again="1"),
)
FINISH_PRE = Transition(
    from_states=(State.WAITING,),
    to_state=State.WAITING,
    where="id IN :ids AND pre = 'due'",
    sets="ready = 1, pre = 'done'",
)
END_COOL_OFF = Transition(
    from_states=(State.WAITING,),
    to_state=State.WAITING,
    where="not_before <= :now",
    sets=_IN_LINE,
)
SKIP_COOL_OFF = Transition(
    from_states=(State.WAITING,),
    to_state=State.WAITING,
    where="id IN :ids AND not_before IS NOT NULL",
    sets=_IN_LINE,
)
FAIL_WAITING = Transition(
    from_states=(State.WAITING,),
    to_state=State.FAILED,
    where=f"id IN :ids AND {NO_LIVE_ATTEMPT}",
    sets=f"{_OUT_OF_LINE}, {_WHY}",
)
KILL_WAITING = Transition(
    from_states=(State.WAITING,),
    to_state=State.KILLED,
    where=f"id IN :ids AND {NO_LIVE_ATTEMPT}",
    sets=f"{_OUT_OF_LINE}, {_WHY}",
)
RESUBMIT = Transition(
    from_states=(State.FAILED, State.KILLED),
    to_state=State.WAITING,
    where="id IN :ids",
    sets=_AFRESH,
)
RUN_AGAIN = Transition(
    from_states=(State.SUCCEEDED,),
    to_state=State.WAITING,
    where="id IN :ids",
    sets=_AFRESH,
)
# Its dict has been corrected.
REPLACE = Transition(
    from_states=(State.WAITING, State.FAILED, State.KILLED),
    to_state=State.WAITING,
    where=f"id IN :ids AND {NO_LIVE_ATTEMPT}",
    sets=_AFRESH,
)
# A caller's next try takes the job's place.
START_OVER = Transition(
    from_states=tuple(State),
    to_state=State.WAITING,
    where=f"id = :job AND {NO_LIVE_ATTEMPT}",
    sets=f"""{_IN_LINE}, {_NOWHERE}, task = :task, profile = :profile, retry_count = :retry_count, added_at = :now,
        memory_mb = :memory_mb, wall_minutes = :wall_minutes,
        error_code = NULL, reason = 'Submitted again', changed_at = :now""",
)

# Repairs, for `check --repair`. No job of a sound database meets their conditions.

REPAIR_FORGOTTEN = Transition(
    from_states=(State.WAITING,),
    to_state=State.WAITING,
    where=f"NOT ready AND pre IS NOT 'due' AND {_GATE_IS_OPEN} AND {_IDLE}",
    sets=f"{_lines_up()}, {_NOWHERE}",
)
REPAIR_WITHOUT_ATTEMPT = Transition(
    from_states=(State.PENDING, State.RUNNING),
    to_state=State.FAILED,
    where=f"{NO_LIVE_ATTEMPT} AND NOT {_HAS_SCRIPT}",
    sets=f"error_code = {codes.LOST}, reason = 'Its attempt is lost; it may have run'",
)


def _following_its_attempt(to_state: State, if_attempt: str) -> Transition:
    """For a job that is ready or has ended, and yet has a live attempt."""
    return Transition(
        from_states=(State.WAITING, State.SUCCEEDED, State.FAILED, State.KILLED),
        to_state=to_state,
        where=f"(ready OR state != 'waiting') AND EXISTS (SELECT 1 {_LIVE_ATTEMPT} AND {if_attempt})",
        sets=f"ready = 0, error_code = NULL, backend = (SELECT backend {_LIVE_ATTEMPT})",
    )


REPAIR_TO_CLAIMED = _following_its_attempt(State.WAITING, "batch_id IS NULL")
REPAIR_TO_PENDING = _following_its_attempt(State.PENDING, "batch_id IS NOT NULL AND status != 'running'")
REPAIR_TO_RUNNING = _following_its_attempt(State.RUNNING, "batch_id IS NOT NULL AND status = 'running'")
