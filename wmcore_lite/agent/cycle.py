"""One cycle: for each backend, recover, track, steer and submit."""

import itertools
import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto

from wmcore_lite.agent import abilities, editing, intake, planning, removing, sending, site_health, stranded, tracking
from wmcore_lite.agent.backend import Backend
from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.survey import next_look, survey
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
    """`unedited` counts the live attempts that an edit missed, since the scheduler does not list them yet."""

    submitted: int = 0
    unedited: int = 0
    problems: dict[str, WmliteError] = field(default_factory=dict)
    unfinished: set[str] = field(default_factory=set)

    def add(self, other: "CycleReport") -> None:
        self.submitted += other.submitted
        self.unedited += other.unedited
        self.problems |= other.problems


def run_cycle(
    agent: Agent,
    submitting: Submitting = Submitting.ALL,
    stopping: Callable[[], bool] = lambda: False,
    patience: float | None = None,
) -> CycleReport:
    """A backend's trouble goes into the report. Only trouble with the store is raised.

    Several backends take their turns at once. One that needs longer than `patience` goes on, and skips the next cycles.
    """
    started = time.monotonic()
    agent.note_site_changes()
    site_health.rest_failing_sites(agent)
    turns: Iterable[tuple[str, CycleReport | WmliteError]]
    if len(agent.config.backends) == 1 or agent.clock.virtual:
        turns = [(name, take_turn(agent, name, submitting, stopping)) for name in agent.config.backends]
    else:
        turns = list(agent.crew().turns(submitting, patience, stopping))
    report = CycleReport()
    for name, turn in turns:
        if isinstance(turn, StoreError):
            raise turn
        report.problems.pop(name, None)
        report.add(CycleReport(problems={name: turn}) if isinstance(turn, WmliteError) else turn)
    report.unfinished = agent.config.backends.keys() - dict(turns)
    stranded.fail_stranded(agent)
    if submitting is Submitting.ALL:
        agent.store.remember(cycle_ended_at=time.time(), cycle_seconds=round(time.monotonic() - started, 3))
    return report


def take_turn(agent: Agent, name: str, submitting: Submitting, stopping: Callable[[], bool]) -> CycleReport:
    report, backend = CycleReport(), agent.backend(name)
    try:
        with backend.locked(LOCK_WAIT_SECONDS):
            _Turn(agent, backend, report, submitting, stopping).take()
    except BusyError as error:
        report.problems[name] = error
    return report


@dataclass
class _Turn:
    """One backend's share of a cycle, under its lock."""

    agent: Agent
    backend: Backend
    report: CycleReport
    submitting: Submitting
    stopping: Callable[[], bool]
    steered_at_version: int = -1
    applied_version: int | None = None
    missed: set[str] = field(default_factory=set)

    def take(self) -> None:
        # Recovery needs the scheduler's records too, and the rest can go on without those.
        self._guarded(lambda: tracking.recover(self.backend))
        if self._reconcile() and self.submitting is not Submitting.NOTHING:
            self._guarded(lambda: self._submit(callers_only=self.submitting is Submitting.CALLERS_JOBS))
            self._catch_up()
        self.report.unedited += len(self.agent.store.attempts.by_token(self.missed))
        problem = self.report.problems.get(self.backend.name)
        now = self.backend.clock.now()
        self.agent.store.backends.save_health(
            self.backend.name, str(problem) if problem else None, self.applied_version, now
        )

    def _guarded(self, step: Callable[[], None]) -> bool:
        try:
            step()
        except StoreError:
            raise
        except WmliteError as error:
            self.report.problems[self.backend.name] = error
        except Exception as error:  # A fault in one plugin must stop neither the loop nor the other backends.
            log.exception("%s: unexpected error", self.backend.name)
            self.report.problems[self.backend.name] = SchedulerError(f"{type(error).__name__}: {error}")
        else:
            return True
        return False

    def _reconcile(self) -> bool:
        """Whether the scheduler answered."""
        if not (self._guarded(self._track) and self._guarded(lambda: abilities.note_reach(self.agent, self.backend))):
            return False
        self.steered_at_version = self.agent.store.controls.version()
        steered, removed = self._guarded(self._steer), self._guarded(self._remove)
        if steered and removed and not self.agent.store.attempts.by_token(self.missed):
            self.applied_version = self.steered_at_version
        intake.start_successors(self.agent)
        return True

    def _overtaken(self) -> bool:
        return self.agent.store.controls.version() != self.steered_at_version

    def _catch_up(self) -> bool:
        """Apply what an operator asked for during a submit, since their own command cannot get the lock."""
        return not self._overtaken() or self._reconcile()

    def _track(self) -> None:
        # An operator's command leaves the slow periodic comparison to the poller.
        if problem := tracking.track(self.backend, may_compare_all=self.submitting is not Submitting.NOTHING):
            self.report.problems[self.backend.name] = SchedulerError(problem)

    def _steer(self) -> None:
        steering, now = self.agent.steering(), self.backend.clock.now()
        calm_under, calm_until = self.agent.calm.get(self.backend.name, (None, 0))
        if steering is calm_under and now < calm_until:
            return
        standings = survey(self.backend, steering)
        removing.order_removals(self.backend, steering, standings)
        self.agent.calm[self.backend.name] = steering, next_look(self.backend, steering, standings, now)
        self.missed = editing.edit(self.backend, standings)

    def _remove(self) -> None:
        if removing.remove_ordered(self.backend) or self.missed:
            self._track()

    def _submit(self, callers_only: bool) -> None:
        self.backend.store.jobs.end_cool_offs(self.backend.clock.now())
        quota = None if callers_only else self.backend.config.submit.max_jobs_per_cycle
        before = self.report.submitted
        while self._submit_as_planned(callers_only, quota and quota - (self.report.submitted - before)):
            if not self._catch_up():
                return

    def _submit_as_planned(self, callers_only: bool, quota: int | None) -> bool:
        """Whether it broke off because the controls changed under the plan."""
        backend = self.backend
        picks = planning.plan(backend, self.agent.steering(), callers_only=callers_only)
        if quota == 0 or (first := next(picks, None)) is None:
            backend.store.backends.save_full(backend.name, None)
            return False
        room, picks = sending.headroom(backend), itertools.chain([first], picks)
        budget = min((limit for limit in (room, quota) if limit is not None), default=None)
        deferred = None
        for batch in batches(itertools.islice(picks, budget), backend.plugin.batch_size):
            if self._overtaken():
                return True
            receipts = sending.send(backend, batch)
            self.report.submitted += sum(isinstance(receipt, Accepted) for receipt in receipts)
            deferred = next((receipt.reason for receipt in receipts if isinstance(receipt, Deferred)), None)
            if deferred or self.stopping():
                break
        at_limit = room is not None and budget == room and next(picks, None) is not None
        backend.store.backends.save_full(backend.name, deferred or ("its job limit is reached" if at_limit else None))
        return False
