"""Puts jobs that have parents in an order in which each follows its own, and finds those that are in a cycle."""

import graphlib
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from wmcore_lite.agent.operations.adding.numbering import name_of
from wmcore_lite.agent.operations.adding.parents import as_id, words_of
from wmcore_lite.jobs.job import Job
from wmcore_lite.jobs.values import shown_key
from wmcore_lite.policy.dependencies import task_of_job
from wmcore_lite.store import Store
from wmcore_lite.store.names import Name

_MOST_SHOWN = 10
_IN_OR_AFTER_A_CYCLE = "it comes after a cycle of jobs that wait for each other, or is in one"


class Order(NamedTuple):
    """Places in the list of jobs."""

    sound: list[int]
    in_cycles: dict[int, str]  # With what to tell of each.


def in_order(store: Store, jobs: Sequence[Job], other_names: set[Name], *, replace: bool) -> Order:
    """Those of the jobs that were added before have their ids. With `replace`, their parents may have changed."""
    graph = _Graph(store, jobs, other_names)
    if replace or not store.gates.awaited_tasks().isdisjoint(map(task_of_job, jobs)):
        graph.add_stored_jobs()
    sorter = graphlib.TopologicalSorter(graph.predecessors)
    cycle: list[Hashable] = []
    try:
        sorter.prepare()
    except graphlib.CycleError as error:  # The sorter still gives all that does not depend on a cycle.
        cycle = error.args[1][:0:-1]
    sound = list(_places(sorter))
    in_cycles = dict.fromkeys(sorted(set(range(len(jobs))).difference(sound)), _IN_OR_AFTER_A_CYCLE)
    on_the_cycle = [vertex for vertex in cycle if isinstance(vertex, int)]
    if on_the_cycle:
        in_cycles |= dict.fromkeys(on_the_cycle, f"a cycle, in which each waits for the next: {_shown(cycle, jobs)}")
    return Order(sound, in_cycles)


def _places(sorter: graphlib.TopologicalSorter[Hashable]) -> Iterator[int]:
    while sorter.is_active():
        ready = sorter.get_ready()
        yield from sorted(vertex for vertex in ready if isinstance(vertex, int))
        sorter.done(*ready)


def _shown(cycle: Sequence[Hashable], jobs: Sequence[Job]) -> str:
    steps = []
    for vertex in cycle:
        match vertex:
            case int(place):
                steps.append(shown_key(jobs[place].name or f"job {jobs[place].id or 'with no name'}"))
            case ("task", _, name):
                steps.append(f"task {shown_key(str(name))}")
            case ("stored", number):
                steps.append(f"job {number}")
    first = steps[0]
    if len(steps) > _MOST_SHOWN:
        steps[_MOST_SHOWN:] = [f"{len(steps) - _MOST_SHOWN:,} more"]
    return " -> ".join([*steps, first])


class _Graph:
    """What waits for what. A given job's vertex is its place; names, tasks, ids and lists have one each too."""

    def __init__(self, store: Store, jobs: Sequence[Job], other_names: set[Name]) -> None:
        self._store = store
        self._given_ids = {job.id for job in jobs}
        self.predecessors: dict[Hashable, list[Hashable]] = defaultdict(list)
        self._stored_names = store.names.ids_by_name(words_of(jobs))
        self._names = {*self._stored_names, *other_names, *map(name_of, jobs)}
        self._tasks = {*store.gates.task_names(), *map(task_of_job, jobs)}
        for place, job in enumerate(jobs):
            self._add(place, job)
        for name, ids in self._stored_names.items():
            self.predecessors["name", *name] += [("id", number) for number in ids]

    def _add(self, place: int, job: Job) -> None:
        workflow = job.workflow or ""
        its_list = ("after", workflow, job.after)
        self.predecessors[place].append(its_list)
        if its_list not in self.predecessors:
            self.predecessors[its_list] = [self._vertex_of(workflow, word) for word in job.after]
        if job.task:
            self.predecessors["task", workflow, job.task].append(place)
        if job.name:
            self.predecessors["name", workflow, job.name].append(place)
        if job.id:
            self.predecessors["id", job.id].append(place)

    def _vertex_of(self, workflow: str, word: str) -> Hashable:
        if (workflow, word) in self._names:
            return "name", workflow, word
        if (workflow, word) in self._tasks:
            return "task", workflow, word
        return "id", as_id(word)

    def add_stored_jobs(self) -> None:
        """A cycle may run through jobs that were added earlier."""
        stored = self._store.gates.dependencies()
        for gate, parents in stored.parents.items():
            self.predecessors["gate", gate] += [("id", job) for job in parents.jobs]
            self.predecessors["gate", gate] += [("task", *task) for task in parents.tasks]
        for job, gate in stored.gate_of.items():
            if job not in self._given_ids:
                self.predecessors["stored", job].append(("gate", gate))
                self.predecessors["id", job].append(("stored", job))
                self.predecessors["task", *stored.task_of[job]].append(("stored", job))
