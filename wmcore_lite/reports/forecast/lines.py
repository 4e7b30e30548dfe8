"""The order in which waiting jobs get a simulated site's slots.

A job's rank is a number, and the lowest goes first. It stands in the lines of all its sites. Once it has started, the
other lines pass over it when they come to it.
"""

import heapq
import itertools
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from wmcore_lite.reports.forecast.model import Capacity, Job, Kind

NOBODY = sys.maxsize

# A rank is made of the place of the job's priority, a tier, and a serial number.
_SERIAL_NUMBERS = 2**30
_TIERS = 2**10
_RETRIES, _FIRST_TRIES = _TIERS - 2, _TIERS - 1


class Ranks:
    """Gives jobs their ranks. Among those of one priority, the ones that a scheduler has come first."""

    def __init__(self, kinds: Iterable[Kind]) -> None:
        priorities = sorted({kind.priority for kind in kinds}, reverse=True)
        self._first_tier = {priority: _TIERS * place for place, priority in enumerate(priorities)}
        self._sent = itertools.count()

    def in_scheduler(self, job: Job) -> int:
        """HTCondor's order: by the length of the site list, and then as they were sent."""
        tier = self._first_tier[job.kind.priority] + min(job.kind.listed_sites, _RETRIES - 1)
        return tier * _SERIAL_NUMBERS + next(self._sent)

    def of_ready(self, job: Job) -> int:
        """The agent's order: retries first, and then by id."""
        if not job.kind.waits_in_agent:
            return self.in_scheduler(job)
        tier = self._first_tier[job.kind.priority] + (_RETRIES if job.retries_spent else _FIRST_TRIES)
        return tier * _SERIAL_NUMBERS + job.place


def is_in_agent(rank: int) -> bool:
    return rank // _SERIAL_NUMBERS % _TIERS >= _RETRIES


class Line:
    """The ranks of the jobs that need the same of a site."""

    def __init__(self, in_order: Sequence[int], waiting: Mapping[int, Job], cores: int, task_type: str | None) -> None:
        self.cores = cores
        self.task_type = task_type
        self._waiting = waiting
        self._rest = filter(waiting.__contains__, in_order)
        self._head = next(self._rest, NOBODY)
        self._latecomers: list[int] = []

    def first(self) -> int:
        if self._head not in self._waiting:
            self._head = next(self._rest, NOBODY)
        latecomers = self._latecomers
        while latecomers:
            if latecomers[0] in self._waiting:
                return min(latecomers[0], self._head)
            heapq.heappop(latecomers)
        return self._head

    def add(self, rank: int) -> None:
        heapq.heappush(self._latecomers, rank)

    def drop_first(self) -> None:
        """It still waits, in the other lines."""
        if self.first() == self._head:
            self._head = next(self._rest, NOBODY)
        else:
            heapq.heappop(self._latecomers)


class _Needs(NamedTuple):
    """What sets a site's lines apart."""

    cores: int
    task_type: str | None
    anywhere: bool  # Such jobs are kept apart so that sites can share their line.


class Lines:
    """The lines of all sites. Sites that the very same jobs may use share one."""

    def __init__(self, kinds: Iterable[Kind], waiting: Mapping[int, Job], capacities: Mapping[str, Capacity]) -> None:
        ranks: dict[Kind, list[int]] = {kind: [] for kind in kinds}
        for rank, job in waiting.items():
            ranks[job.kind].append(rank)
        self.at_site: dict[str, list[Line]] = defaultdict(list)
        self.of_kind: dict[Kind, list[Line]] = defaultdict(list)
        made: dict[object, Line] = {}
        for (site, needs), members in _members(ranks, capacities).items():
            # A site with downtimes drops jobs from its lines, so it shares none.
            key = (needs, tuple(members), site if capacities[site].downtimes else None)
            line = made.get(key)
            if line is None:
                in_order = sorted(itertools.chain.from_iterable(ranks[kind] for kind in members))
                line = made[key] = Line(in_order, waiting, needs.cores, needs.task_type)
                for kind in members:
                    self.of_kind[kind].append(line)
            self.at_site[site].append(line)


def _members(kinds: Iterable[Kind], capacities: Mapping[str, Capacity]) -> dict[tuple[str, _Needs], list[Kind]]:
    members = defaultdict(list)
    for kind in kinds:
        for site in sorted(kind.sites):
            capacity = capacities[site]
            task_type = kind.task.type if kind.task.type in capacity.jobs_of_type else None
            members[site, _Needs(capacity.cores_taken_by(kind), task_type, kind.anywhere)].append(kind)
    return members
