"""Plays the active jobs to their end, from one start or end of a job to the next."""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from wmcore_lite.policy.active_limits import ActiveLimits
from wmcore_lite.policy.dependencies import TaskName
from wmcore_lite.policy.retries import cool_off_after
from wmcore_lite.policy.rules import ManualEdit
from wmcore_lite.policy.steering import Steering
from wmcore_lite.reports.forecast.lines import Line, Lines, Ranks
from wmcore_lite.reports.forecast.model import Capacity, Job, Work
from wmcore_lite.reports.forecast.sites import SimulatedSite


class Simulation:
    """One forecast. After `run`, its times are by workflow, and on the agent's clock."""

    def __init__(self, work: Work, capacities: Mapping[str, Capacity], steering: Steering, now: float) -> None:
        self.first_start: dict[str, float] = {}
        self.finished_at: dict[str, float] = {}
        self._work = work
        self._now = now
        self._retry_options = steering.config.retry
        self._serial = itertools.count()
        self._events: list[tuple[float, int, Callable[..., None], tuple[Any, ...]]] = []
        self._ranks = Ranks(work.kinds)
        self._waiting = {self._ranks.in_scheduler(job): job for job in work.queued}
        self._waiting |= {self._ranks.of_ready(job): job for job in work.ready}
        self._lines = Lines(work.kinds, self._waiting, capacities)
        exempt = steering.config.drain.exempt_task_types
        # How many jobs the slots let wait in the schedulers.
        window = sum(site.limits.pending_slots or site.limits.running_slots or 0 for site in steering.sites.values())
        self._sites = {
            name: SimulatedSite(name, capacity, self._lines.at_site[name], exempt, window)
            for name, capacity in capacities.items()
        }
        self._to_fill = set(self._sites)
        self._idle: set[str] = set()  # They have room, and no job for it.
        self._limits = ActiveLimits(steering.controls.edits.values(), ())
        self._has_limits = bool(self._limits)
        self._over_limit: dict[ManualEdit, list[tuple[int, Job]]] = defaultdict(list)

    def run(self) -> None:
        for job, name, cores, to_go in self._work.running:
            self._resume(job, self._sites.get(name) if cores else None, cores, to_go)
        for job, moment in self._work.cooling:
            self._at(moment, self._make_ready, job)
        events = self._events
        while True:
            self._fill_sites()
            if not events:
                return
            self._now = events[0][0]
            while events and events[0][0] == self._now:
                _, _, happen, arguments = heapq.heappop(events)
                happen(*arguments)

    def _at(self, moment: float, happen: Callable[..., None], *arguments: object) -> None:
        heapq.heappush(self._events, (moment, next(self._serial), happen, arguments))

    def _make_ready(self, job: Job) -> None:
        self._enqueue(self._ranks.of_ready(job), job)

    def _enqueue(self, rank: int, job: Job) -> None:
        self._waiting[rank] = job
        for line in self._lines.of_kind[job.kind]:
            line.add(rank)
        woken = self._idle & job.kind.sites
        self._idle -= woken
        self._to_fill |= woken

    # Starts.

    def _fill_sites(self) -> None:
        """One job to each site in turn, since no site is asked before another."""
        sites = [self._sites[name] for name in sorted(self._to_fill)]
        self._to_fill.clear()
        while sites:
            sites = [site for site in sites if site.has_room and self._offer_slot(site)]

    def _offer_slot(self, site: SimulatedSite) -> bool:
        """Returns whether there was a job to offer it to."""
        line, rank = site.best_line()
        if line is None:
            self._idle.add(site.name)
            return False
        job = self._waiting[rank]
        reopens = site.capacity.downtimes and site.closed_until(job, self._now)
        if reopens:
            self._keep_away(site, line, rank, reopens)
            return True
        del self._waiting[rank]
        limit = self._has_limits and self._limits.reached(job.kind.task)
        if limit:
            heapq.heappush(self._over_limit[limit], (rank, job))
        else:
            self._start(job, site, line.cores)
        return True

    def _keep_away(self, site: SimulatedSite, line: Line, rank: int, until: float) -> None:
        line.drop_first()
        if until not in site.kept_away and until != math.inf:
            self._at(until, self._reopen, site, until)
        site.kept_away.setdefault(until, []).append((line, rank))

    def _reopen(self, site: SimulatedSite, until: float) -> None:
        for line, rank in site.kept_away.pop(until):
            if rank in self._waiting:
                line.add(rank)
        self._to_fill.add(site.name)

    def _start(self, job: Job, site: SimulatedSite, cores: int) -> None:
        self.first_start.setdefault(job.kind.workflow, self._now)
        fails = site.next_run_fails(job)
        seconds = job.seconds * site.capacity.record.failure_length if fails else job.seconds
        self._hold_slot(job, site, cores, seconds, fails)

    def _resume(self, job: Job, site: SimulatedSite | None, cores: int, to_go: float) -> None:
        """For a job that is running already. It has outlived the failures that come early."""
        if site is None:
            self._at(self._now + to_go, self._finish, job)
            return
        fails_late = 1 - to_go / max(job.seconds, to_go, 1) < site.capacity.record.failure_length
        self._hold_slot(job, site, cores, to_go, fails_late and site.next_run_fails(job))

    def _hold_slot(self, job: Job, site: SimulatedSite, cores: int, seconds: float, fails: bool) -> None:
        site.occupy(job, cores)
        if self._has_limits:
            self._limits.count(job.kind.task)
        self._at(self._now + seconds + site.capacity.record.gap, self._end, job, site, cores, fails)

    # Ends.

    def _end(self, job: Job, site: SimulatedSite, cores: int, failed: bool) -> None:
        site.occupy(job, cores, -1)
        self._to_fill.add(site.name)
        if self._has_limits:
            self._free_place_under_limits(job)
        if failed and job.retries_spent < job.kind.max_retries and job.kind.sites:
            self._at(self._now + cool_off_after(self._retry_options, job.retries_spent), self._make_ready, job)
            job.retries_spent += 1
        else:  # Which job will fail for good cannot be known, so none holds up its children here.
            self._finish(job)

    def _free_place_under_limits(self, job: Job) -> None:
        self._limits.count(job.kind.task, -1)
        for limit in self._limits.bearing_on(job.kind.task):
            if self._over_limit[limit]:
                self._enqueue(*heapq.heappop(self._over_limit[limit]))

    def _finish(self, job: Job) -> None:
        work, kind = self._work, job.kind
        work.jobs_of_workflow[kind.workflow] -= 1
        if not work.jobs_of_workflow[kind.workflow]:
            self.finished_at[kind.workflow] = self._now
        if not work.gates_after:
            return
        self._open_gates_after(job.id)
        if kind.task_name in work.jobs_of_task:
            work.jobs_of_task[kind.task_name] -= 1
            if not work.jobs_of_task[kind.task_name]:
                self._open_gates_after(kind.task_name)

    def _open_gates_after(self, parent: int | TaskName) -> None:
        for gate in self._work.gates_after.pop(parent, ()):
            gate.unmet -= 1
            if not gate.unmet:
                for job in gate.jobs:
                    self._make_ready(job)

    def left_waiting(self) -> dict[str, str]:
        """By workflow, why one of its jobs never got a slot."""
        reasons: dict[str, str] = {}
        for jobs in self._over_limit.values():
            for _, job in sorted(jobs, key=lambda pair: pair[0]):
                reasons.setdefault(job.kind.workflow, f"Job {job.id}: `edit --max-active` lets no job of its task run")
        for job in self._waiting.values():
            reasons.setdefault(job.kind.workflow, f"Job {job.id}: A downtime with no end keeps it from its sites")
        return reasons
