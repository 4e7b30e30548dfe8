"""Checks the store for consistency, and compares it with the schedulers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wmcore_lite.agent.backend import Backend
from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.cycle import turn
from wmcore_lite.agent.cycle.tracking import QUEUED, check_scheduler
from wmcore_lite.batches import batches
from wmcore_lite.errors import BusyError, SchedulerError
from wmcore_lite.jobs.states import State
from wmcore_lite.parameters.settings import Aspect, Settings
from wmcore_lite.plugin import Attempt, Edit, Observation, Status, TrackRequest
from wmcore_lite.store.live import SubmittedAttempts
from wmcore_lite.store.upkeep import INVARIANTS

MOST_NAMED = 10
JOBS_AT_ONCE = 5000
RESTORE = "Keep the file, and restore a backup"


class Finding(NamedTuple):
    """One thing that is wrong, in the database or on a backend. It has `advice` if `--repair` cannot mend it."""

    where: str
    problem: str
    advice: str | None = None


class Inspection(NamedTuple):
    """All that one check found, and by backend why it could not be compared."""

    findings: list[Finding]
    unreached: dict[str, str]


def inspect(agent: Agent, *, repair: bool) -> Inspection:
    findings = check_database(agent, repair=repair)
    if any(finding.advice == RESTORE for finding in findings):
        return Inspection(findings, {})
    owner = agent.other_owner()
    if owner:
        reason = f"only the user {owner}, whose jobs these are, can do that"
        return Inspection(findings, dict.fromkeys(agent.config.backends, reason))
    unreached = {}
    for backend in agent.backends():
        try:
            findings += check_backend(backend, repair=repair)
        except (SchedulerError, BusyError) as error:
            unreached[backend.name] = str(error)
    return Inspection(findings, unreached)


def check_database(agent: Agent, *, repair: bool) -> list[Finding]:
    upkeep = agent.store.upkeep
    damage = upkeep.damage()
    if damage:
        return [Finding("database", line, RESTORE) for line in damage]
    findings = []
    for invariant in INVARIANTS:
        count = upkeep.count_violations(invariant)
        if count:
            findings.append(Finding("database", f"{count} {invariant.complaint}"))
            if repair:
                upkeep.repair(invariant)
    damaged = damaged_jobs(agent)
    if damaged:
        advice = "They are never sent. Add their job file again once they have failed, and resubmit them"
        findings.append(_finding("database", damaged, "job(s) have a damaged record", advice))
    return findings


def damaged_jobs(agent: Agent, states: Sequence[State] = ()) -> list[int]:
    ids = agent.store.reports.job_ids(states=states)
    return [job for batch in batches(ids, JOBS_AT_ONCE) for job in agent.store.jobs.damaged(batch)]


def accept_schedulers(agent: Agent) -> None:
    agent.begin_writing()
    for name in agent.config.backends:
        agent.store.backends.save_scheduler(name, None)


def check_backend(backend: Backend, *, repair: bool) -> list[Finding]:
    """Compare the store with the scheduler. `repair` leaves the marks that make the next cycle mend what is found."""
    with backend.locked(turn.LOCK_WAIT_SECONDS):
        attempts = SubmittedAttempts(backend.store.live, backend.name)
        result = backend.plugin.track(TrackRequest(attempts=attempts, full=True))
        check_scheduler(backend, result.observations)
        if result.problem:
            raise SchedulerError(result.problem)
        findings = list(_compare(backend, result.observations))
        altered = _altered(backend)
        if altered:
            jobs = [live.job_id for live in backend.store.live.by_token(altered).values()]
            problem = "job(s) have other sites, priority or resources than we gave them"
            findings.append(_finding(backend.name, jobs, problem))
        if repair:
            backend.store.groups.mark_unsure(altered, backend.plugin.edits.value)
            backend.store.controls.advance()
            backend.store.backends.ask_for_full_comparison(backend.name)
    return findings


def _compare(backend: Backend, observations: Sequence[Observation]) -> Iterator[Finding]:
    store = backend.store
    in_doubt = [live.job_id for live in store.live.in_doubt(backend.name)]
    if in_doubt:
        yield _finding(backend.name, in_doubt, "job(s) were sent, and are not confirmed")
    absent = store.live.by_token(seen.token for seen in observations if seen.status is Status.ABSENT)
    if absent:
        jobs = [live.job_id for live in absent.values()]
        advice = "They will be given up as lost, unless they turn up"
        yield _finding(backend.name, jobs, "job(s) are in neither the queue nor the records", advice)
    alive = {seen.token: seen.batch_id for seen in observations if seen.status in QUEUED}
    strays = [alive[token] for token in store.tokens.given_up(alive)]
    if strays:
        yield _finding(backend.name, strays, "batch job(s) belong to attempts that were given up")
    foreign = [alive[token] for token in store.tokens.never_issued(alive)]
    if foreign and backend.config.submit.under_wmagent and backend.plugin.adopts:
        advice = "A cycle adopts them, unless another job has their id"
        yield _finding(backend.name, foreign, "batch job(s) have this WMAgent's name, and no attempt here", advice)
    elif foreign:
        advice = "This state is a copy or a restored backup. They are left alone; see `wmlite jobs --state failed`"
        yield _finding(backend.name, foreign, "batch job(s) have this store's name, and it never issued them", advice)


def _altered(backend: Backend) -> set[str]:
    """The tokens of the attempts whose settings in the scheduler are not those that it last confirmed."""
    store = backend.store
    groups = [group for group in store.groups.of(backend.name) if not group.unsure]
    placements = store.placements.get(group.placement for group in groups)
    aspects = backend.plugin.edits
    if backend.config.submit.under_wmagent:  # It edits these in the queue itself, and its edits are to stay.
        aspects &= ~(Aspect.PRIORITY | Aspect.SITES)
    by_settings: dict[Settings, list[Attempt]] = defaultdict(list)
    for group in groups:
        for member in store.groups.members(group):
            by_settings[placements[group.placement].with_resources(member.resources)].append(member.attempt)
    expected = [Edit(attempts=alike, settings=settings, aspects=aspects) for settings, alike in by_settings.items()]
    return set(backend.plugin.differing(expected))


def _finding(where: str, names: Sequence[object], problem: str, advice: str | None = None) -> Finding:
    shown = ", ".join(map(str, names[:MOST_NAMED]))
    if len(names) > MOST_NAMED:
        shown += ", ..."
    return Finding(where, f"{len(names)} {problem}: {shown}", advice)
