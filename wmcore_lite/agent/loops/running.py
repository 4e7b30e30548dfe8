"""Cycles until jobs have ended, or nothing more will happen without an operator."""

import contextlib
import logging
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from wmcore_lite.agent.config_in_force import poller_runs
from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.cycle.turn import CycleReport
from wmcore_lite.agent.loops.cycles import run_cycle
from wmcore_lite.agent.loops.polling import only_poller
from wmcore_lite.agent.loops.stuck import behind_failed_parents, stuck_jobs
from wmcore_lite.clock import Deadline, pause
from wmcore_lite.errors import BusyError, SchedulerError, UsageError, WmliteError
from wmcore_lite.jobs.states import ACTIVE_STATES, State
from wmcore_lite.wording import clause, in_words

log = logging.getLogger(__name__)

SHORTEST_PAUSE = 0.1
LONGEST_PAUSE = 2.0
JOBS_FOR_A_SECOND_OF_PAUSE = 20_000
# A pool that has just started has no machines for a few seconds.
FIRST_STALL_CHECK_SECONDS = 10
# A check reads every active job. While some job runs it can only warn, so a large queue gets one less often.
JOBS_FOR_A_SECOND_BETWEEN_STALL_CHECKS = 1000
OUTAGE_PATIENCE_SECONDS = 300

Progress = Callable[[Mapping[State, int]], None]


@dataclass
class RunEnd:
    """Why a run ended with jobs still active, if it did."""

    stuck: dict[str, list[int]] = field(default_factory=dict)  # The jobs that wait on an operator, by reason.
    problem: WmliteError | None = None


@dataclass
class Run:
    """A loop that waits for all jobs, or `only` for some.

    For all, it is the state folder's one poller. For some, it cycles only while no other poller does.
    """

    agent: Agent
    only: Collection[int] | None
    progress: Progress
    stopping: Callable[[], bool]
    deadline: Deadline
    tell: Callable[[str], None]  # It is given a remark that is no warning.
    gives_up: bool = True  # On jobs that are stuck, and on a scheduler that is down.

    def to_end(self) -> RunEnd:
        with contextlib.ExitStack() as stack:
            if self.only is None:
                stack.enter_context(only_poller(self.agent))
            return self._loop()

    def counts(self) -> Mapping[State, int]:
        reports = self.agent.store.reports
        if self.only is None:
            return reports.counts()
        return Counter({state: len(reports.job_ids(ids=self.only, states=[state])) for state in State})

    def _loop(self) -> RunEnd:
        outage = _OutageWatch(self.agent)
        stall = _StallWatch(self)
        told_of_poller = False
        while not self.stopping():
            report = self._cycle()
            counts = self.counts()
            self.progress(counts)
            active = sum(counts[state] for state in ACTIVE_STATES)
            if not active or self.deadline.has_passed():
                break
            if report is None and not told_of_poller:
                told_of_poller = self._tell_of_poller()
            problem = report and outage.fatal_problem(report)
            if problem and self.gives_up:
                return RunEnd(problem=problem)
            stuck = stall.stuck_jobs(counts, report)
            if self.gives_up and sum(map(len, stuck.values())) == active:
                return RunEnd(stuck)
            self._wait(report, active, stall.quiet_seconds())
        return RunEnd()

    def _cycle(self) -> CycleReport | None:
        """Run one cycle. Returns None if another poller does the work."""
        agent = self.agent
        if self.only is None:
            return run_cycle(agent, stopping=self._cut_short, patience=LONGEST_PAUSE)
        if agent.other_owner() or poller_runs(agent.config.state):
            return None
        # The lock is held for one cycle only, so that the service can start meanwhile.
        with contextlib.suppress(BusyError), only_poller(agent):
            return run_cycle(agent, stopping=self._cut_short)
        return None

    def _tell_of_poller(self) -> bool:
        """Say why the wait may be long. Returns false if no poller runs."""
        config = self.agent.config
        if not poller_runs(config.state):
            return False
        interval = in_words(config.agent.poll_interval)
        self.tell(f"A poller has the work, and looks at the jobs at least every {interval} (agent.poll_interval).")
        return True

    def _cut_short(self) -> bool:
        return self.stopping() or self.deadline.has_passed()

    def _wait(self, report: CycleReport | None, active: int, quiet_seconds: float) -> None:
        seconds = max(quiet_seconds / 4, SHORTEST_PAUSE + active / JOBS_FOR_A_SECOND_OF_PAUSE)
        seconds = min(seconds, LONGEST_PAUSE)
        if report is None:
            pause(seconds, self._cut_short)
        else:
            self.agent.wait_for_jobs(seconds, self.stopping, at_most=self.deadline.seconds_left())


