"""Learns what became of attempts."""

import logging
from collections.abc import Collection, Mapping, Sequence

from wmcore_lite.agent.backend import Backend
from wmcore_lite.agent.cycle import adopting, copies, outcomes
from wmcore_lite.errors import SchedulerError
from wmcore_lite.plugin import Accepted, Attempt, Observation, Status, TrackRequest
from wmcore_lite.policy.outcomes import Outcome, OutcomeKind, lost_outcome
from wmcore_lite.policy.steering import Steering
from wmcore_lite.store.backends import BackendRecord
from wmcore_lite.store.live import LiveAttempt, SubmittedAttempts
from wmcore_lite.store.refusals import Refusal, RefusalKind

log = logging.getLogger(__name__)

LATE_COMMIT_SECONDS = 600
# An attempt that was never sent is kept this long, in case its batch job turns up after all.
UNSENT_KEPT_SECONDS = 6 * LATE_COMMIT_SECONDS
GONE = (Status.EXITED, Status.REMOVED, Status.LEAVING)
QUEUED = (Status.PENDING, Status.RUNNING, Status.HELD, Status.SUSPENDED)
_NEVER_ARRIVED = Outcome(OutcomeKind.REQUEUE, "Its submission did not reach the scheduler; it will be sent again")


def recover(backend: Backend) -> None:
    """Settle the attempts whose submission got no answer, through an error or a crash."""
    attempts = backend.store.attempts
    in_doubt = {live.token: live for live in backend.store.live.in_doubt(backend.name)}
    if not in_doubt:
        return
    observations = list(backend.plugin.find(list(in_doubt.values())))
    now = backend.clock.now()
    check_scheduler(backend, observations)
    found = [Accepted(seen.token, seen.batch_id) for seen in observations if seen.batch_id]
    unsent = {seen.token: _NEVER_ARRIVED for seen in observations if seen.status is Status.ABSENT}
    unknowable = [in_doubt[seen.token] for seen in observations if seen.status is Status.UNKNOWN and not seen.batch_id]
    with backend.store.transaction():
        attempts.confirm(found, now)
        outcomes.record(backend, [seen for seen in observations if seen.batch_id])
        outcomes.close_absent(backend, unsent)
        _note_failed_submits(backend, [in_doubt[token] for token in unsent], now)
        attempts.mark_absent(unknowable, now)
        if unsent:  # A submit that timed out may yet be committed.
            backend.store.backends.ask_for_full_comparison(backend.name, until=now + LATE_COMMIT_SECONDS)
    message = "%s: of %d unconfirmed job(s), %d found, %d never sent, %d beyond the scheduler's records"
    log.info(message, backend.name, len(in_doubt), len(found), len(unsent), len(unknowable))
    _give_up_on_lost(backend, {live.token for live in unknowable})


def _note_failed_submits(backend: Backend, unsent: Sequence[LiveAttempt], now: float) -> None:
    """Set these jobs aside. One may be what makes a submit fail, and must not take the others with it for ever."""
    crashed = Refusal(RefusalKind.CRASHED, "The agent died or hung while it submitted this job")
    refusals = {}
    for live in unsent:
        if live.reason:
            refusals[live.job_id] = Refusal(RefusalKind.UNANSWERED, live.reason)
        else:
            refusals[live.job_id] = crashed
    backend.store.refusals.note(backend.name, refusals, now)
    backend.store.attempts.forget_unsent(refusals, now - UNSENT_KEPT_SECONDS)


def check_scheduler(backend: Backend, observations: Sequence[Observation]) -> None:
    """Refuse to believe an absence from a scheduler other than the one that took the jobs."""
    record = backend.store.backends.all().get(backend.name)
    identity = backend.plugin.identity()
    if record is None or identity is None or record.scheduler in (None, identity):
        return
    if any(seen.status in QUEUED for seen in observations):  # It has our jobs, so it was only renamed.
        return
    if any(seen.status is Status.ABSENT for seen in observations) or backend.store.live.in_doubt(backend.name):
        raise SchedulerError(
            f"its jobs were sent to {record.scheduler}, and this process reaches {identity}. Check its environment; "
            "or, if the first is gone for good, run `wmlite check --accept-scheduler`"
        )


