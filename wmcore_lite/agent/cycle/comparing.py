"""A backend's live attempts, set beside what is wanted of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wmcore_lite.agent.backend import Backend
from wmcore_lite.config.schema import SiteState
from wmcore_lite.parameters.settings import NO_ASPECT, Aspect, Placement
from wmcore_lite.plugin import Status
from wmcore_lite.policy.profile import Profile
from wmcore_lite.policy.sizing import Sizing
from wmcore_lite.policy.steering import Steering
from wmcore_lite.policy.timeouts import Timeouts
from wmcore_lite.store.groups import Group

STARTED = (Status.RUNNING, Status.SUSPENDED)
MOST_SECONDS_BETWEEN_STEERING = 600


class AttemptGroup(NamedTuple):
    """A group of like live attempts, with the placement that they have and the one that they should have."""

    group: Group
    profile: Profile
    sizing: Sizing
    confirmed: Placement
    wanted: Placement
    drift: Aspect  # Where their settings differ from those that are wanted, or may.


def compare(backend: Backend, steering: Steering) -> list[AttemptGroup]:
    compared = list(_compared(backend, steering))
    unchecked = [attempts for attempts in compared if _resources_need_a_look(backend, attempts)]
    if unchecked and _confirm_right_resources(backend, unchecked):
        return list(_compared(backend, steering))
    return compared


def _compared(backend: Backend, steering: Steering) -> Iterator[AttemptGroup]:
    store = backend.store
    groups = store.groups.of(backend.name)
    active = {jobs.profile_id: jobs for jobs in store.demand.of({group.profile for group in groups})}
    placements = store.placements.get(group.placement for group in groups)
    for whole_group in groups:
        jobs = active.get(whole_group.profile)
        if jobs is None:  # They have just been given another profile, which makes the turn steer again.
            continue
        sizing = steering.sizing(jobs.profile)
        confirmed = placements[whole_group.placement]
        if whole_group.status is Status.LEAVING or whole_group.profile in store.profiles.damaged:
            yield AttemptGroup(whole_group, jobs.profile, sizing, confirmed, confirmed, NO_ASPECT)
            continue
        for group in store.groups.split(whole_group, sizing.split(jobs.estimates)):
            estimates = group.estimates or jobs.estimates
            wanted = steering.placement(jobs.profile, estimates.lowest, backend.name)
            yield AttemptGroup(group, jobs.profile, sizing, confirmed, wanted, _drift(group, sizing, confirmed, wanted))


def _drift(group: Group, sizing: Sizing, confirmed: Placement, wanted: Placement) -> Aspect:
    drift = Aspect(group.unsure)
    if confirmed != wanted:
        drift |= confirmed.differences(wanted)
    if group.sizing != sizing.digest():
        drift |= Aspect.RESOURCES
    return drift


def _resources_need_a_look(backend: Backend, attempts: AttemptGroup) -> bool:
    """Whether their sizing has changed, and something could be done for those that it gives other resources."""
    if not attempts.drift or attempts.group.sizing == attempts.sizing.digest():
        return False
    return attempts.group.status not in STARTED or Aspect.RESOURCES in backend.plugin.edits_started


def _confirm_right_resources(backend: Backend, groups: Sequence[AttemptGroup]) -> bool:
    """Take the attempts whose resources are right out of these groups. Returns whether there were any."""
    store = backend.store
    right = defaultdict(list)
    for attempts in groups:
        for member in store.groups.members(attempts.group):
            if member.resources == attempts.sizing.resources(member.estimates):
                right[attempts.sizing.digest()].append(member)
    if not right:
        return False
    with store.transaction():
        for digest, members in right.items():
            for batch in store.in_turns(members):
                store.groups.confirm_sizing(batch, digest)
    return True


def next_steering_at(backend: Backend, steering: Steering, groups: Sequence[AttemptGroup], now: float) -> float:
    """Until when steering can find nothing to do, whatever jobs start or stop, unless the controls change."""
    any_misplaced = any(attempts.drift or attempts.wanted.sites.nowhere for attempts in groups)
    any_aborted = any(site.state is SiteState.ABORTED for site in steering.sites.values())
    if any_misplaced or any_aborted or backend.store.removals.ordered(backend.name):
        return now
    shortest = Timeouts(backend.config).shortest
    counted_from = backend.timeouts_count_from()
    deadlines = [now + MOST_SECONDS_BETWEEN_STEERING, now + min(shortest.values()), steering.lasts_until]
    for attempts in groups:
        group = attempts.group
        if group.oldest and group.status in shortest:
            resumed_at = steering.timeouts_count_from(attempts.profile.task)
            deadlines.append(max(group.oldest, counted_from, resumed_at) + shortest[group.status])
    return min(deadlines)
