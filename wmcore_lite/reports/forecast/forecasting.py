"""Makes forecasts: as things stand, and under controls that are not stored."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from wmcore_lite.agent.blocked import BlockedJobs
from wmcore_lite.agent.core import Agent
from wmcore_lite.config.schema import SiteState
from wmcore_lite.policy.controls import SiteSetting, WorkflowControl
from wmcore_lite.policy.steering import Steering
from wmcore_lite.reports.forecast import Forecast, WorkflowForecast
from wmcore_lite.reports.forecast.assumptions import assumptions
from wmcore_lite.reports.forecast.simulation import Simulation
from wmcore_lite.reports.forecast.situation import Situation
from wmcore_lite.reports.forecast.sorting import Sorter
from wmcore_lite.reports.result import frozen
from wmcore_lite.wording import timestamp

# Dates have four digits for the year.
FURTHEST_SECONDS = 5000 * 365 * 86_400


def forecast_of(agent: Agent, supposed: Steering | None = None) -> Forecast:
    """With a `supposed` steering, the forecast is for that, and each workflow has its `delay`."""
    situation = Situation(agent)
    standing = _forecast(agent, situation, agent.steering())
    if supposed is None:
        return standing
    changed = _forecast(agent, situation, supposed)
    workflows = {name: _with_delay(each, standing.workflows[name]) for name, each in changed.workflows.items()}
    return replace(changed, workflows=frozen(workflows))


def delays_of(agent: Agent, supposed: Steering) -> dict[str, int | None]:
    """By workflow, the seconds by which it would finish later. None is for one that could no longer finish."""
    situation = Situation(agent)
    standing = _forecast(agent, situation, agent.steering()).workflows
    changed = _forecast(agent, situation, supposed).workflows
    finishing = [name for name, each in standing.items() if each.finishes_in is not None]
    return {name: _with_delay(changed[name], standing[name]).delay for name in finishing}


def supposing(steering: Steering, drained: Iterable[str], priorities: Mapping[str, int]) -> Steering:
    """The steering that `site drain` and `priority` would give. A site that is closed further stays so."""
    controls = steering.controls
    sites = dict(controls.sites)
    for name in drained:
        if steering.site(name).usual_state is SiteState.NORMAL:
            sites[name] = replace(sites.get(name, SiteSetting()), state=SiteState.DRAINING)
    workflows = dict(controls.workflows)
    for name, priority in priorities.items():
        earlier = workflows.get(name, WorkflowControl())
        workflows[name] = replace(earlier, priority=priority, priority_version=controls.version + 1)
    return Steering(steering.config, replace(controls, sites=sites, workflows=workflows), steering.made_at)


def _with_delay(changed: WorkflowForecast, standing: WorkflowForecast) -> WorkflowForecast:
    if changed.finishes_in is None or standing.finishes_in is None:
        return changed
    return replace(changed, delay=changed.finishes_in - standing.finishes_in)


def _forecast(agent: Agent, situation: Situation, steering: Steering) -> Forecast:
    now = situation.now
    capacities = situation.capacities(steering)
    work = Sorter(situation, steering, capacities).work()
    active = dict(work.jobs_of_workflow)
    simulation = Simulation(work, capacities, steering, now)
    simulation.run()
    reasons = simulation.left_waiting() | work.stuck
    unexplained = active.keys() - simulation.finished_at.keys() - reasons.keys()
    if unexplained:
        reasons |= _behind_parents(agent, situation, unexplained)
    workflows = {}
    for name in sorted(active):
        finishes_in = _seconds_until(simulation.finished_at.get(name), now)
        workflows[name] = WorkflowForecast(
            jobs=active[name],
            finishes_in=finishes_in,
            finishes_at=None if finishes_in is None else timestamp(now + min(finishes_in, FURTHEST_SECONDS)),
            next_start_in=_seconds_until(simulation.first_start.get(name), now),
            reason=reasons.get(name),
        )
    assumed = tuple(assumptions(situation, work, capacities))
    return Forecast(time=timestamp(now), workflows=frozen(workflows), assumptions=assumed)


def _seconds_until(moment: float | None, now: float) -> int | None:
    return None if moment is None else round(moment - now)


def _behind_parents(agent: Agent, situation: Situation, workflows: Iterable[str]) -> dict[str, str]:
    """For workflows whose only jobs that never ran are those that wait for parents."""
    blocked = BlockedJobs(agent.store)
    reasons = dict.fromkeys(workflows, "Some of its jobs wait for a job that cannot run")
    held_up = [job for job in situation.jobs if job.id in blocked.culprits]
    first = {situation.profiles[job.profile].task.workflow or "": job.id for job in reversed(held_up)}
    for name in reasons.keys() & first.keys():
        reasons[name] = f"Job {first[name]}: {blocked.causes([first[name]])[first[name]]}"
    return reasons
