"""Writes what a scheduler said into the store."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

from wmcore_lite.agent.backend import Backend
from wmcore_lite.jobs.states import State
from wmcore_lite.plugin import Observation, Status
from wmcore_lite.policy.outcomes import Outcome, OutcomeKind, outcome_in_hold, outcome_of
from wmcore_lite.policy.retries import NextState, Size, next_state_of
from wmcore_lite.store.live import LiveAttempt

log = logging.getLogger(__name__)

Observed = tuple[LiveAttempt, Observation]
Ended = tuple[LiveAttempt, Observation, Outcome]


@dataclass
class _News:
    """One batch of observations, sorted by what the store must do about each."""

    changed: list[Observed] = field(default_factory=list)
    absent: list[LiveAttempt] = field(default_factory=list)
    ended: list[Ended] = field(default_factory=list)
    unmatched: list[Observation] = field(default_factory=list)  # Of no live attempt.


def is_news(seen: Observation, live: LiveAttempt) -> bool:
    """Whether the observation says anything that the store does not have yet."""
    if seen.status is Status.ABSENT:
        return live.absent_since is None or live.removed_by_us
    stored = (live.status, live.site, live.cores, live.reason, live.since)
    observed = (seen.status, seen.site, seen.cores, seen.reason, seen.since or live.since)
    return observed != stored or live.absent_since is not None


def record(backend: Backend, observations: Sequence[Observation]) -> list[Observation]:
    """Store the observations. Returns those that match no live attempt."""
    if not observations:
        return []
    now = backend.clock.now()
    unmatched = []
    with backend.store.transaction():
        for batch in backend.store.in_turns(observations):
            # Read again under the write lock, since another process may have ordered a kill meanwhile.
            news = _sort_news(backend, batch)
            backend.store.attempts.observe(news.changed, now)
            backend.store.attempts.mark_absent(news.absent, now)
            _close(backend, news.ended, now)
            _note_holds(backend, [(live, seen) for live, seen in news.changed if seen.status is Status.HELD])
            unmatched += news.unmatched
    return unmatched


def _note_holds(backend: Backend, held: Sequence[Observed]) -> None:
    if held:
        _order_removal_of_ended(backend, held)
        live, seen = held[0]
        log.warning("%d job(s) held; job %d: %s", len(held), live.job_id, seen.reason)


def _sort_news(backend: Backend, observations: Sequence[Observation]) -> _News:
    by_token = backend.store.live.by_token(seen.token for seen in observations)
    news = _News()
    for seen in observations:
        live = by_token.pop(seen.token, None)
        if live is None:
            news.unmatched.append(seen)
            continue
        confirmed_here = live.batch_id is not None and live.backend == backend.name
        if not confirmed_here or not is_news(seen, live):
            continue
        if seen.status is Status.ABSENT and live.removed_by_us:
            seen = Observation(token=seen.token, status=Status.REMOVED, by_agent=True)
        if seen.status in (Status.EXITED, Status.REMOVED):
            news.ended.append((live, seen, outcome_of(seen, live.ordered)))
        elif seen.status is Status.ABSENT:
            news.absent.append(live)
        else:
            news.changed.append((live, seen))
    return news


def _order_removal_of_ended(backend: Backend, held: Sequence[Observed]) -> None:
    """Order the removal of the held attempts whose hold already tells their outcome."""
    orders = []
    exit_codes = []
    for live, seen in held:
        outcome = outcome_in_hold(seen)
        if outcome:
            orders.append((live, outcome))
            exit_codes.append((live, seen.exit_code))
    backend.store.removals.set_removal_orders(orders)
    backend.store.attempts.note_exit_codes(exit_codes)


def _close(backend: Backend, ended: Sequence[Ended], now: float) -> None:
    """End these attempts, and move each job to its next state."""
    store = backend.store
    profiles = store.profiles.get(live.profile for live, _, _ in ended)
    failures = store.attempts.failures_so_far(live.job_id for live, _, _ in ended)
    estimates = store.jobs.estimates(live.job_id for live, _, _ in ended)
    closed = []
    new_profiles = {}
    posts = []
    for live, seen, outcome in ended:
        if profiles[live.profile].has_post and _is_for_post(backend, seen, outcome):
            closed.append((live, seen, NextState(State.RUNNING, f"{outcome.reason}. Its post command runs")))
            posts.append((live.job_id, live.id, outcome))
            continue
        size = Size(live.resources, estimates[live.job_id])
        next_state = next_state_of(outcome, profiles[live.profile], size, failures[live.job_id], backend.config)
        closed.append((live, seen, next_state))
        if next_state.profile:
            new_profiles[live.job_id] = next_state.profile
    store.attempts.close(closed, now)
    if posts:
        store.scripts.queue_posts(posts)
    if new_profiles:
        store.jobs.reprofile(new_profiles)


def _is_for_post(backend: Backend, seen: Observation, outcome: Outcome) -> bool:
    """Whether the attempt has had its run. One that was evicted, killed or lost leaves nothing to judge."""
    by_itself = outcome.kind in (OutcomeKind.SUCCEED, OutcomeKind.RETRY) and seen.status is not Status.ABSENT
    return by_itself and backend.plugin.runs_payloads


def close_absent(backend: Backend, outcomes: dict[str, Outcome]) -> None:
    """End, by token, attempts that no scheduler has. A kill that was ordered meanwhile outranks their outcome."""
    if not outcomes:
        return
    now = backend.clock.now()
    with backend.store.transaction():
        ended = []
        for token, live in backend.store.live.by_token(outcomes).items():
            outcome = outcomes[token]
            if live.ordered and live.ordered.kind is OutcomeKind.KILL:
                outcome = live.ordered
            ended.append((live, Observation(token=token, status=Status.ABSENT), outcome))
        _close(backend, ended, now)
