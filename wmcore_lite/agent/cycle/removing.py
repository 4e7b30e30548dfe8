"""Takes jobs out of a scheduler. The order is stored first, and repeated until the job is seen to be gone."""

from collections.abc import Iterator, Sequence

from wmcore_lite.agent.backend import Backend
from wmcore_lite.agent.cycle.comparing import AttemptGroup
from wmcore_lite.agent.cycle.editing import SENT_AGAIN
from wmcore_lite.config.schema import SiteState
from wmcore_lite.jobs import codes
from wmcore_lite.plugin import Limit, Removed, Status
from wmcore_lite.policy.outcomes import Outcome, OutcomeKind, site_fault_outcome
from wmcore_lite.policy.steering import Steering
from wmcore_lite.policy.stranding import no_site_reason
from wmcore_lite.policy.timeouts import Timeouts
from wmcore_lite.store.live import LiveAttempt
from wmcore_lite.wording import in_words

Order = tuple[LiveAttempt, Outcome]


def order_removals(backend: Backend, steering: Steering, groups: Sequence[AttemptGroup]) -> None:
    """Store which attempts are to be removed. Call it just after tracking.

    A withdrawal that is no longer wanted, and did not happen, is taken back.
    """
    removals = backend.store.removals
    wanted = _wanted_orders(backend, steering, groups)
    changes: list[tuple[LiveAttempt, Outcome | None]] = []
    for live, outcome in wanted.values():
        if live.ordered != outcome and _revocable(live):
            changes.append((live, outcome))
    for live in removals.ordered(backend.name):
        still_queued = live.status is not Status.LEAVING and not live.absent_since
        if live.id not in wanted and _revocable(live) and still_queued:
            changes.append((live, None))
    if not changes:
        return
    with backend.store.transaction():
        for batch in backend.store.in_turns(changes):
            removals.set_removal_orders(batch)


def _wanted_orders(backend: Backend, steering: Steering, groups: Sequence[AttemptGroup]) -> dict[int, Order]:
    """One order for each attempt that should go, by the attempt's id."""
    orders = [
        *_aborted(backend, steering),
        *_misplaced(backend, steering, groups),
        *_timed_out(backend, steering, groups),
    ]
    # The job's own failure outranks a withdrawal, and otherwise the first order counts.
    orders.sort(key=lambda order: order[1].kind is OutcomeKind.REQUEUE)
    wanted: dict[int, Order] = {}
    for live, outcome in orders:
        wanted.setdefault(live.id, (live, outcome))
    return wanted


def _revocable(live: LiveAttempt) -> bool:
    return live.ordered is None or live.ordered.kind is OutcomeKind.REQUEUE


def _aborted(backend: Backend, steering: Steering) -> Iterator[Order]:
    """Orders for the attempts that run at an Aborted site."""
    sites = [name for name, site in steering.sites.items() if site.state is SiteState.ABORTED]
    if not sites:
        return
    for live in backend.store.groups.running_at(backend.name, sites):
        yield live, Outcome(OutcomeKind.REQUEUE, f"It was stopped, since {live.site} is Aborted")


def _misplaced(backend: Backend, steering: Steering, groups: Sequence[AttemptGroup]) -> Iterator[Order]:
    """Orders for the pending attempts that have no site left here, or need a change that no edit can make."""
    for attempts in groups:
        if attempts.group.status is not Status.PENDING:
            continue
        if attempts.wanted.sites.nowhere:
            yield from _with_no_site_here(backend, steering, attempts)
        elif attempts.drift and attempts.drift & ~backend.plugin.edits:
            yield from ((live, SENT_AGAIN) for live in backend.store.groups.live(attempts.group))


def _with_no_site_here(backend: Backend, steering: Steering, attempts: AttemptGroup) -> Iterator[Order]:
    members = backend.store.groups.live(attempts.group)
    estimates = backend.store.jobs.estimates(live.job_id for live in members)
    for live in members:
        reason = "It moves to another backend"
        if steering.is_stranded(attempts.profile, estimates[live.job_id]):
            reason = no_site_reason(steering.blocks(attempts.profile, estimates[live.job_id]))
        yield live, Outcome(OutcomeKind.REQUEUE, reason, if_pending=True)


