"""One whole cycle: a turn for each backend, and what concerns them all."""

import time
from collections.abc import Callable, Iterable

from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.cycle import site_health, stranded
from wmcore_lite.agent.cycle.turn import CycleReport, Submitting, ToSubmit, take_turn
from wmcore_lite.agent.scripts import results, runner
from wmcore_lite.clock import never
from wmcore_lite.errors import NotOwnerError, StoreError, WmliteError


def run_cycle(
    agent: Agent,
    submitting: ToSubmit = Submitting.ALL,
    stopping: Callable[[], bool] = never,
    patience: float | None = None,
) -> CycleReport:
    """Run one cycle. A backend's trouble goes into the report, and only trouble with the store is raised.

    Several backends take their turns at once. One that needs longer than `patience` goes on, and skips the next cycles.
    """
    started = time.monotonic()
    owner = agent.other_owner()
    if owner:
        problem = NotOwnerError(f"only the user {owner}, whose jobs these are, talks to the scheduler")
        return CycleReport(problems=dict.fromkeys(agent.config.backends, problem))
    agent.begin_writing()
    agent.note_site_changes()
    agent.forget_past_downtimes()
    site_health.drain_failing_sites(agent)
    _advance_waiting(agent, submitting)
    report = _combined(agent, _turns(agent, submitting, stopping, patience))
    _advance_waiting(agent, submitting)
    stranded.fail_stranded(agent)
    if submitting is Submitting.ALL:
        note_cycle(agent, started)
    return report


def _advance_waiting(agent: Agent, submitting: ToSubmit) -> None:
    """Act on the commands that have ended, open the gates that are due, and have the next commands run."""
    results.act_on_results(agent)
    agent.store.gates.move(agent.clock.now())
    results.queue_due(agent)
    if submitting is Submitting.ALL:  # An operator's shell is no place for them.
        runner.start_if_needed(agent)


def note_cycle(agent: Agent, started: float) -> None:
    """Record, for `status`, that a whole cycle has ended. `started` is on the monotonic clock."""
    agent.store.remember(cycle_ended_at=time.time(), cycle_seconds=round(time.monotonic() - started, 3))


def _turns(
    agent: Agent, submitting: ToSubmit, stopping: Callable[[], bool], patience: float | None
) -> Iterable[tuple[str, CycleReport | WmliteError]]:
    if not _needs_workers(agent):
        return [(name, take_turn(agent, name, submitting, stopping)) for name in agent.config.backends]
    from wmcore_lite.agent.loops.worker_pool import WorkerPool  # Slow to load, and most commands need none.

    if not isinstance(agent.workers, WorkerPool):
        agent.workers = WorkerPool(agent.config)
    return agent.workers.turns(submitting, patience, stopping)


def _needs_workers(agent: Agent) -> bool:
    first, *others = agent.config.backends
    plugin = agent.backend(first).plugin
    if not plugin.works_in_child_process:
        return False
    return bool(others) or (agent.isolates_plugins and plugin.needs_own_process)


def _combined(agent: Agent, turns: Iterable[tuple[str, CycleReport | WmliteError]]) -> CycleReport:
    report = CycleReport(unfinished=set(agent.config.backends))
    for name, turn in turns:
        if isinstance(turn, StoreError):
            raise turn
        report.problems.pop(name, None)
        report.unfinished.discard(name)
        if isinstance(turn, WmliteError):  # Its worker has died or hangs, and cannot say so itself.
            agent.store.backends.save_health(name, str(turn), None, agent.clock.now())
            report.problems[name] = turn
        else:
            report.add(turn)
    return report
