"""The schedd's main loop: it ends runs, lets jobs leave the queue, and starts the next."""

import heapq
from collections.abc import Callable

from wmcore_lite.shim.common import identity
from wmcore_lite.shim.common.ads import Attributes
from wmcore_lite.shim.common.hold_codes import HoldCode
from wmcore_lite.shim.common.records import Claim, DynamicSlot, Job, JobId, Match, Status, format_job_id
from wmcore_lite.shim.negotiator import preemption
from wmcore_lite.shim.negotiator.matchmaker import Negotiator
from wmcore_lite.shim.schedd import actions, match_attributes, periodic, transitions
from wmcore_lite.shim.schedd.admission import Admission
from wmcore_lite.shim.schedd.job_queue import JobQueue
from wmcore_lite.shim.startd.machines import Machines, MachineType
from wmcore_lite.shim.startd.startds import Startd, Startds
from wmcore_lite.shim.starter.interface import Starter

# So that advancing by `next_event()` reaches the event, whatever floating point makes of the sum.
_ROUNDING = 1e-5
# What a job of the scheduler or the local universe gets in place of a machine.
_BESIDE_THE_SCHEDD = Match(DynamicSlot(identity.SCHEDD_NAME, 0, cpus=0, memory=0, disk=0, gpus=[]), {})


