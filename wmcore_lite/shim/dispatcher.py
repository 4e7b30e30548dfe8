"""Moves jobs along: ends their runs, lets them leave the queue, and starts the next."""

import heapq

from wmcore_lite.shim import matchtime, transitions
from wmcore_lite.shim.admission import Admission
from wmcore_lite.shim.jobqueue import JobQueue
from wmcore_lite.shim.machines import Machines, Model
from wmcore_lite.shim.negotiator import Match, Negotiator
from wmcore_lite.shim.records import Claim, HoldCode, Job, JobId, Status, label
from wmcore_lite.shim.runner import Runner

# So that advancing by `next_event()` reaches the event, whatever floating point makes of the sum.
_ROUNDING = 1e-5


class Dispatcher:
    """Its indexes follow the queue's changes, so it makes no difference which process made them."""

    def __init__(
        self, queue: JobQueue, admission: Admission, machines: Machines, negotiator: Negotiator, runner: Runner
    ) -> None:
        self._queue = queue
        self._admission = admission
        self._machines = machines
        self._negotiator = negotiator
        self._runner = runner
        self._claims: dict[JobId, Claim] = {}
        self._ends: list[tuple[float, JobId]] = []
        # Runs that may end at any moment, and removed jobs that have yet to leave.
        self._watched: set[JobId] = set()

    def add_machines(self, model: Model, count: int) -> None:
        known = set(self._machines.references)
        self._machines.add(model, count, [claim.share for claim in self._claims.values()])
        if self._machines.references != known:
            self._queue.report_all_as_changed()

    def advance(self, seconds: float) -> None:
        with self._queue.writing():
            end = self._queue.now() + seconds
            self._admission.begin_advance()
            self._step()
            while (event := self._next_end()) is not None and event <= end + _ROUNDING:
                self._queue.set_clock(event)
                self._step()
            if seconds and end > self._queue.now():
                self._queue.set_clock(end)
                self._step()
        # Only a committed claim is launched, and under the write lock, so that none runs twice.
        with self._queue.writing():
            self._follow_queue()
            self._runner.launch(self._claims.values())

    def stop_unwanted(self) -> None:
        with self._queue.reading():
            self._follow_queue()
            for job_id in self._watched:
                if (claim := self._claims.get(job_id)) and claim.stopping:
                    self._runner.stop(claim)

    def next_event(self) -> float | None:
        with self._queue.reading():
            self._follow_queue()
            event = self._next_end()
            return None if event is None else max(event - self._queue.now(), 0.0)

    def unmatched(self) -> set[str]:
        with self._queue.reading():
            self._follow_queue()
            return set(map(label, self._negotiator.unmatched(self._queue.now())))

    def _step(self) -> None:
        now = self._queue.now()
        self._follow_queue()
        due = set(self._watched)
        while (event := self._next_end()) is not None and event <= now:
            due.add(heapq.heappop(self._ends)[1])
        for job_id in sorted(due):
            self._settle(self._job(job_id), now)
        self._admission.top_up()
        self._follow_queue()
        for job_id, match in self._negotiator.cycle(now):
            self._start(self._job(job_id), match, now)
            self._follow_queue()

    def _job(self, job_id: JobId) -> Job:
        return self._queue.clusters[job_id[0]].jobs[job_id[1]]

    def _settle(self, job: Job, now: float) -> None:
        if job.claim:
            if job.claim.stopping:
                self._runner.stop(job.claim)
            outcome = self._runner.check(job.claim, now)
            if outcome is None:
                return
            transitions.end_run(job, now, outcome)
        if job.status in (Status.COMPLETED, Status.REMOVED):
            self._queue.archive(job)
        else:
            self._queue.save(job)

    def _start(self, job: Job, match: Match, now: float) -> None:
        try:
            matchtime.record(job, match, now)
        except matchtime.ExpansionError as error:
            transitions.hold(job, now, str(error), HoldCode.UNSPECIFIED)
        else:
            transitions.start(job, now)
            job.claim = self._runner.plan(job, match, now)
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
        # All shares go back before any is taken, since another process may have handed one on.
        for job_id in changed:
            self._untrack(job_id)
        for job_id in changed:
            if job := self._queue.get(job_id):
                self._track(job)

    def _untrack(self, job_id: JobId) -> None:
        self._negotiator.withdraw(job_id)
        self._watched.discard(job_id)
        if claim := self._claims.pop(job_id, None):
            self._machines.vacate(claim.share)

    def _track(self, job: Job) -> None:
        if claim := job.claim:
            self._claims[job.id] = claim
            self._machines.occupy(claim.share)
            if claim.ends_at is None or claim.stopping:
                self._watched.add(job.id)
            else:
                heapq.heappush(self._ends, (claim.ends_at, job.id))
        elif job.status == Status.IDLE:
            self._negotiator.offer(job, self._queue.now())
        elif job.status == Status.REMOVED:
            self._watched.add(job.id)
