"""An operator's change: it stores the wish, logs who asked and counts what it touches."""

import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from wmcore_lite.agent.config_in_force import poller_runs
from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.cycle.turn import CycleReport, Submitting
from wmcore_lite.agent.loops.cycles import run_cycle
from wmcore_lite.config.schema import SiteState
from wmcore_lite.jobs import codes
from wmcore_lite.parameters.resources import Estimates
from wmcore_lite.policy.controls import Stamp
from wmcore_lite.policy.profile import Profile
from wmcore_lite.policy.scope import scope_of_change
from wmcore_lite.policy.steering import Steering
from wmcore_lite.policy.stranding import StrandedDeadline, deadline_of
from wmcore_lite.store.controls import Action
from wmcore_lite.store.demand import ActiveJobs
from wmcore_lite.users import user_name

PAUSES_BETWEEN_CYCLES = (0.1, 0.2, 0.4, 0.8, 1.5, 2)
SECONDS_FOR_THE_POLLER = 20


@dataclass
class Change:
    """An operator's change while it is being stored: who asked, and how many jobs it touches."""

    stamp: Stamp
    jobs: int = 0
    stranded: int = 0  # Left with no site.
    stopped: int = 0  # Running at a site that is aborted.
    failing: int = 0  # Failed at once, with no grace.
    opened: set[str] = field(default_factory=set)  # The sites that were told to be Normal.
    steering: Steering | None = None  # Once the change is made. It outlasts a dry run.


@contextlib.contextmanager
def changing(agent: Agent, command: str, reason: str | None = None, *, dry_run: bool = False) -> Iterator[Change]:
    """The transaction of one change. A dry run does all the same and then rolls back, so its counts cannot differ.

    A change of very many jobs lets others write now and then, so it is logged before it begins.
    """
    if not dry_run:
        agent.begin_writing()
    store = agent.store
    change = Change(Stamp(agent.clock.now(), _user(), reason))
    with store.transaction(commit=not dry_run):
        before = agent.steering()
        action = Action(change.stamp.at, change.stamp.by, command, reason, None, store.controls.advance())
        action_id = store.controls.log(action)
        yield change
        agent.note_site_changes(change.opened)
        after = agent.steering()
        change.steering = after
        # Also for a kill, so that a poller in the midst of submitting looks up.
        version = store.controls.advance()
        store.controls.amend(action_id, change.jobs, version)
    if not dry_run:
        store.kills.carry_out(change.stamp.at)
    if before.steers_like(after):
        return
    with store.snapshot():
        _count_steered(agent, change, before, after)
    if not dry_run:
        store.controls.amend(action_id, change.jobs, version)


def _user() -> str:
    return os.environ.get("SUDO_USER") or user_name(os.getuid()) or f"uid {os.getuid()}"


def _count_steered(agent: Agent, change: Change, before: Steering, after: Steering) -> None:
    """Add to `change` the jobs that the new steering moves, strands, stops or fails."""
    aborted = [name for name, site in after.sites.items() if site.state is SiteState.ABORTED]
    newly_aborted = [name for name in aborted if before.site(name).state is not SiteState.ABORTED]
    for backend in agent.config.backends:
        change.stopped += len(agent.store.groups.running_at(backend, newly_aborted))
    for _, profile, (estimates, _), unstarted, started in _reached(agent, before, after):
        was = before.settings(profile, estimates)
        wanted = after.settings(profile, estimates)
        if wanted != was:
            change.jobs += unstarted + started
        if not wanted.sites.nowhere or after.pause_of(profile.task) is not None:
            continue
        if not was.sites.nowhere:
            change.stranded += unstarted
        deadline = _deadline(after, profile, estimates)
        if deadline and not deadline.grace and deadline != _deadline(before, profile, estimates):
            change.failing += unstarted
            if deadline.code == codes.SITE_ABORTED:
                change.failing += started
    change.jobs = max(change.jobs, change.stopped, change.failing)


def _reached(agent: Agent, before: Steering, after: Steering) -> Iterator[ActiveJobs]:
    """The active jobs that the change may reach, in parts that it treats alike."""
    demand = agent.store.demand
    for jobs in demand.in_scope(scope_of_change(before, after, demand.tasks())):
        sizing_was = before.sizing(jobs.profile)
        sizing = after.sizing(jobs.profile)
        if sizing.digest() != sizing_was.digest():
            yield from demand.by_estimates(jobs)
        else:
            parts = [part for earlier_part in sizing_was.split(jobs.estimates) for part in sizing.split(earlier_part)]
            yield from demand.split(jobs, parts)


def _deadline(steering: Steering, profile: Profile, estimates: Estimates) -> StrandedDeadline | None:
    if not steering.is_stranded(profile, estimates):
        return None
    return deadline_of(steering.blocks(profile, estimates), steering.config.drain.grace)


def apply_now(agent: Agent) -> CycleReport:
    """Run a cycle that submits nothing. It is repeated for a few seconds while kills or edits are unfinished."""
    if agent.other_owner() and _applied_by_poller(agent):
        return CycleReport()
    report = run_cycle(agent, Submitting.NOTHING)
    for seconds in PAUSES_BETWEEN_CYCLES:
        if report.problems:
            break
        unfinished = report.unedited or agent.store.removals.being_killed()
        if not unfinished or not agent.clock.back_off(seconds):
            break
        report = run_cycle(agent, Submitting.NOTHING)
    return report


def _applied_by_poller(agent: Agent) -> bool:
    """Wake the owner's poller, if one runs, and give it a moment to apply what is stored."""
    if not poller_runs(agent.config.state):
        return False
    version = agent.store.controls.version()
    agent.store.wake_poller()
    deadline = time.monotonic() + SECONDS_FOR_THE_POLLER
    while time.monotonic() < deadline:
        if all((record.applied_version or 0) >= version for record in agent.store.backends.all().values()):
            return True
        time.sleep(0.1)
    return False
