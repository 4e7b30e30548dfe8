"""One cycle: for each backend, recover, track, steer and submit."""

import itertools
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

from wmcore_lite.agent import intake, planning, removing, sending, tracking
from wmcore_lite.agent.backend import Backend
from wmcore_lite.agent.core import Agent
from wmcore_lite.batches import batches
from wmcore_lite.errors import BusyError, SchedulerError, StoreError, WmliteError
from wmcore_lite.plugin import Accepted, Deferred

log = logging.getLogger(__name__)

LOCK_WAIT_SECONDS = 10


class Submitting(Enum):
    NOTHING = auto()
    CALLERS_JOBS = auto()
    ALL = auto()


@dataclass
class CycleReport:
    submitted: int = 0
    problems: dict[str, WmliteError] = field(default_factory=dict)


def run_cycle(
    agent: Agent, submitting: Submitting = Submitting.ALL, stopping: Callable[[], bool] = lambda: False
) -> CycleReport:
    """A backend's trouble goes into the report. Only trouble with the store is raised."""
    report = CycleReport()
    for backend in agent.backends():
        try:
            with backend.locked(LOCK_WAIT_SECONDS):
                _Turn(agent, backend, report, stopping).take(submitting)
        except BusyError as error:
            report.problems[backend.name] = error
    if submitting is Submitting.ALL:
        agent.store.remember("cycle_ended_at", time.time())
    return report


@dataclass
class _Turn:
    """One backend's share of a cycle, under its lock."""

    agent: Agent
    backend: Backend
    report: CycleReport
    stopping: Callable[[], bool]

    def take(self, submitting: Submitting) -> None:
        name = self.backend.name
        # Recovery needs the scheduler's records too, and the rest can go on without those.
        self._guarded(lambda: tracking.recover(self.backend))
        self._guarded(lambda: self._reconcile(submitting))
        problem = self.report.problems.get(name)
        self.agent.store.backends.save_health(name, str(problem) if problem else None, self.backend.clock.now())

    def _guarded(self, step: Callable[[], None]) -> None:
        try:
            step()
        except StoreError:
            raise
        except WmliteError as error:
            self.report.problems[self.backend.name] = error
        except Exception as error:  # A fault in one plugin must stop neither the loop nor the other backends.
            log.exception("%s: unexpected error", self.backend.name)
            self.report.problems[self.backend.name] = SchedulerError(f"{type(error).__name__}: {error}")

    def _reconcile(self, submitting: Submitting) -> None:
        self._track()
        if removing.remove_ordered(self.backend):
            self._track()
        intake.start_successors(self.agent)
        if submitting is not Submitting.NOTHING:
            self._submit(callers_only=submitting is Submitting.CALLERS_JOBS)

    def _track(self) -> None:
        if problem := tracking.track(self.backend):
            self.report.problems[self.backend.name] = SchedulerError(problem)

    def _submit(self, callers_only: bool) -> None:
        backend = self.backend
        backend.store.jobs.end_cool_offs(backend.clock.now())
        picks = planning.plan(backend, self.agent.steering(), callers_only=callers_only)
        if (first := next(picks, None)) is None:
            return
        limits = [backend.plugin.capacity(), None if callers_only else backend.config.submit.max_jobs_per_cycle]
        budget = min((max(0, limit) for limit in limits if limit is not None), default=None)
        for batch in batches(itertools.islice(itertools.chain([first], picks), budget), sending.BATCH):
            receipts = sending.send(backend, batch)
            self.report.submitted += sum(isinstance(receipt, Accepted) for receipt in receipts)
            if self.stopping() or any(isinstance(receipt, Deferred) for receipt in receipts):
                return