class _StallWatch:
    """A run's watch for stuck jobs. It looks once nothing has changed for a while, and then ever less often."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._clock = run.agent.clock
        self._last_seen: object = None
        self._changed_at = self._clock.now()
        self._changed_at_real_time = time.time()
        self._next_check = 0.0
        self._checked_at_real_time = time.monotonic()
        self._told: set[str] = set()

    def quiet_seconds(self) -> float:
        return self._clock.now() - self._changed_at

    def stuck_jobs(self, counts: Mapping[State, int], report: CycleReport | None) -> dict[str, list[int]]:
        """The ids of the stuck jobs by reason. Empty unless a check is due."""
        has_changed = self._note_changes(counts)
        active = sum(counts[state] for state in ACTIVE_STATES)
        if has_changed and self._run.gives_up and counts[State.WAITING] == active:
            stuck = behind_failed_parents(self._run.agent, self._run.only)
            if sum(map(len, stuck.values())) == active:
                return stuck
        if self.quiet_seconds() < self._next_check or not self._had_a_good_cycle(report):
            return {}
        if counts[State.RUNNING] and self._checked_lately(active):
            return {}
        self._checked_at_real_time = time.monotonic()
        self._next_check = 2 * self.quiet_seconds()
        stuck = stuck_jobs(self._run.agent, self._run.only)
        all_stuck = sum(map(len, stuck.values())) == active
        if not (all_stuck and self._run.gives_up):  # Otherwise the summary says it.
            for reason in stuck.keys() - self._told:
                log.warning("%d job(s): %s", len(stuck[reason]), reason)
        self._told |= stuck.keys()
        return stuck

    def _checked_lately(self, active: int) -> bool:
        return time.monotonic() - self._checked_at_real_time < active // JOBS_FOR_A_SECOND_BETWEEN_STALL_CHECKS

    def _note_changes(self, counts: Mapping[State, int]) -> bool:
        """Returns whether there was one. Beside other work, only a change among the awaited jobs counts."""
        seen: object = counts
        if self._run.only is None:
            seen = self._run.agent.store.reports.last_event()
        if seen == self._last_seen:
            return False
        self._last_seen = seen
        self._changed_at = self._clock.now()
        self._changed_at_real_time = time.time()
        self._next_check = FIRST_STALL_CHECK_SECONDS
        return True

    def _had_a_good_cycle(self, report: CycleReport | None) -> bool:
        """Whether a cycle has had its chance to move the jobs."""
        if report is not None:
            return not (report.problems or report.unfinished)
        agent = self._run.agent
        ended_at = agent.store.recall("cycle_ended_at") or 0
        seconds = agent.store.recall("cycle_seconds") or 0
        healthy = not any(record.problem for record in agent.backend_records().values())
        return healthy and ended_at - seconds > self._changed_at_real_time


class _OutageWatch:
    """A run's watch for schedulers that are down.

    One that never answered ends the run at once. One that did is given time to come back.
    """

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._answered_at: dict[str, float] = {}
        self._told: set[str] = set()

    def fatal_problem(self, report: CycleReport) -> WmliteError | None:
        """The problem that should end the run, if there is one."""
        now = self._agent.clock.now()
        self._answered_at |= dict.fromkeys(self._answering(report), now)
        self._told &= report.problems.keys() | report.unfinished
        for name, problem in report.problems.items():
            if isinstance(problem, UsageError):
                return problem
            given_up = name not in self._answered_at or now - self._answered_at[name] > OUTAGE_PATIENCE_SECONDS
            if given_up and not self._others_have_work(report):
                return SchedulerError(f"backend {name}: {problem}")
            if name not in self._told:
                log.warning("%s: %s; trying again", name, clause(problem))
                self._told.add(name)
        return None

    def _answering(self, report: CycleReport) -> set[str]:
        backends = set(self._agent.config.backends)
        if report.submitted and len(backends) == 1:
            return backends
        return backends - report.problems.keys() - report.unfinished

    def _others_have_work(self, report: CycleReport) -> bool:
        healthy = self._agent.config.backends.keys() - report.problems.keys()
        return bool(report.unfinished) or any(map(self._agent.store.backends.in_use, healthy))