def track(backend: Backend, *, may_compare_all: bool = True) -> str | None:
    """Ask the scheduler what has changed, and store that. Returns why its answer was partial, if it was."""
    store = backend.store
    now = backend.clock.upkeep_time()
    record = store.backends.all()[backend.name]
    attempts = SubmittedAttempts(store.live, backend.name)
    never_compared = record.compared_at is None
    full = never_compared or (may_compare_all and _full_comparison_is_due(backend, record, now))
    result = backend.plugin.track(TrackRequest(attempts=attempts, cursor=record.cursor, full=full))
    identity = backend.plugin.identity()
    if identity not in (None, record.scheduler):
        if record.scheduler and not full:  # Only a full comparison can show whether it has our jobs.
            result = backend.plugin.track(TrackRequest(attempts=attempts, cursor=record.cursor, full=True))
        check_scheduler(backend, result.observations)
        if not result.problem:
            store.backends.save_scheduler(backend.name, identity)
    live = attempts.loaded
    news = [seen for seen in result.observations if seen.token not in live or outcomes.is_news(seen, live[seen.token])]
    unmatched = outcomes.record(backend, news)
    if unmatched:
        _handle_unmatched(backend, unmatched)
    compared_at = now if full and not result.problem else None
    # After the observations: a crash between the two only makes the plugin tell them again.
    store.backends.save_cursor(backend.name, result.cursor, compared_at)
    backend.plugin.finish_tracking()
    _give_up_on_lost(backend, {seen.token for seen in result.observations if seen.status is Status.ABSENT})
    return result.problem


def _full_comparison_is_due(backend: Backend, record: BackendRecord, upkeep_time: float) -> bool:
    if backend.clock.now() < (record.compare_all_until or 0):
        return True
    age = upkeep_time - (record.compared_at or 0)
    return not 0 <= age < backend.config.agent.full_comparison_interval


def _handle_unmatched(backend: Backend, unmatched: Sequence[Observation]) -> None:
    """Deal with batch jobs of no live attempt: another copy's, or those of attempts that were given up."""
    tokens = backend.store.tokens
    now = backend.clock.now()
    by_token = {seen.token: seen for seen in unmatched if seen.batch_id}
    given_up = tokens.given_up(by_token)
    foreign = [by_token[token] for token in tokens.never_issued(by_token)]
    if backend.config.submit.under_wmagent and backend.plugin.adopts:
        others = [seen for token, seen in by_token.items() if token not in given_up]
        queued = [seen for seen in others if seen.job_id and seen.status in QUEUED]
        _kill_strays(backend, adopting.adopt(backend, queued), now)
    elif foreign:
        copies.note_foreign(backend, foreign)
    if not given_up:
        return
    reopened = _reopen(backend, {token: by_token[token] for token in given_up}, now)
    strays = [(job, by_token[token]) for token, job in given_up.items() if token not in reopened]
    _kill_strays(backend, strays, now)


def _reopen(backend: Backend, turned_up: Mapping[str, Observation], now: float) -> Collection[str]:
    """Reopen what can be of the attempts that were given up, as never sent or as lost. Returns the reopened tokens."""
    store = backend.store
    receipts = [Accepted(token, str(seen.batch_id)) for token, seen in turned_up.items()]
    with store.transaction():
        reopened = store.attempts.reopen(receipts, now)
        outcomes.record(backend, [turned_up[token] for token in reopened])
        if reopened:  # They may have missed edits, so every poller must steer this backend again.
            store.controls.advance()
    return reopened


def _kill_strays(backend: Backend, strays: Sequence[tuple[int, Observation]], now: float) -> None:
    alive = []
    for job, seen in strays:
        log.warning("%s: batch job %s is a stray copy of job %d (%s)", backend.name, seen.batch_id, job, seen.status)
        if seen.status not in GONE:
            alive.append(Attempt(token=seen.token, job_id=job, created_at=now, batch_id=seen.batch_id))
    if alive:
        backend.plugin.kill(alive)


def _give_up_on_lost(backend: Backend, absent_now: set[str]) -> None:
    """Close those of these attempts that have been absent for too long, or were to be killed anyway."""
    if not absent_now:
        return
    deadline = backend.clock.now() - backend.config.timeouts.lost
    counted_from = backend.timeouts_count_from()
    steering = Steering(backend.config, backend.store.controls.load())
    absent = backend.store.live.absent(backend.name)
    profiles = backend.store.profiles.get(live.profile for live in absent)
    lost = {}
    for live in absent:
        if live.token not in absent_now or live.absent_since is None:
            continue
        resumed_at = steering.timeouts_count_from(profiles[live.profile].task)
        overdue = max(live.absent_since, counted_from, resumed_at) <= deadline
        being_killed = live.ordered and live.ordered.kind is OutcomeKind.KILL
        if overdue or being_killed:
            lost[live.token] = lost_outcome(backend.config.retry.retry_lost, confirmed=live.batch_id is not None)
    outcomes.close_absent(backend, lost)
