"""Dependencies. A gate is one list of parents, and the jobs behind it are ready only while it is open.

A parent is a job or a whole task. Many jobs after a task so cost one row, however many jobs the task has.
"""

from collections.abc import Iterable, Sequence

from wmcore_lite.policy.dependencies import Dependencies, Parents, TaskName, name_of_task
from wmcore_lite.policy.profile import Task
from wmcore_lite.store import transitions
from wmcore_lite.store.database import Database
from wmcore_lite.store.shared import SharedValues

# In SQL, for a row of `parent_jobs`.
_HAS_SUCCEEDED = """(SELECT coalesce(state, last_state) FROM specs LEFT JOIN jobs ON jobs.id = specs.job
    WHERE specs.job = parent_jobs.job) IS 'succeeded'"""
UNMET = f"""(SELECT count(*) FROM parent_jobs WHERE gate = gates.id AND NOT {_HAS_SUCCEEDED})
    + (SELECT count(*) FROM parent_tasks JOIN awaited_tasks ON awaited_tasks.id = task
        WHERE gate = gates.id AND NOT is_done)"""
_TO_MOVE = "gates INDEXED BY gates_to_move WHERE is_open != (unmet = 0)"


class Gates:
    """The stored gates."""

    def __init__(self, db: Database, tasks: SharedValues[Task]) -> None:
        self._db = db
        self._tasks = tasks

    def add(self, wanted: Iterable[Parents]) -> dict[Parents, int]:
        """A closed gate for each. Call `move` before the transaction ends."""
        first = 1 + (self._db.value("SELECT max(id) FROM gates") or 0)
        gates = {parents: number for number, parents in enumerate(dict.fromkeys(wanted), first)}
        if not gates:
            return gates
        run_many = self._db.run_many
        run_many("INSERT INTO gates (id, unmet) VALUES (:gate, 0)", ({"gate": gate} for gate in gates.values()))
        run_many(
            "INSERT INTO parent_jobs (job, gate) VALUES (:job, :gate)",
            ({"job": job, "gate": gate} for parents, gate in gates.items() for job in parents.jobs),
        )
        task_rows = [
            {"workflow": workflow, "name": name, "gate": gate}
            for parents, gate in gates.items()
            for workflow, name in parents.tasks
        ]
        run_many("INSERT OR IGNORE INTO awaited_tasks (workflow, name) VALUES (:workflow, :name)", task_rows)
        run_many(
            """INSERT INTO parent_tasks (task, gate)
               SELECT id, :gate FROM awaited_tasks WHERE workflow = :workflow AND name = :name""",
            task_rows,
        )
        self._db.run(f"UPDATE gates SET unmet = {UNMET} WHERE id >= :first", first=first)
        return gates

    def move(self, now: float) -> None:
        """Open the gates whose parents have all succeeded, and close those of which one has to run again."""
        # Asked first, since a quiet cycle should take no write lock.
        if not (self._changed_tasks() or self._db.value(f"SELECT 1 FROM {_TO_MOVE} LIMIT 1")):
            return
        with self._db.transaction():
            self._db.run("UPDATE awaited_tasks SET is_done = NOT is_done WHERE id IN :ids", ids=self._changed_tasks())
            moving = self._db.rows(f"SELECT id, unmet FROM {_TO_MOVE}")
            self._db.run("UPDATE gates SET is_open = NOT is_open WHERE id IN :ids", ids=[gate for gate, _ in moving])
            transitions.OPEN_GATE.apply(self._db, gates=[gate for gate, unmet in moving if not unmet], now=now)
            transitions.CLOSE_GATE.apply(self._db, gates=[gate for gate, unmet in moving if unmet])

    def _changed_tasks(self) -> list[int]:
        """The awaited tasks whose last job has just succeeded, and those that were done and have work again."""
        awaited = self._db.rows("SELECT id, workflow, name, is_done FROM awaited_tasks")
        if not awaited:
            return []
        tasks = self._tasks.get(self._db.column("SELECT DISTINCT task FROM tallies WHERE state != 'succeeded'"))
        unfinished = set(map(name_of_task, tasks.values()))
        return [number for number, workflow, name, is_done in awaited if ((workflow, name) in unfinished) == is_done]

    def awaited_tasks(self) -> set[TaskName]:
        return set(self._db.rows("SELECT workflow, name FROM awaited_tasks"))

    def task_names(self) -> set[TaskName]:
        """Those of the stored jobs."""
        tasks = self._tasks.get(self._db.column("SELECT DISTINCT task FROM tallies"))
        return set(map(name_of_task, tasks.values()))

    def dependencies(self) -> Dependencies:
        """Of the jobs that have not succeeded. It takes time in step with their number."""
        found = Dependencies()
        rows = self._db.rows(
            "SELECT id, gate, task FROM jobs INDEXED BY jobs_by_gate WHERE gate IS NOT NULL AND state != 'succeeded'"
        )
        tasks = {number: name_of_task(task) for number, task in self._tasks.get(task for *_, task in rows).items()}
        for job, gate, task in rows:
            found.gate_of[job] = gate
            found.task_of[job] = tasks[task]
        found.parents = self.parents(set(found.gate_of.values()))
        return found

    def parents(self, gates: Iterable[int]) -> dict[int, Parents]:
        jobs: dict[int, list[int]] = {gate: [] for gate in gates}
        tasks: dict[int, list[TaskName]] = {gate: [] for gate in jobs}
        for gate, job in self._db.rows("SELECT gate, job FROM parent_jobs WHERE gate IN :ids ORDER BY job", ids=jobs):
            jobs[gate].append(job)
        sql = "SELECT gate, workflow, name FROM parent_tasks JOIN awaited_tasks ON id = task WHERE gate IN :ids"
        for gate, workflow, name in self._db.rows(sql, ids=jobs):
            tasks[gate].append((workflow, name))
        return {gate: Parents(tuple(jobs[gate]), tuple(tasks[gate])) for gate in jobs}

    def gates_of(self, job_ids: Iterable[int]) -> dict[int, int]:
        return dict(self._db.rows("SELECT id, gate FROM jobs WHERE id IN :ids AND gate IS NOT NULL", ids=job_ids))

    def jobs_of(self, names: Iterable[TaskName], states: Sequence[str]) -> dict[int, TaskName]:
        """The jobs of these tasks that are in these states, each with its task."""
        wanted = set(names)
        tasks = {number: name_of_task(task) for number, task in self._tasks.all().items()}
        rows = self._db.rows(
            "SELECT id, task FROM jobs WHERE task IN :tasks AND state IN :states ORDER BY id",
            tasks=[number for number, name in tasks.items() if name in wanted],
            states=states,
        )
        return {job: tasks[task] for job, task in rows}

    def states_of(self, job_ids: Iterable[int]) -> dict[int, str | None]:
        """Of purged jobs too. It is None for one that a release with no dependencies has purged."""
        sql = "SELECT job, coalesce(state, last_state) FROM specs LEFT JOIN jobs ON id = job WHERE job IN :ids"
        return dict(self._db.rows(sql, ids=job_ids))

    def blocked(self) -> list[int]:
        """The jobs that wait behind a closed gate."""
        return self._db.column(
            """SELECT jobs.id FROM gates CROSS JOIN jobs ON gate = gates.id
               WHERE NOT is_open AND state = 'waiting' AND backend = ''"""
        )

    def drop_unused(self) -> None:
        with self._db.transaction():
            self._db.run("DELETE FROM gates WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE gate = gates.id)")
            self._db.run("DELETE FROM awaited_tasks WHERE id NOT IN (SELECT task FROM parent_tasks)")
