"""Fails the waiting jobs whose sites have been closed for too long."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wmcore_lite.agent.clock_jumps import timeouts_count_from
from wmcore_lite.agent.core import Agent
from wmcore_lite.config.schema import SiteState
from wmcore_lite.jobs.states import State
from wmcore_lite.policy.scope import scope_of_sites
from wmcore_lite.policy.sites import Site
from wmcore_lite.policy.steering import Steering
from wmcore_lite.policy.stranding import deadline_of, no_site_reason
from wmcore_lite.store.demand import ActiveJobs
from wmcore_lite.store.line import ReadyJob

BATCH = 5000


class _Due(NamedTuple):
    """Stranded jobs that must fail now, if they are ready and were added by that moment."""

    jobs: ActiveJobs
    added_before: float
    code: int


def fail_stranded(agent: Agent) -> None:
    store = agent.store
    steering = agent.steering()
    # Looked at first, since a quiet cycle should take no write lock.
    all_due = [due for due in _due(agent, steering) if _ready(agent, due, limit=1)]
    if not all_due:
        return
    with store.transaction():
        for due in all_due:
            failed = BATCH
            while failed == BATCH:
                store.let_others_write()
                if store.controls.version() != steering.controls.version:  # A site may just have been opened.
                    return
                failed = _fail(agent, steering, due, _ready(agent, due, limit=BATCH))


def _due(agent: Agent, steering: Steering) -> Iterator[_Due]:
    now = agent.clock.now()
    grace = agent.config.drain.grace
    failing_sites = {name for name, site in steering.sites.items() if _may_fail_jobs(site, now - grace)}
    if not failing_sites:
        return
    counted_from = timeouts_count_from(agent.store)
    scope = scope_of_sites(steering, agent.store.demand.tasks([State.WAITING]), failing_sites)
    for jobs in agent.store.demand.in_scope(scope):
        for estimates in steering.sizing(jobs.profile).split(jobs.estimates):
            if not steering.is_stranded(jobs.profile, estimates.lowest):
                continue
            deadline = deadline_of(steering.blocks(jobs.profile, estimates.lowest), grace)
            if deadline is None:
                continue
            if not deadline.grace:
                yield _Due(jobs._replace(estimates=estimates), math.inf, deadline.code)
            elif (
                now
                >= max(deadline.since, counted_from, steering.timeouts_count_from(jobs.profile.task)) + deadline.grace
            ):
                yield _Due(jobs._replace(estimates=estimates), now - deadline.grace, deadline.code)


def _may_fail_jobs(site: Site, grace_began_by: float) -> bool:
    """Whether a job that has only this site may be due. A job that is due has at least one such site."""
    if site.state is SiteState.NORMAL:
        return False
    if site.state is SiteState.ABORTED or site.fail_stranded:
        return True
    return (site.change.since or 0) <= grace_began_by


def _ready(agent: Agent, due: _Due, limit: int) -> list[ReadyJob]:
    return agent.store.line.whole(due.jobs.profile_id, due.jobs.estimates, added_before=due.added_before, limit=limit)


def _fail(agent: Agent, steering: Steering, due: _Due, jobs: Sequence[ReadyJob]) -> int:
    ids_by_reason = defaultdict(list)
    for job in jobs:
        ids_by_reason[no_site_reason(steering.blocks(due.jobs.profile, job.estimates))].append(job.id)
    now = agent.clock.now()
    end_waiting = agent.store.jobs.end_waiting
    return sum(end_waiting(ids, State.FAILED, due.code, reason, now) for reason, ids in ids_by_reason.items())