class Dispatcher:
    """The part of the schedd that deals with the negotiator, the startds and the starter.

    Its indexes follow the queue's changes, so it makes no difference which process made them.
    """

    def __init__(
        self, queue: JobQueue, admission: Admission, machines: Machines, negotiator: Negotiator, starter: Starter
    ) -> None:
        self._queue = queue
        self._admission = admission
        self._machines = machines
        self._negotiator = negotiator
        self._starter = starter
        self._claims: dict[JobId, Claim] = {}
        # A heap of the times at which runs end. An entry is stale once its claim has changed.
        self._ends: list[tuple[float, JobId]] = []
        # Runs that may end at any moment, and ended jobs that have yet to leave.
        self._watched: set[JobId] = set()
        self._idle_without_match: set[JobId] = set()
        self._policy = periodic.PeriodicPolicy(queue)
        self._next_eviction: float | None = None
        self.startds = Startds(machines)
        self.preempts = False

    def allow_preemption(self, allowed: bool) -> None:
        """Victims are chosen for a whole autocluster, so its jobs must then be of one size."""
        with self._queue.lock:
            if allowed != self.preempts:
                self.preempts = allowed
                self._negotiator.mixes_sizes = not allowed
                self._queue.report_all_as_changed()

    def add_machines(self, machine_type: MachineType, count: int) -> None:
        with self._queue.lock:
            known = self._machines.policy
            occupied = [claim.slot for claim in self._claims.values()]
            added = self._machines.add(machine_type, count, occupied)
            now = self._queue.now()
            for machine in added:
                self.startds.add(machine, now)
            if self._machines.policy != known or self._claims:
                self._queue.report_all_as_changed()

    def change_machines(self, name: str, change: Callable[[Startd], None]) -> list[Startd]:
        """Their jobs are told at once, and leave at the next advance."""
        with self._queue.writing():
            self._follow_queue()
            startds = self.startds.named(name)
            now = self._queue.now()
            for startd in startds:
                change(startd)
                self.startds.update(startd, now)
            self._evict_due(now)
        self.request_stops()
        return startds

    def slot_ads(self) -> list[Attributes]:
        with self._queue.reading():
            self._follow_queue()
            return list(self.startds.slot_ads(self._queue.now()))

    def why_idle(self, job_id: JobId) -> str | None:
        with self._queue.reading():
            self._follow_queue()
            job = self._queue.get(job_id)
            if job is None:
                return None
            return self._negotiator.why_idle(job, self._queue.now())

    def advance(self, seconds: float) -> None:
        with self._queue.writing():
            end = self._queue.now() + seconds
            self._admission.begin_advance()
            self._step()
            self._step_through_events(end)
            if seconds and end > self._queue.now():
                self._queue.set_clock(end)
                self._step()
        # Only a committed claim is launched, and under the write lock, so that none runs twice.
        with self._queue.writing():
            self._follow_queue()
            self._starter.launch(self._claims.values())

    def _step_through_events(self, end: float) -> None:
        while True:
            event = self._next_event()
            if event is None or event > end + _ROUNDING:
                return
            self._queue.set_clock(max(event, self._queue.now()))
            self._step()

    def request_stops(self) -> None:
        """Tell the starter of every run that has to stop, without waiting for the next advance."""
        with self._queue.reading():
            self._follow_queue()
            for job_id in self._watched:
                claim = self._claims.get(job_id)
                if claim and claim.stopping:
                    self._starter.stop(self._job(job_id), claim)

    def next_event(self) -> float | None:
        with self._queue.reading():
            self._follow_queue()
            event = self._next_event()
            if event is None:
                return None
            return max(event - self._queue.now(), 0.0)

    def unmatched(self) -> set[str]:
        with self._queue.reading():
            self._follow_queue()
            return set(map(format_job_id, self._negotiator.unmatched(self._queue.now())))

    def _step(self) -> None:
        now = self._queue.now()
        self._follow_queue()
        self._end_runs(now)
        self._policy.apply(now)
        self._admission.top_up()
        self._follow_queue()
        self._end_runs(now)
        self._match(now)
        while self._evict_due(now):
            self._end_runs(now)
            self._match(now)

    def _end_runs(self, now: float) -> None:
        due = set(self._watched)
        while True:
            ends_at = self._next_end()
            if ends_at is None or ends_at > now:
                break
            _, job_id = heapq.heappop(self._ends)
            due.add(job_id)
        for job_id in sorted(due):
            self._reap(self._job(job_id), now)
        self._follow_queue()

    def _match(self, now: float) -> None:
        for job_id in sorted(self._idle_without_match):
            self._start(self._job(job_id), _BESIDE_THE_SCHEDD, now)
        self._follow_queue()
        for job_id, match in self._negotiator.cycle(now):
            self._start(self._job(job_id), match, now)
            self._follow_queue()

    def _evict_due(self, now: float) -> bool:
        """Evict the jobs whose retirement is over, and tell whether there were any."""
        deadlines = self.startds.eviction_deadlines(now)
        if self.preempts:
            deadlines |= preemption.eviction_deadlines(self._negotiator.autoclusters(), self.startds, now)
        self.startds.set_retiring(deadlines, now)
        self._next_eviction = min((deadline for deadline in deadlines.values() if deadline > now), default=None)
        due = sorted(job_id for job_id, deadline in deadlines.items() if deadline <= now)
        for job in map(self._job, due):
            transitions.evict(job, now)
            self._queue.save(job)
        self._follow_queue()
        return bool(due)

    def _next_event(self) -> float | None:
        events = (self._next_end(), self._next_eviction, self._policy.next_event())
        return min((event for event in events if event is not None), default=None)

    def _job(self, job_id: JobId) -> Job:
        cluster, proc = job_id
        return self._queue.clusters[cluster].jobs[proc]

    def _reap(self, job: Job, now: float) -> None:
        """End the job's run if it is over, and move the job to the history if it is finished."""
        if job.claim:
            if job.claim.stopping:
                self._starter.stop(job, job.claim)
            outcome = self._starter.check(job.claim, now)
            if outcome is None:
                return
            if job.status == Status.RUNNING and not outcome.exited and outcome.hold_reason is None:
                transitions.evict(job, now)  # Its machine dropped it.
            transitions.end_run(job, now, outcome)
            self._queue.save(job)
        if job.status in (Status.COMPLETED, Status.REMOVED) and periodic.may_leave(job, now):
            self._queue.archive(job)
            if job.status == Status.REMOVED:
                actions.remove_dependants(self._queue, job)

    def _start(self, job: Job, match: Match, now: float) -> None:
        try:
            if job.needs_match:
                match_attributes.record(job, match, now)
        except match_attributes.ExpansionError as error:
            transitions.hold(job, now, str(error), HoldCode.UNSPECIFIED)
        else:
            transitions.start(job, now, match.machine_ad)
            job.claim = self._starter.plan(job, match, now)
        self._queue.save(job)

    def _next_end(self) -> float | None:
        while self._ends:
            ends_at, job_id = self._ends[0]
            claim = self._claims.get(job_id)
            if claim and claim.ends_at == ends_at and not claim.stopping:
                return ends_at
            heapq.heappop(self._ends)
        return None

    def _follow_queue(self) -> None:
        changed = sorted(self._queue.take_changes())
        if not changed:
            return
        # All slots go back before any is taken, since another process may have handed one on.
        for job_id in changed:
            self._untrack(job_id)
        now = self._queue.now()
        for job_id in changed:
            job = self._queue.get(job_id)
            if job:
                self._track(job, now)
            self.startds.follow(job_id, job, now)

    def _untrack(self, job_id: JobId) -> None:
        self._negotiator.withdraw(job_id)
        self._policy.untrack(job_id)
        self._watched.discard(job_id)
        self._idle_without_match.discard(job_id)
        claim = self._claims.pop(job_id, None)
        if claim:
            self._machines.vacate(claim.slot)

    def _track(self, job: Job, now: float) -> None:
        self._policy.track(job)
        claim = job.claim
        if claim:
            self._claims[job.id] = claim
            self._machines.occupy(claim.slot)
            if claim.ends_at is None or claim.stopping:
                self._watched.add(job.id)
            else:
                heapq.heappush(self._ends, (claim.ends_at, job.id))
        elif job.status == Status.IDLE and job.needs_match:
            self._negotiator.offer(job, now)
        elif job.status == Status.IDLE:
            self._idle_without_match.add(job.id)
        elif job.status in (Status.REMOVED, Status.COMPLETED):
            self._watched.add(job.id)
