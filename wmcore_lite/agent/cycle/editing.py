"""Sends the difference between the wanted settings and those that the scheduler last confirmed."""

import functools
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from wmcore_lite.agent.backend import Backend
from wmcore_lite.agent.cycle.comparing import STARTED, AttemptGroup
from wmcore_lite.parameters.resources import Resources
from wmcore_lite.parameters.settings import Aspect, Placement
from wmcore_lite.plugin import Attempt, Edit, Status, Unedited
from wmcore_lite.policy.outcomes import Outcome, OutcomeKind

SENT_AGAIN = Outcome(
    OutcomeKind.REQUEUE, "It is sent again, since its scheduler cannot make this change in place", if_pending=True
)


class _GroupEdit(NamedTuple):
    """The change to one group. It takes an edit for each of the different resources that its attempts have or get."""

    placement: Placement
    aspects: Aspect
    edits: list[Edit]


def edit(backend: Backend, groups: Sequence[AttemptGroup]) -> list[Unedited]:
    """Edit the groups that have drifted. Returns the misses that must be offered again."""
    due = [_plan(backend, attempts) for attempts in groups if attempts.drift and _editable_drift(backend, attempts)]
    edits = [each for group_edit in due for each in group_edit.edits]
    if not edits:
        return []
    _mark_unsure(backend, edits)
    missed = _send(backend.plugin.updateSiteInformation, edits, Aspect.SITES)
    missed |= _send(backend.plugin.updateJobInformation, edits, ~Aspect.SITES)
    with backend.store.transaction():
        for group_edit in due:
            _confirm(backend, group_edit, missed)
        _order_resubmission(backend, [token for token, miss in missed.items() if miss.resubmit])
    return [miss for miss in missed.values() if not miss.resubmit]


def _editable_drift(backend: Backend, attempts: AttemptGroup) -> Aspect:
    """The part of a group's drift that its scheduler can change in place."""
    if attempts.group.status in STARTED:
        return attempts.drift & backend.plugin.edits_started
    return attempts.drift & backend.plugin.edits


def _plan(backend: Backend, attempts: AttemptGroup) -> _GroupEdit:
    aspects = _editable_drift(backend, attempts)
    resizes = Aspect.RESOURCES in aspects
    by_resources: dict[tuple[Resources, Resources], list[Attempt]] = defaultdict(list)
    for attempt, had, estimates in backend.store.groups.members(attempts.group):
        gets = attempts.sizing.resources(estimates) if resizes else had
        by_resources[had, gets].append(attempt)
    placement = attempts.confirmed.taking(attempts.wanted, aspects)
    edits = []
    for (had, gets), alike in by_resources.items():
        before = None if attempts.group.unsure else attempts.confirmed.with_resources(had)
        edits.append(Edit(attempts=alike, settings=placement.with_resources(gets), aspects=aspects, before=before))
    return _GroupEdit(placement, aspects, edits)


def _mark_unsure(backend: Backend, edits: Sequence[Edit]) -> None:
    store = backend.store
    tokens_by_aspects: dict[Aspect, list[str]] = defaultdict(list)
    for each in edits:
        tokens_by_aspects[each.aspects] += [attempt.token for attempt in each.attempts]
    with store.transaction():
        for aspects, tokens in tokens_by_aspects.items():
            for batch in store.in_turns(tokens):
                store.groups.mark_unsure(batch, aspects.value)


def _send(
    update: Callable[[Sequence[Edit]], Iterable[Unedited]], edits: Sequence[Edit], aspects: Aspect
) -> dict[str, Unedited]:
    """Send only these aspects of the edits. Returns the misses by token."""
    to_send = functools.cache(lambda of_edit: of_edit & aspects)
    narrowed = [replace(each, aspects=to_send(each.aspects)) for each in edits if to_send(each.aspects)]
    if not narrowed:
        return {}
    return {miss.token: miss for miss in update(narrowed)}


def _confirm(backend: Backend, group_edit: _GroupEdit, missed: Container[str]) -> None:
    store = backend.store
    placement, aspects, edits = group_edit
    edited = [(attempt, each.settings.resources) for each in edits for attempt in each.attempts]
    for batch in store.in_turns((attempt, resources) for attempt, resources in edited if attempt.token not in missed):
        attempts = [attempt for attempt, _ in batch]
        store.groups.confirm_edit(attempts, store.placements.ids([placement])[placement], aspects.value)
        if Aspect.RESOURCES in aspects:
            store.groups.confirm_resources(batch)
        if Aspect.SITES in aspects:
            store.groups.reassign_sites(attempts, placement.sites)


def _order_resubmission(backend: Backend, tokens: Iterable[str]) -> None:
    for batch in backend.store.in_turns(tokens):
        attempts = backend.store.live.by_token(batch).values()
        backend.store.removals.set_removal_orders(
            (live, SENT_AGAIN) for live in attempts if live.status is Status.PENDING
        )
