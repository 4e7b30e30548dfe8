"""Stores new jobs."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from enum import Enum, auto

from wmcore_lite.agent.core import Agent
from wmcore_lite.jobs import codes
from wmcore_lite.jobs.job import Job
from wmcore_lite.jobs.states import State
from wmcore_lite.policy.dependencies import Parents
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


def add_jobs(agent: Agent, jobs: Sequence[Job], *, by_caller: bool = False) -> list[Intake]:
    """Store the jobs that are new, and return what became of each. They have ids, and no parents.

    For a caller that does its own retries, a higher retry count is the job's next try and not a conflict.
    """
    agent.begin_writing()
    with agent.store.transaction():
        batch = Batch(agent, agent.store.jobs.fingerprints(job.id for job in jobs), by_caller=by_caller)
        results = [batch.take(job) for job in jobs]
        batch.store()
    return results


class Batch:
    """The jobs of one transaction, sorted by what the store must do about each."""

    def __init__(self, agent: Agent, fingerprints: dict[int, bytes], *, by_caller: bool = False) -> None:
        """`fingerprints` are those of the stored jobs, by id. It gains those of the jobs that are taken."""
        self._agent = agent
        self._fingerprints = fingerprints
        self._by_caller = by_caller
        self._retry_counts: dict[int, int] = {}
        self._purged_retry_counts: dict[int, int] = {}
        if by_caller:
            self._retry_counts = agent.store.jobs.retry_counts(fingerprints)
            self._purged_retry_counts = agent.store.jobs.purged_retry_counts(fingerprints)
        self._new: list[Job] = []
        self._successors: list[Job] = []  # A caller's next try of a stored job.
        self._known: list[Job] = []
        self._replacements: list[Job] = []
        self._parents: dict[int, Parents] = {}

    def is_new(self, job: Job) -> bool:
        return job.id not in self._fingerprints

    def differs(self, job: Job) -> bool:
        """Whether its id is another job's."""
        return not self.is_new(job) and self._fingerprints[job.id] != job.fingerprint()

    def take(self, job: Job, parents: Parents | None = None) -> Intake:
        fingerprint = job.fingerprint()
        if self.is_new(job) or job.retry_count > self._purged_retry_counts.get(job.id, job.retry_count):
            self._new.append(job)
            self._purged_retry_counts.pop(job.id, None)
        elif job.retry_count > self._retry_counts.get(job.id, job.retry_count):
            self._successors.append(job)
            self._retry_counts[job.id] = job.retry_count
        elif self._fingerprints[job.id] == fingerprint:
            self._known.append(job)
            return Intake.KNOWN
        else:
            stored = self._agent.store.jobs.specs([job.id]).get(job.id)
            return Intake.KNOWN if stored and job.is_known_as(stored) else Intake.CONFLICT
        self._fingerprints[job.id] = fingerprint
        if parents:
            self._parents[job.id] = parents
        return Intake.ADDED

    def take_in_place(self, job: Job, parents: Parents | None) -> None:
        """It replaces the stored job that has its id, which must be replaceable."""
        self._replacements.append(job)
        self._fingerprints[job.id] = job.fingerprint()
        if parents:
            self._parents[job.id] = parents

    def store(self) -> None:
        agent = self._agent
        store = agent.store
        now = agent.clock.now()
        gate_for = store.gates.add(self._parents.values())
        gates = {job: gate_for[parents] for job, parents in self._parents.items()}
        new = with_profiles(agent, self._new, self._by_caller)
        replacements = with_profiles(agent, self._replacements, self._by_caller)
        store.jobs.insert(new, now, self._fingerprints, gates)
        store.jobs.replace(replacements, now, gates)
        kill_with_their_workflows(agent, new + replacements)
        store.gates.move(now)
        store.jobs.queue_successors(self._successors)
        _mend_damaged(agent, self._known, self._by_caller)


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
