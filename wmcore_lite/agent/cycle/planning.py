"""Chooses which waiting jobs go to a backend, and in what order.

It starts from the sites that have room, and reads only the profiles that list one, and only as their turn comes.
"""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from wmcore_lite.agent.backend import Backend
from wmcore_lite.agent.cycle.placing import Placer
from wmcore_lite.jobs.states import State
from wmcore_lite.parameters.resources import Estimates
from wmcore_lite.parameters.settings import Placement
from wmcore_lite.policy.estimates import EstimateRange
from wmcore_lite.policy.profile import Task
from wmcore_lite.policy.scope import Scope, scope_of_sites
from wmcore_lite.policy.sizing import Sizing
from wmcore_lite.policy.steering import Steering
from wmcore_lite.store.demand import ActiveJobs
from wmcore_lite.store.line import ReadyJob

_FIRST_PAGE = 32
_LARGEST_PAGE = 2048


class Pick(NamedTuple):
    """A waiting job that is chosen to be sent."""

    job: int
    profile: int
    estimates: Estimates
    site: str  # The one whose slot it takes; empty if it takes none.
    placement: Placement
    sizing: Sizing


def plan(
    backend: Backend,
    steering: Steering,
    *,
    callers_only: bool,
    only: Collection[int] | None = None,
    skip: Collection[tuple[int, Estimates]] = (),
) -> Iterator[Pick]:
    """Yield the jobs to send: by priority, then retries before first attempts, then id.

    `only` are the jobs to choose from. `skip` leaves out the jobs that have such a profile and estimates.
    """
    by_priority: dict[int, dict[int, Task]] = defaultdict(dict)
    for task_id, task in backend.store.demand.tasks([State.WAITING]).items():
        if steering.pause_of(task) is None:
            # Not the backend's own priority, whose levels may be coarser.
            by_priority[steering.priority(task)][task_id] = task
    if not by_priority or (only is not None and not only):
        return
    placer = Placer(backend.store, steering)
    for priority in sorted(by_priority, reverse=True):
        for retries in (True, False):
            rank = _Rank(backend, steering, placer, by_priority[priority], priority, retries, callers_only, only, skip)
            yield from rank.picks()


def plan_these(backend: Backend, steering: Steering, profile_id: int, jobs: Iterable[ReadyJob]) -> Iterator[Pick]:
    """Those of these jobs of one profile that have a slot."""
    profile = backend.store.profiles.get([profile_id])[profile_id]
    priority = steering.priority(profile.task)
    placer = Placer(backend.store, steering)
    full: set[Placement] = set()
    for job in jobs:
        placement = steering.placement(profile, job.estimates, backend.name)
        if placement.sites.nowhere or placement in full:
            continue
        site = placer.place(job.id, profile, placement.sites, priority)
        if site is None:
            full.add(placement)
        else:
            yield Pick(job.id, profile_id, job.estimates, site, placement, steering.sizing(profile))


class _Line(NamedTuple):
    """Ready jobs of one profile that may all use the same sites, in order of id."""

    active: ActiveJobs
    placement: Placement
    sizing: Sizing
    jobs: Iterator[ReadyJob]


@dataclass
class _Rank:
    """The ready jobs that only their ids set in order: the retries, or else the first attempts, of one priority."""

    backend: Backend
    steering: Steering
    placer: Placer
    tasks: dict[int, Task]
    priority: int
    retries: bool
    callers_only: bool
    only: Collection[int] | None
    skip: Collection[tuple[int, Estimates]]
    # A heap of the next job of each open line. The number keeps two lines from being compared.
    _heads: list[tuple[ReadyJob, int, _Line]] = field(default_factory=list)
    _numbers: Iterator[int] = field(default_factory=itertools.count)

    def picks(self) -> Iterator[Pick]:
        for first_job, active in self._profiles_in_order():
            yield from self._picks_before(first_job)
            self._open_lines(active)
        yield from self._picks_before(math.inf)

    def _profiles_in_order(self) -> Iterator[tuple[int, ActiveJobs]]:
        """The profiles that a free slot can reach, each with the id of its first job, and in that order."""
        store = self.backend.store
        seen: set[int] = set()
        after = 0
        size = _FIRST_PAGE
        while True:
            # The scope shrinks from page to page, as sites fill.
            heads = store.line.heads(self._scope(), retries=self.retries, after=after, limit=size)
            first_jobs = {profile_id: job for job, profile_id in heads if profile_id not in seen}
            seen.update(first_jobs)
            for active in store.demand.of(first_jobs):
                yield first_jobs[active.profile_id], active
            if len(heads) < size:
                return
            after, _ = heads[-1]
            size *= 4

    def _scope(self) -> Scope:
        if self.callers_only:  # They need no slot, so every scope has them.
            return Scope(self.tasks.keys(), sites=(), whole_tasks=())
        sites: set[str] = set()
        for task in self.tasks.values():
            sites |= self.placer.sites_with_room(task.type, self.priority) - self.steering.closed_sites(task)
        served = {site for site in sites if self.steering.backend_of(site) == self.backend.name}
        return scope_of_sites(self.steering, self.tasks, served)

    def _open_lines(self, active: ActiveJobs) -> None:
        profile = active.profile
        if self.callers_only and not profile.by_caller:
            return
        sizing = self.steering.sizing(profile)
        for estimates in sizing.split(active.estimates):
            placement = self.steering.placement(profile, estimates.lowest, self.backend.name)
            if self.placer.has_room(profile, placement.sites, self.priority):
                self._advance(_Line(active, placement, sizing, self._read(active.profile_id, estimates)))

    def _read(self, profile_id: int, estimates: EstimateRange) -> Iterator[ReadyJob]:
        """The jobs of a line, a page at a time."""
        line = self.backend.store.line
        after = 0
        size = _FIRST_PAGE
        while True:
            page = line.page(self.backend.name, profile_id, estimates, retries=self.retries, after=after, limit=size)
            for job in page:
                if (self.only is None or job.id in self.only) and (profile_id, job.estimates) not in self.skip:
                    yield job
            if len(page) < size:
                return
            after = page[-1].id
            size = min(size * 4, _LARGEST_PAGE)

    def _advance(self, line: _Line) -> None:
        job = next(line.jobs, None)
        if job:
            heapq.heappush(self._heads, (job, next(self._numbers), line))

    def _picks_before(self, job_id: float) -> Iterator[Pick]:
        """Place the jobs of the open lines up to that id. A line ends at its first job that finds no slot."""
        while self._heads:
            job, _, line = self._heads[0]
            if job.id >= job_id:
                return
            heapq.heappop(self._heads)
            site = self.placer.place(job.id, line.active.profile, line.placement.sites, self.priority)
            if site is not None:
                yield Pick(job.id, line.active.profile_id, job.estimates, site, line.placement, line.sizing)
                self._advance(line)
