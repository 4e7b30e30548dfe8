"""Checking, repairing and trimming the database."""

from collections.abc import Sequence
from typing import NamedTuple

from wmcore_lite.store import transitions
from wmcore_lite.store.database import Database
from wmcore_lite.store.gates import UNMET


class JobInvariant(NamedTuple):
    """A way in which jobs and their attempts must agree. The jobs that break it are those that `repairs` would move."""

    complaint: str
    repairs: tuple[transitions.Transition, ...]

    def count_violations(self, db: Database) -> int:
        broken = " OR ".join(f"({transition.condition()})" for transition in self.repairs)
        with db.tables(writing=False) as tables:
            return tables.table("jobs").count_where(broken)

    def repair(self, db: Database) -> None:
        with db.transaction():
            for transition in self.repairs:
                transition.apply(db)


class CountInvariant(NamedTuple):
    """A table of counts that triggers keep. Its `columns` must hold what the query `recount` gives."""

    complaint: str
    table: str
    columns: str
    recount: str

    def count_violations(self, db: Database) -> int:
        stored = f"SELECT {self.columns} FROM {self.table}"
        missing = f"SELECT count(*) FROM ({self.recount} EXCEPT {stored})"
        surplus = f"SELECT count(*) FROM ({stored} EXCEPT {self.recount})"
        return int(db.value(f"SELECT ({missing}) + ({surplus})"))

    def repair(self, db: Database) -> None:
        with db.tables(writing=True) as tables:
            counts = tables.table(self.table)
            counts.delete_where()
            counts.insert_all(tables.query(self.recount))


class DemandInvariant(NamedTuple):
    """The table `demand` must count and bound the active jobs, and `demand_sites` must have the sites of each row."""

    complaint: str

    def count_violations(self, db: Database) -> int:
        return int(db.value(_DEMAND_VIOLATIONS))

    def repair(self, db: Database) -> None:
        with db.transaction():
            db.run("DELETE FROM demand_sites")
            db.run("DELETE FROM demand")
            db.run(f"INSERT INTO demand {_RECOUNTED_DEMAND}")  # Its trigger fills `demand_sites`.


class GateInvariant(NamedTuple):
    """Each gate must count its parents that have yet to succeed."""

    complaint: str

    def count_violations(self, db: Database) -> int:
        return int(db.value(f"SELECT count(*) FROM gates WHERE unmet != {UNMET}"))

    def repair(self, db: Database) -> None:
        db.run(f"UPDATE gates SET unmet = {UNMET}")


_RECOUNTED_DEMAND = """SELECT profile, task, sum(state != 'running') AS unstarted, sum(state = 'running') AS started,
        min(memory_mb) AS min_memory_mb, max(memory_mb) AS max_memory_mb,
        min(wall_minutes) AS min_minutes, max(wall_minutes) AS max_minutes
    FROM jobs WHERE state IN ('waiting', 'pending', 'running') GROUP BY profile"""
_FILED_UNDER = "SELECT 1 FROM demand_sites WHERE task = demand.task AND profile = demand.profile AND site ="
_UNFILED = f"SELECT 1 FROM json_each(profiles.value, '$.{{}}') listed WHERE NOT EXISTS ({_FILED_UNDER} listed.value)"
_DEMAND_VIOLATIONS = f"""WITH recounted AS ({_RECOUNTED_DEMAND}) SELECT count(*) FROM (
    SELECT profile FROM recounted WHERE NOT EXISTS (
        SELECT 1 FROM demand
        WHERE (profile, task, unstarted, started)
                = (recounted.profile, recounted.task, recounted.unstarted, recounted.started)
            AND min_memory_mb <= recounted.min_memory_mb AND max_memory_mb >= recounted.max_memory_mb
            AND min_minutes <= recounted.min_minutes AND max_minutes >= recounted.max_minutes)
    UNION SELECT profile FROM demand WHERE profile NOT IN (SELECT profile FROM recounted)
    UNION SELECT profile FROM demand JOIN profiles ON profiles.id = profile
        WHERE CASE WHEN json_valid(value) AND NOT EXISTS ({_FILED_UNDER} '*') THEN
            json_type(value, '$.possible_sites') IS NULL
            OR EXISTS ({_UNFILED.format("possible_sites")}) OR EXISTS ({_UNFILED.format("potential_sites")}) END)"""

Invariant = JobInvariant | CountInvariant | DemandInvariant | GateInvariant

INVARIANTS: tuple[Invariant, ...] = (
    JobInvariant("job(s) wait, and would never be submitted", (transitions.REPAIR_FORGOTTEN,)),
    JobInvariant("job(s) are pending or running with no attempt", (transitions.REPAIR_WITHOUT_ATTEMPT,)),
    JobInvariant(
        "job(s) have an attempt under way, and are not pending or running",
        (transitions.REPAIR_TO_CLAIMED, transitions.REPAIR_TO_PENDING, transitions.REPAIR_TO_RUNNING),
    ),
    CountInvariant(
        "of the counts behind `status` are wrong, by state",
        table="tallies",
        columns="state, task, backend, site, jobs",
        recount="SELECT state, task, backend, site, count(*) AS jobs FROM jobs GROUP BY state, task, backend, site",
    ),
    DemandInvariant("of the counts behind `status` are wrong, by profile"),
    GateInvariant("of the counts of parents that have yet to succeed are wrong"),
)

# By table of shared values, the ids that are in use.
_IN_USE = {
    "profiles": "SELECT profile FROM jobs UNION SELECT profile FROM attempts",
    "placements": "SELECT placement FROM attempts",
    "tasks": "SELECT task FROM jobs",
}


class Upkeep:
    """The store's side of `check` and `purge`."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def damage(self) -> list[str]:
        found = [line for line in self._db.column("PRAGMA integrity_check(10)") if line != "ok"]
        dangling = self._db.rows("SELECT DISTINCT `table`, parent FROM pragma_foreign_key_check")
        return found + [f"rows of {table} point at missing {parent}" for table, parent in dangling]

    def count_violations(self, invariant: Invariant) -> int:
        return invariant.count_violations(self._db)

    def repair(self, invariant: Invariant) -> None:
        invariant.repair(self._db)

    def ended_before(self, moment: float, among: Sequence[int]) -> list[int]:
        return self._db.column(
            """SELECT id FROM jobs NOT INDEXED
               WHERE id IN :ids AND state IN ('succeeded', 'failed', 'killed') AND changed_at <= :moment
                   AND id NOT IN (SELECT job FROM successors)""",
            ids=among,
            moment=moment,
        )

    def purge(self, ids: Sequence[int]) -> None:
        """A job's fingerprint and retry count stay, so that adding it again does not run it again.

        Its events must be forgotten in the same transaction.
        """
        with self._db.transaction():
            self._db.run(
                """UPDATE specs SET job_dict = NULL,
                       (last_retry, last_state) = (SELECT retry_count, state FROM jobs WHERE id = job)
                   WHERE job IN :ids""",
                ids=ids,
            )
            self._db.run("DELETE FROM attempts WHERE job IN :ids", ids=ids)
            self._db.run("DELETE FROM jobs WHERE id IN :ids", ids=ids)

    def drop_unused_values(self) -> None:
        # With the keys on, each deleted row would cost a scan of the tables that could point at it.
        self._db.run("PRAGMA foreign_keys = OFF")
        try:
            for table, in_use in _IN_USE.items():
                with self._db.tables(writing=True) as tables:
                    tables.table(table).delete_where(f"id NOT IN ({in_use})")
        finally:
            self._db.run("PRAGMA foreign_keys = ON")
