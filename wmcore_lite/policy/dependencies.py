"""Who waits for whom, among the stored jobs."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from wmcore_lite.jobs.job import Job
from wmcore_lite.policy.profile import Task

# A workflow and a task's name in it. Each is empty for a job that has none.
TaskName = tuple[str, str]


def name_of_task(task: Task) -> TaskName:
    return task.workflow or "", task.name or ""


def task_of_job(job: Job) -> TaskName:
    return job.workflow or "", job.task or ""


class Parents(NamedTuple):
    """What a job's `after` stands for."""

    jobs: tuple[int, ...]
    tasks: tuple[TaskName, ...]


@dataclass
class Dependencies:
    """Some jobs that have parents. A gate is a number for one list of parents, which many may share."""

    gate_of: dict[int, int] = field(default_factory=dict)
    task_of: dict[int, TaskName] = field(default_factory=dict)
    parents: dict[int, Parents] = field(default_factory=dict)  # By gate.

    def awaited_tasks(self) -> set[TaskName]:
        return {task for parents in self.parents.values() for task in parents.tasks}

    def awaited_jobs(self) -> set[int]:
        return {job for parents in self.parents.values() for job in parents.jobs}

    def held_up_by(self, culprits: Mapping[int, TaskName | None], blocked: Collection[int]) -> dict[int, int]:
        """For each of the blocked jobs that waits for one of the culprits, at any remove, the nearest culprit."""
        gates_after: dict[int | TaskName | None, list[int]] = defaultdict(list)
        for gate, parents in self.parents.items():
            for job in parents.jobs:
                gates_after[job].append(gate)
            for name in parents.tasks:
                gates_after[name].append(gate)
        behind = defaultdict(list)
        for job in blocked:
            behind[self.gate_of.get(job)].append(job)
        found: dict[int, int] = {}
        queue = deque((job, culprits[job], job) for job in sorted(culprits))
        while queue:
            job, task, culprit = queue.popleft()
            for gate in (*gates_after.pop(job, ()), *gates_after.pop(task, ())):
                for child in behind.pop(gate, ()):
                    found[child] = culprit
                    queue.append((child, self.task_of[child], culprit))
        return found

    def needed_by(self, children: Iterable[int], members: Mapping[int, TaskName]) -> set[int]:
        """The jobs that these come after, and in turn those that one which has not succeeded comes after."""
        jobs_of = defaultdict(list)
        for job, task in members.items():
            jobs_of[task].append(job)
        unvisited = dict(self.parents)
        needed: set[int] = set()
        to_visit = list(children)
        while to_visit:
            parents = unvisited.pop(self.gate_of.get(to_visit.pop(), 0), None)
            if parents:
                reached = [*parents.jobs, *(job for task in parents.tasks for job in jobs_of.pop(task, ()))]
                needed.update(reached)
                to_visit += reached
        return needed
