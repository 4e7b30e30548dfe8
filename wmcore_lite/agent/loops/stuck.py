"""Finds the jobs that nothing will move but an operator."""

import logging
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from wmcore_lite.agent.backend import Backend
from wmcore_lite.agent.blocked import BlockedJobs
from wmcore_lite.agent.core import Agent
from wmcore_lite.errors import SchedulerError
from wmcore_lite.jobs.states import State
from wmcore_lite.parameters.resources import Estimates
from wmcore_lite.plugin import Attempt, Obstacle, Status
from wmcore_lite.policy.scope import Scope
from wmcore_lite.policy.steering import Steering
from wmcore_lite.policy.stranding import no_site_reason
from wmcore_lite.policy.timeouts import Timeouts
from wmcore_lite.store.live import LiveAttempt
from wmcore_lite.store.refusals import RefusalKind

log = logging.getLogger(__name__)

SITE_FAULTS_BEFORE_GIVING_UP = 4

# A job's id, and why it is stuck.
Stuck = tuple[int, str]


def stuck_jobs(agent: Agent, only: Collection[int] | None) -> dict[str, list[int]]:
    """The ids of the stuck jobs, by reason. Call it after a cycle that submitted nothing."""
    in_schedulers = [stuck for backend in agent.backends() for stuck in _in_scheduler(backend, agent.steering())]
    counts = agent.store.reports.counts()
    submitted = counts[State.PENDING] + counts[State.RUNNING]
    # A limit stays full if all that fills it is stuck.
    others_move = submitted > len(in_schedulers) or agent.store.jobs.any_cooling() or agent.store.scripts.any_queued()
    found = [
        *in_schedulers,
        *agent.store.jobs.after_site_faults(SITE_FAULTS_BEFORE_GIVING_UP),
        *_paused_before_pre(agent),
        *_waiting(agent, others_move, beside_other_work=only is not None),
    ]
    return _by_reason(agent, dict(found), only)


def behind_failed_parents(agent: Agent, only: Collection[int] | None) -> dict[str, list[int]]:
    """Those of the stuck jobs that are sure to be so, with no need to wait and see."""
    return _by_reason(agent, {}, only)


def _by_reason(agent: Agent, reasons: Mapping[int, str], only: Collection[int] | None) -> dict[str, list[int]]:
    """These stuck jobs, and those that wait for them or for a job that has failed."""
    blocked = BlockedJobs(agent.store, reasons)
    wanted = {*reasons, *blocked.culprits}
    if only is not None:
        wanted.intersection_update(only)
    by_reason = defaultdict(list)
    for job_id, reason in {**reasons, **blocked.causes(wanted)}.items():
        if job_id in wanted:
            by_reason[reason].append(job_id)
    return dict(by_reason)


def _in_scheduler(backend: Backend, steering: Steering) -> Iterator[Stuck]:
    timeouts = Timeouts(backend.config)
    attempts = [live for live in backend.store.live.submitted(backend.name) if not live.ordered]
    pending = [live for live in attempts if live.status is Status.PENDING and live.absent_since is None]
    obstacles = _obstacles(backend, pending)
    for live in attempts:
        if live.status is Status.HELD and (live.by_person or live.lasting or timeouts.held(live.site) == math.inf):
            yield live.job_id, live.reason or "It is held"
        elif (
            live.token in obstacles and obstacles[live.token].lasting and not _awaits_reopening(backend, steering, live)
        ):
            yield live.job_id, obstacles[live.token].reason


def _awaits_reopening(backend: Backend, steering: Steering, live: LiveAttempt) -> bool:
    """The machine that it lacks may be at a site that a downtime keeps it from."""
    if not steering.controls.downtimes:
        return False
    profile = backend.store.profiles.get([live.profile])[live.profile]
    return steering.reopens_at(profile, backend.store.jobs.estimates([live.job_id])[live.job_id]) is not None


def _obstacles(backend: Backend, pending: Sequence[Attempt]) -> Mapping[str, Obstacle]:
    if not pending:
        return {}
    try:
        return backend.plugin.explain(pending)
    except SchedulerError as error:
        log.warning("%s: %s", backend.name, error)
        return {}


def _waiting(agent: Agent, others_move: bool, beside_other_work: bool) -> Iterator[Stuck]:
    store = agent.store
    steering = agent.steering()
    refusals = store.refusals.of_like_jobs()
    refused_profiles = {profile_id for profile_id, _ in refusals}
    # An unknown refusal may be a limit that the other jobs will free. A service always has others, though.
    any_may_pass = others_move and not beside_other_work
    for jobs in store.demand.in_scope(Scope((), (), whole_tasks=store.demand.tasks([State.WAITING]))):
        for estimates in steering.sizing(jobs.profile).split(jobs.estimates):
            if steering.reopens_at(jobs.profile, estimates.lowest):
                continue
            stranded = steering.is_stranded(jobs.profile, estimates.lowest)
            if others_move and not stranded and jobs.profile_id not in refused_profiles:
                continue
            for job in store.line.whole(jobs.profile_id, estimates):
                refusal = refusals.get((jobs.profile_id, job.estimates))
                if stranded:
                    yield job.id, no_site_reason(steering.blocks(jobs.profile, job.estimates))
                elif refusal is None and not others_move:
                    yield job.id, "It waits under a limit that nothing will free"
                elif refusal and refusal.kind is not RefusalKind.FULL and not any_may_pass:
                    yield job.id, refusal.reason


def _paused_before_pre(agent: Agent) -> Iterator[Stuck]:
    steering = agent.steering()
    if steering.pauses:
        for job_id, profile in agent.store.jobs.profiles_of(agent.store.scripts.with_pre_due()).items():
            if steering.pause_of(profile.task) is not None:
                yield job_id, no_site_reason(steering.blocks(profile, Estimates(1, 1)))
