"""One backend's turn in a cycle, under that backend's lock."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

from wmcore_lite.agent import intake
from wmcore_lite.agent.backend import Backend
from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.cycle import capabilities, comparing, copies, editing, removing, tracking
from wmcore_lite.agent.cycle.submitting import SubmitRound
from wmcore_lite.errors import BusyError, SchedulerError, StoreError, WmliteError

log = logging.getLogger(__name__)

LOCK_WAIT_SECONDS = 10


class Submitting(Enum):
    """Which waiting jobs a cycle may submit."""

    NOTHING = auto()
    CALLERS_JOBS = auto()  # Those whose limits and retries are the business of the program that gave them.
    ALL = auto()


@dataclass(frozen=True)
class NamedJobs:
    """The only jobs that a cycle may submit: those that WMAgent has just said it wants."""

    ids: frozenset[int]


ToSubmit = Submitting | NamedJobs


@dataclass
class CycleReport:
    """What a turn, or a whole cycle, did and met."""

    submitted: int = 0
    unedited: int = 0  # Live attempts that an edit missed, since the scheduler does not list them yet.
    problems: dict[str, WmliteError] = field(default_factory=dict)
    unfinished: set[str] = field(default_factory=set)  # The backends whose turns go on.
    tracked: set[str] = field(default_factory=set)  # The backends that told of all their jobs.

    def add(self, other: "CycleReport") -> None:
        self.submitted += other.submitted
        self.unedited += other.unedited
        self.problems |= other.problems
        self.tracked |= other.tracked


def take_turn(agent: Agent, name: str, submitting: ToSubmit, stopping: Callable[[], bool]) -> CycleReport:
    """Take one backend's turn. Its trouble goes into the report, and only trouble with the store is raised."""
    backend = agent.backend(name)
    turn = _Turn(agent, backend, submitting, stopping)
    try:
        with backend.locked(LOCK_WAIT_SECONDS):
            turn.take()
    except BusyError as error:
        turn.report.problems[name] = error
    return turn.report


@dataclass
class _Turn:
    """The steps of a turn: recover, track, steer, remove and submit."""

    agent: Agent
    backend: Backend
    submitting: ToSubmit
    stopping: Callable[[], bool]
    report: CycleReport = field(default_factory=CycleReport)
    steered_at_version: int = -1
    applied_version: int | None = None
    missed_tokens: set[str] = field(default_factory=set)
    forced_out: bool = False

    def take(self) -> None:
        copies.doubt_settings_if_restored(self.backend)
        # Recovery needs the scheduler's records too, and the rest can go on without those.
        self._guarded(lambda: tracking.recover(self.backend))
        answered = self._reconcile()
        if answered and self.submitting is not Submitting.NOTHING:
            self._guarded(self._submit)
            # An operator's command could not get the lock during the submit.
            if self._controls_have_changed():
                self._reconcile()
        self.report.unedited += self._count_missed()
        self._save_health()

    def _guarded(self, step: Callable[[], None]) -> bool:
        """Run a step, and put its error in the report. Returns whether it went well."""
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
        """Bring the scheduler into line with what is wanted. Returns whether it answered."""
        if self.agent.config_is_outdated():  # Steering by it would undo the new one. The next cycle takes that up.
            return False
        self.agent.store.kills.carry_out(self.backend.clock.now())  # Their command may have been cut short.
        if not self._guarded(self._track):
            return False
        if not self._guarded(lambda: capabilities.note_capabilities(self.agent, self.backend)):
            return False
        self.steered_at_version = self.agent.store.controls.version()
        steered = self._guarded(self._steer)
        removed = self._guarded(self._remove)
        if steered and removed and not self._count_missed():
            self.applied_version = self.steered_at_version
        intake.start_successors(self.agent)
        return True

    def _controls_have_changed(self) -> bool:
        return self.agent.store.controls.version() != self.steered_at_version

    def _count_missed(self) -> int:
        """How many of the attempts that an edit missed are still live."""
        return len(self.agent.store.live.by_token(self.missed_tokens))

    def _track(self) -> None:
        # An operator's command leaves the slow periodic comparison to the poller.
        problem = tracking.track(self.backend, may_compare_all=self.submitting is not Submitting.NOTHING)
        if problem:
            self.report.problems[self.backend.name] = SchedulerError(problem)
        else:
            self.report.tracked.add(self.backend.name)

    def _steer(self) -> None:
        backend = self.backend
        now = backend.clock.now()
        steering = self.agent.steering()
        version = steering.controls.version
        if backend.store.backends.is_steered(backend.name, version, now):
            return
        groups = comparing.compare(backend, steering)
        removing.order_removals(backend, steering, groups)
        next_at = comparing.next_steering_at(backend, steering, groups, now)
        if not self.agent.config_is_outdated():  # That version may be of a config that this process lacks.
            backend.store.backends.save_next_steering(backend.name, version, next_at)
        self.forced_out = removing.force_out_lingering(backend, groups)
        misses = editing.edit(backend, groups)
        self.missed_tokens = {miss.token for miss in misses if not miss.refusal}
        refusals = [miss.refusal for miss in misses if miss.refusal]
        if refusals:
            raise SchedulerError(f"a change to {len(refusals):,} job(s) is not applied: {refusals[0]}")

    def _remove(self) -> None:
        asked = removing.remove_ordered(self.backend)
        if asked or self.missed_tokens or self.forced_out:
            self._track()

    def _submit(self) -> None:
        submit_round = SubmitRound(
            self.agent,
            self.backend,
            callers_only=self.submitting is not Submitting.ALL,
            only=self._only_jobs(),
            stopping=self.stopping,
            controls_have_changed=self._controls_have_changed,
            reconcile=self._reconcile,
            scheduler_answers=lambda: self._guarded(self._track),
        )
        try:
            submit_round.run()
            self.backend.plugin.finish_submitting()
        finally:
            self.report.submitted += submit_round.submitted
        if submit_round.problem:
            raise submit_round.problem

    def _only_jobs(self) -> frozenset[int] | None:
        if isinstance(self.submitting, NamedJobs):
            return self.submitting.ids
        if self.backend.config.submit.under_wmagent:  # It may have given up a job that still waits here.
            return frozenset()
        return None

    def _save_health(self) -> None:
        problem = self.report.problems.get(self.backend.name)
        message = str(problem) if problem else None
        self.agent.store.backends.save_health(
            self.backend.name, message, self.applied_version, self.backend.clock.now()
        )
