"""Under WMAgent: takes over the batch jobs that its own plugin has sent, before a switch or between two."""

import logging
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from wmcore_lite.agent.backend import Backend
from wmcore_lite.agent.cycle import outcomes
from wmcore_lite.agent.ownership import note_submitter
from wmcore_lite.batches import batches
from wmcore_lite.jobs import codes
from wmcore_lite.jobs.job import Job
from wmcore_lite.jobs.states import ACTIVE_STATES
from wmcore_lite.parameters.resources import Resources, estimates_of
from wmcore_lite.parameters.settings import Placement
from wmcore_lite.plugin import Accepted, Observation
from wmcore_lite.policy.controls import Controls
from wmcore_lite.policy.outcomes import Outcome, OutcomeKind
from wmcore_lite.policy.profile import Profile, profile_of
from wmcore_lite.policy.steering import Steering
from wmcore_lite.store.attempts import Claim

log = logging.getLogger(__name__)

BATCH = 5000
_REPLACED = Outcome(OutcomeKind.KILL, "WMAgent has sent a later batch job in its place", codes.KILLED)


class _Found(NamedTuple):
    """A batch job of no attempt, and the job that its scheduler says it is."""

    seen: Observation
    job: Job


def same_job(one: Job, other: Job) -> bool:
    """An id does not tell, since WMAgent counts from 1 again when it is deployed anew. Each job has its own folder."""
    return os.path.normpath(one.cache_dir or "") == os.path.normpath(other.cache_dir or "")


def adopt(backend: Backend, queued: Sequence[Observation]) -> list[tuple[int, Observation]]:
    """Give these batch jobs attempts. Returns, with their jobs' ids, those that a later copy has made strays."""
    latest_first = sorted(queued, key=lambda seen: _age_order(seen.batch_id), reverse=True)
    strays: list[_Found] = []
    for batch in batches(latest_first, BATCH):
        jobs = backend.plugin.read_jobs([str(seen.batch_id) for seen in batch])
        found = [_Found(seen, jobs[str(seen.batch_id)]) for seen in batch if seen.batch_id in jobs]
        with backend.store.transaction():
            wanted = _choose(backend, found, strays)
            if wanted:
                _store(backend, wanted)
                log.info("%s: adopted %d batch job(s) that WMAgent's own plugin sent", backend.name, len(wanted))
    return [(each.job.id, each.seen) for each in strays]


def _age_order(batch_id: str | None) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", batch_id or "")]


def _choose(backend: Backend, latest_first: Sequence[_Found], strays: list[_Found]) -> list[_Found]:
    """WMAgent tracks the latest batch job of each job. The earlier ones go to `strays`."""
    store = backend.store
    ids = [each.job.id for each in latest_first]
    active = store.jobs.specs(store.reports.job_ids(ids=ids, states=ACTIVE_STATES))
    batch_ids = {live.job_id: live.batch_id for live in store.live.of_jobs(ids)}
    chosen = []
    for each in latest_first:
        job = each.job
        ours = active.get(job.id)
        if ours and not same_job(job, ours):  # It is neither ours to track, nor ours to remove.
            continue
        if ours and _is_outdated(each, ours, batch_ids.get(job.id)):
            strays.append(each)
            continue
        chosen.append(each)
        active[job.id] = job
        batch_ids[job.id] = each.seen.batch_id
    return chosen


def _is_outdated(found: _Found, ours: Job, our_batch_id: str | None) -> bool:
    if our_batch_id:
        return _age_order(found.seen.batch_id) < _age_order(our_batch_id)
    return found.job.retry_count < ours.retry_count


def _store(backend: Backend, found: Sequence[_Found]) -> None:
    store = backend.store
    now = backend.clock.now()
    ids = [each.job.id for each in found]
    # The batch job of such an attempt shows as a stray in the next look.
    outcomes.close_absent(backend, {live.token: _REPLACED for live in store.live.of_jobs(ids)})
    known = store.jobs.specs(ids)
    jobs = [_profiled(backend, _fuller(each.job, known.get(each.job.id))) for each in found]
    store.jobs.drop_successors(ids)
    store.upkeep.purge(ids)
    store.jobs.insert(jobs, now)

    # Their batch jobs have what WMAgent gave them, and nothing yet of what an operator has asked of us.
    unsteered = Steering(backend.config, Controls())
    settings = [_as_sent(backend, unsteered, each.job) for each in found]
    placement_ids = store.placements.ids(placement for placement, _ in settings)
    profile_ids = store.profiles.ids(profile for _, profile in jobs)
    claims = []
    for (job, profile), (placement, resources) in zip(jobs, settings, strict=True):
        sites = job.possible_sites or ("",)
        site = sites[job.id % len(sites)]
        placement_id = placement_ids[placement]
        claims.append(Claim(job.id, profile_ids[profile], estimates_of(job), site, placement_id, resources, sizing=0))
    note_submitter(store)
    tokens = {attempt.job: attempt.token for attempt in store.attempts.open(backend.name, claims, now)}
    store.attempts.confirm([Accepted(tokens[each.job.id], str(each.seen.batch_id)) for each in found], now)
    outcomes.record(backend, [replace(each.seen, token=tokens[each.job.id]) for each in found])
    store.controls.advance()  # So that every process steers this backend again.


def _as_sent(backend: Backend, unsteered: Steering, job: Job) -> tuple[Placement, Resources]:
    _, profile = _profiled(backend, job)
    estimates = estimates_of(job)
    return unsteered.placement(profile, estimates), unsteered.sizing(profile).needs(estimates)


def _fuller(from_queue: Job, known: Job | None) -> Job:
    """The dict that WMAgent gave us for the same try, if it did."""
    if known and same_job(from_queue, known) and known.retry_count == from_queue.retry_count:
        return known
    return from_queue


def _profiled(backend: Backend, job: Job) -> tuple[Job, Profile]:
    return job, profile_of(job, backend.config.submit.extra_memory_per_core, {}, by_caller=True)
