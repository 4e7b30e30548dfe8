"""Kills that were asked for, and have yet to reach their jobs. Very many take more than one transaction."""

from collections import defaultdict
from collections.abc import Iterable

from wmcore_lite.jobs.states import State
from wmcore_lite.policy.outcomes import Outcome, OutcomeKind
from wmcore_lite.store import database
from wmcore_lite.store.database import Database
from wmcore_lite.store.format.outcomes import ORDERED_KIND
from wmcore_lite.store.jobs import Jobs
from wmcore_lite.store.removals import Removals
from wmcore_lite.store.scripts import Scripts


class Kills:
    """The kills that are asked for. They are stored all at once, and any process may then carry them out."""

    def __init__(self, db: Database, jobs: Jobs, removals: Removals, scripts: Scripts) -> None:
        self._db = db
        self._jobs = jobs
        self._removals = removals
        self._scripts = scripts

    def ask(self, ids: Iterable[int], code: int, reason: str) -> int:
        """Returns the number of jobs that are active, and were not being killed already."""
        return self._db.run(
            f"""INSERT OR REPLACE INTO kills (job, code, reason)
                SELECT id, :code, :reason FROM jobs
                WHERE id IN :ids AND (state = 'waiting' OR state = 'pending' OR state = 'running') AND NOT EXISTS (
                    SELECT 1 FROM attempts WHERE job = jobs.id AND ended_at IS NULL AND {ORDERED_KIND} = 'kill')""",
            ids=ids,
            code=code,
            reason=reason,
        )

    def carry_out(self, now: float) -> None:
        """Kill the jobs that wait. One that a scheduler has, or may have, is killed once it is seen to be gone."""
        # Asked first, since a quiet cycle should take no write lock.
        if not self._db.value("SELECT 1 FROM kills LIMIT 1"):
            return
        with self._db.transaction():
            while self._kill_a_batch(now):
                self._db.let_others_write()

    def _kill_a_batch(self, now: float) -> bool:
        """Returns whether there was one."""
        rows = self._db.rows("SELECT job, code, reason FROM kills LIMIT :most", most=database.ROWS_AT_ONCE)
        by_cause = defaultdict(list)
        for job, code, reason in rows:
            by_cause[code, reason].append(job)
        for (code, reason), ids in by_cause.items():
            self._jobs.end_waiting(ids, State.KILLED, code, reason, now)
            self._scripts.kill(ids, code, reason, now)
            self._removals.order_kill(ids, Outcome(OutcomeKind.KILL, reason, code))
            self._db.run("DELETE FROM kills WHERE job IN :ids", ids=ids)
        return bool(rows)
