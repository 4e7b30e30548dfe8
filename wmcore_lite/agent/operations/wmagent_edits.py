"""Under WMAgent: its changes of sites and priorities.

WMAgent owns site states and priorities, and puts them in each job that it submits. So a change covers the jobs that we
have now, and no control is stored for later ones.
"""

import contextlib
from collections.abc import Callable, Mapping
from typing import TypeVar

from msgspec.structs import replace

from wmcore_lite.agent.backend import Backend
from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.cycle.turn import LOCK_WAIT_SECONDS
from wmcore_lite.agent.operations.changes import Change
from wmcore_lite.errors import BusyError, SchedulerError
from wmcore_lite.jobs.job import Job
from wmcore_lite.jobs.states import State
from wmcore_lite.parameters.settings import Aspect
from wmcore_lite.policy.profile import Profile

# The other types have a priority far above any workflow's.
REPRIORITISED_TYPES = ("Production", "Processing")

HasSites = TypeVar("HasSites", Job, Profile)


def take_over_site_edits(agent: Agent) -> None:
    """Keep the site lists that others have put in the queue, such as WMAgent's own plugin while it was switched in."""
    for backend in agent.backends():
        # With no answer, the lists that we know are the best that there is.
        with contextlib.suppress(SchedulerError, BusyError), backend.locked(LOCK_WAIT_SECONDS):
            _take_over(backend, backend.plugin.read_site_lists())


def _take_over(backend: Backend, queued: Mapping[str, tuple[str, ...]]) -> None:
    store = backend.store
    attempts = [live for live in store.live.with_batch_ids(backend.name, queued) if queued[str(live.batch_id)]]
    confirmed = store.placements.get(live.placement for live in attempts)
    edited = [live for live in attempts if queued[str(live.batch_id)] != confirmed[live.placement].sites.only]
    if not edited:
        return
    with store.transaction():
        # An edit of ours that got no answer also shows as a difference, and is still wanted.
        unsure = set(store.groups.unsure_tokens(backend.name))
        edited = [live for live in edited if live.token not in unsure]
        profiles = store.jobs.profiles_of(live.job_id for live in edited)
        store.jobs.reprofile(
            {live.job_id: _with_sites(profiles[live.job_id], queued[str(live.batch_id)]) for live in edited}
        )
        store.groups.mark_unsure((live.token for live in edited), Aspect.SITES.value)


def exclude_site(agent: Agent, change: Change, site: str) -> set[int]:
    """Take the site off every list that has another. Returns the unstarted jobs that have no other, and keep it."""

    def without_site(each: HasSites) -> HasSites:
        others = tuple(name for name in each.possible_sites or () if name != site)
        if not others or others == each.possible_sites:
            return each
        return _with_sites(each, others)

    only_there = _active_jobs(agent, lambda profile: profile.possible_sites == (site,))
    stranded = set(agent.store.reports.job_ids(ids=only_there, states=[State.WAITING, State.PENDING]))
    successors = agent.store.jobs.successors()
    stranded.update(job.id for job in successors if job.possible_sites == (site,))
    agent.store.jobs.queue_successors(map(without_site, successors))
    change.jobs += len(_reprofile(agent, without_site))
    return stranded


def include_site(agent: Agent, change: Change, site: str) -> None:
    """Put the site back on the list of every job that could use it."""

    def with_site(each: HasSites) -> HasSites:
        if each.possible_sites is None or site not in each.potential_sites:
            return each
        return _with_sites(each, _with_one_more(each.possible_sites, site))

    agent.store.jobs.queue_successors(map(with_site, agent.store.jobs.successors()))
    change.jobs += len(_reprofile(agent, with_site))


def _with_one_more(sites: tuple[str, ...], site: str) -> tuple[str, ...]:
    return tuple(sorted({*sites, site}))


def _with_sites(each: HasSites, sites: tuple[str, ...]) -> HasSites:
    """The sites that it loses stay among its potential ones, so that they can come back."""
    potential = tuple(sorted({*each.potential_sites, *(each.possible_sites or ()), *sites}))
    return replace(each, possible_sites=sites, potential_sites=potential)


def set_priority(agent: Agent, change: Change, workflow: str, priority: int) -> None:
    store = agent.store
    version = store.controls.advance()

    def with_priority(profile: Profile) -> Profile:
        if profile.task.workflow != workflow or profile.task.type not in REPRIORITISED_TYPES:
            return profile
        return replace(profile, task=replace(profile.task, workflow_priority=priority, priority_version=version))

    ids = _reprofile(agent, with_priority)
    change.jobs += len(ids)
    store.jobs.queue_successors(
        replace(job, workflow_priority=priority)
        for job in store.jobs.successors()
        if job.workflow == workflow and job.task_type in REPRIORITISED_TYPES
    )
    # WMAgent edits priorities in the schedd too, so those jobs may not have what we last gave them.
    shared = [backend.name for backend in agent.backends() if backend.plugin.adopts]
    tokens = [live.token for live in store.live.of_jobs(ids) if live.backend in shared and live.batch_id]
    store.groups.mark_unsure(tokens, Aspect.PRIORITY.value)


def _active_jobs(agent: Agent, chosen: Callable[[Profile], bool]) -> dict[int, Profile]:
    """The active jobs of the chosen profiles, each with its profile."""
    demand = agent.store.demand
    profiles = {jobs.profile_id: jobs.profile for jobs in demand.all() if chosen(jobs.profile)}
    return {job: profile for profile_id, profile in profiles.items() for job in demand.job_ids(profile_id)}


def _reprofile(agent: Agent, changed: Callable[[Profile], Profile]) -> list[int]:
    """Returns the ids of the jobs whose profiles it changed."""
    jobs = _active_jobs(agent, lambda profile: changed(profile) != profile)
    for batch in agent.store.in_turns(jobs):
        # Read again, since WMAgent's other components may have written meanwhile.
        profiles = agent.store.jobs.profiles_of(batch)
        new = {profile: changed(profile) for profile in set(profiles.values())}
        agent.store.jobs.reprofile({job: new[profile] for job, profile in profiles.items()})
    return list(jobs)