def _timed_out(backend: Backend, steering: Steering, groups: Sequence[AttemptGroup]) -> Iterator[Order]:
    """Orders for the attempts that have been pending, held or running for too long."""
    timeouts = Timeouts(backend.config)
    staying = [attempts for attempts in groups if attempts.group.status is not Status.LEAVING]
    for live, attempts, age in _overdue(backend, staying):
        since_resume = backend.clock.now() - steering.timeouts_count_from(attempts.profile.task)
        outcome = _timeout_outcome(live, attempts, timeouts, min(age, since_resume))
        if outcome:
            yield live, outcome


def _overdue(backend: Backend, groups: Sequence[AttemptGroup]) -> Iterator[tuple[LiveAttempt, AttemptGroup, float]]:
    """The attempts that are old enough in their status to be late at some site, each with its group and that age."""
    timeouts = Timeouts(backend.config)
    now = backend.clock.now()
    counted_from = backend.timeouts_count_from()
    for attempts in groups:
        group = attempts.group
        if group.oldest is None or group.status not in timeouts.shortest:
            continue
        limit = timeouts.shortest[group.status]
        if now - max(group.oldest, counted_from) < limit:
            continue
        if group.status is Status.PENDING:
            limit = timeouts.pending(attempts.wanted.sites)
        for live in backend.store.groups.live(group, since_before=now - limit):
            age = now - max(live.since or now, counted_from)
            if age >= limit:
                yield live, attempts, age


def _timeout_outcome(live: LiveAttempt, attempts: AttemptGroup, timeouts: Timeouts, age: float) -> Outcome | None:
    """The outcome of an overdue attempt. None if it may stay after all."""
    if live.status is Status.PENDING:
        limit = timeouts.pending(attempts.wanted.sites)
        if age < limit:
            return None
        reason = f"It was pending for over {in_words(limit)}, and is sent again"
        return Outcome(OutcomeKind.REQUEUE, reason, codes.PENDING_TIMEOUT, if_pending=True)
    if live.status is Status.HELD:
        if live.by_person:
            return None
        limit = timeouts.held(live.site)
        if age < limit:
            return None
        if live.site_fault:
            return site_fault_outcome(live.reason)
        reason = f"Batch job {live.batch_id} was held for over {in_words(limit)}. {live.reason}"
        return Outcome(OutcomeKind.RETRY, reason, codes.HELD_TIMEOUT, live.over_limit)
    limit = timeouts.running(live.site, live.resources, live.cores)
    if age < limit:
        return None
    return Outcome(OutcomeKind.RETRY, f"It ran for over {in_words(limit)}", codes.RUNNING_TIMEOUT, Limit.WALL_TIME)


def force_out_lingering(backend: Backend, groups: Sequence[AttemptGroup]) -> bool:
    """Force out removed jobs that stay in the queue, and so keep their retries back. Returns whether there were any."""
    leaving = [attempts for attempts in groups if attempts.group.status is Status.LEAVING]
    lingering = [live for live, _, _ in _overdue(backend, leaving)]
    if lingering:
        backend.plugin.force_out(lingering)
    return bool(lingering)


def remove_ordered(backend: Backend) -> bool:
    """Carry out the stored removal orders. Returns whether anything was asked of the scheduler."""
    kills: list[LiveAttempt] = []
    withdrawals: list[LiveAttempt] = []
    for live in backend.store.removals.ordered(backend.name):
        # A batch id that the scheduler has lost sight of may since have gone to another's job.
        still_queued = live.batch_id and live.status is not Status.LEAVING and live.absent_since is None
        if not live.ordered or not still_queued:
            continue
        if live.ordered.if_pending:
            withdrawals.append(live)
        else:
            kills.append(live)
    for remove, attempts in ((backend.plugin.kill, kills), (backend.plugin.withdraw, withdrawals)):
        if not attempts:
            continue
        answer = remove(attempts)
        if isinstance(answer, Removed):
            backend.store.removals.confirm_removal(answer.tokens)
    return bool(kills or withdrawals)
