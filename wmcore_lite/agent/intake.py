"""Stores new jobs."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from wmcore_lite.agent.core import Agent
from wmcore_lite.jobs import codes
from wmcore_lite.jobs.job import Job
from wmcore_lite.jobs.states import State
from wmcore_lite.policy.profile import Profile, profile_of

log = logging.getLogger(__name__)

# Few enough for one short transaction, so that a poller is never kept waiting.
BATCH = 5000
ID_TAKEN = "another job is stored under this id"


class Intake(Enum):
    """What became of a job that was given to be stored."""

    ADDED = auto()
    KNOWN = auto()  # The same job is stored already.
    CONFLICT = auto()  # Another job is stored under its id.


@dataclass
class _SortedJobs:
    """A batch of given jobs, sorted by what the store must do about each."""

    results: list[Intake] = field(default_factory=list)  # One for each job, in order.
    new: list[Job] = field(default_factory=list)
    new_fingerprints: dict[int, bytes] = field(default_factory=dict)
    successors: list[Job] = field(default_factory=list)  # A caller's next try of a stored job.
    known: list[Job] = field(default_factory=list)


def add_jobs(
    agent: Agent, jobs: Sequence[Job], *, by_caller: bool = False, dry_run_fingerprints: dict[int, bytes] | None = None
) -> list[Intake]:
    """Store the jobs that are new, and return what became of each.

    For a caller that does its own retries, a higher retry count is the job's next try and not a conflict.
    With `dry_run_fingerprints`, nothing is stored: the fingerprints of what would have been are kept there instead.
    """
    if dry_run_fingerprints is None:
        agent.begin_writing()
    store = agent.store
    now = agent.clock.now()
    with store.transaction(commit=dry_run_fingerprints is None):
        fingerprints = store.jobs.fingerprints(job.id for job in jobs)
        if dry_run_fingerprints is not None:
            dry_run_fingerprints |= fingerprints
            fingerprints = dry_run_fingerprints
        batch = _sort_jobs(agent, jobs, fingerprints, by_caller)
        profiled = with_profiles(agent, batch.new, by_caller)
        store.jobs.insert(profiled, now, batch.new_fingerprints)
        kill_with_their_workflows(agent, profiled)
        store.jobs.queue_successors(batch.successors)
        _mend_damaged(agent, batch.known, by_caller)
    return batch.results


def _sort_jobs(agent: Agent, jobs: Sequence[Job], fingerprints: dict[int, bytes], by_caller: bool) -> _SortedJobs:
    """Compare the jobs with those in `fingerprints`, which gains the ones that are to be added."""
    retry_counts: dict[int, int] = {}
    purged_retry_counts: dict[int, int] = {}
    if by_caller:
        retry_counts = agent.store.jobs.retry_counts(fingerprints)
        purged_retry_counts = agent.store.jobs.purged_retry_counts(fingerprints)
    batch = _SortedJobs()
    for job in jobs:
        fingerprint = job.fingerprint()
        if job.id not in fingerprints or job.retry_count > purged_retry_counts.get(job.id, job.retry_count):
            batch.new.append(job)
            batch.new_fingerprints[job.id] = fingerprint
            batch.results.append(Intake.ADDED)
            fingerprints[job.id] = fingerprint
            purged_retry_counts.pop(job.id, None)
        elif job.retry_count > retry_counts.get(job.id, job.retry_count):
            batch.successors.append(job)
            batch.results.append(Intake.ADDED)
            fingerprints[job.id] = fingerprint
            retry_counts[job.id] = job.retry_count
        elif fingerprints[job.id] == fingerprint:
            batch.known.append(job)
            batch.results.append(Intake.KNOWN)
        else:
            batch.results.append(Intake.CONFLICT)
    return batch


def _mend_damaged(agent: Agent, known: Sequence[Job], by_caller: bool) -> None:
    """Give a sound record to those that failed for a damaged one, now that they are given again."""
    if not known:
        return
    jobs = agent.store.jobs
    refused = jobs.failed_with(codes.SUBMIT_REFUSED, (job.id for job in known))
    if not refused:
        return
    damaged = set(jobs.damaged(refused))
    if damaged:
        jobs.rewrite(with_profiles(agent, [job for job in known if job.id in damaged], by_caller))


def is_stored(agent: Agent, job: Job) -> bool:
    """Whether this very job was added before, even if it has been purged since."""
    return agent.store.jobs.fingerprints([job.id]).get(job.id) == job.fingerprint()


def start_successors(agent: Agent) -> None:
    """Start a caller's next try of each job whose last one has ended."""
    if agent.store.jobs.due_successors():  # Looked at first, since a quiet cycle should take no write lock.
        now = agent.clock.now()
        with agent.store.transaction():
            profiled = with_profiles(agent, agent.store.jobs.due_successors(), by_caller=True)
            agent.store.jobs.start_over(profiled, now)
            kill_with_their_workflows(agent, profiled)


def with_profiles(agent: Agent, jobs: Sequence[Job], by_caller: bool) -> list[tuple[Job, Profile]]:
    extra_memory = agent.config.submit.extra_memory_per_core
    site_changes = agent.steering().controls.site_changes
    return [(job, profile_of(job, extra_memory, site_changes, by_caller=by_caller)) for job in jobs]


def kill_with_their_workflows(agent: Agent, jobs: Sequence[tuple[Job, Profile]]) -> None:
    steering = agent.steering()
    if not any(workflow.kill for workflow in steering.controls.workflows.values()):
        return
    ids_by_kill = defaultdict(list)
    for job, profile in jobs:
        kill = steering.kill_of(profile.task)
        if kill:
            ids_by_kill[kill].append(job.id)
    for kill, ids in ids_by_kill.items():
        log.warning("%d new job(s) killed: their workflow stays killed until `wmlite resubmit --workflow`", len(ids))
        agent.store.jobs.end_waiting(ids, State.KILLED, kill.code, kill.reason, agent.clock.now())
