"""Cycles until closed sites, or paused workflows, have no job that runs."""

from collections.abc import Callable

from wmcore_lite.agent.config_in_force import poller_runs
from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.cycle.turn import Submitting
from wmcore_lite.agent.loops.cycles import run_cycle
from wmcore_lite.agent.scripts import runner
from wmcore_lite.clock import Deadline, never
from wmcore_lite.jobs.states import State
from wmcore_lite.store.reports import JobCount
from wmcore_lite.wording import clause, counted

FIRST_PAUSE = 0.25
LONGEST_PAUSE = 10


def wait_until_empty(
    agent: Agent, concerns: Callable[[JobCount], bool], place: str, tell: Callable[[str], None], deadline: Deadline
) -> str | None:
    """Cycle until none of the jobs that it `concerns` runs. At the deadline, it returns what it still waited for.

    `place` says in words where those are, and `tell` is given each new state of the wait.
    """
    version = agent.store.controls.version()
    told = ""
    seconds = FIRST_PAUSE
    while True:
        awaited = _awaited(agent, concerns, place, version)
        if not awaited:
            return None
        if deadline.has_passed():
            return awaited
        agent.wait_for_jobs(seconds, never, at_most=deadline.seconds_left())
        seconds = min(2 * seconds, LONGEST_PAUSE)
        news = f"Waiting for {awaited}"
        if not agent.other_owner():  # Another user can only watch what the owner's poller stores.
            for name, error in run_cycle(agent, Submitting.NOTHING).problems.items():
                news += f"; {name}: {clause(error)}"
            if not poller_runs(agent.config.state):  # A job runs until its post command has.
                runner.start_if_needed(agent)
        if news != told:
            tell(news)
            told = news


def _awaited(agent: Agent, concerns: Callable[[JobCount], bool], place: str, version: int) -> str | None:
    """What is still waited for, in words. None if nothing is."""
    running = sum(tally.jobs for tally in agent.store.reports.job_counts([State.RUNNING]) if concerns(tally))
    if running:
        return f"{counted(running)} {place}"
    # Until a scheduler has the drain, its pending jobs may still start there.
    for name, record in agent.backend_records().items():
        if (record.applied_version or 0) < version:
            return f"backend {name} to take the stored changes"
    return None
