"""A backend's live attempts, set beside what is wanted of them."""

from typing import NamedTuple

from wmcore_lite.agent.backend import Backend
from wmcore_lite.parameters.settings import NO_ASPECT, Aspect, Settings
from wmcore_lite.plugin import Status
from wmcore_lite.policy.profile import Profile
from wmcore_lite.policy.steering import Steering
from wmcore_lite.store.groups import Group

STARTED = (Status.RUNNING, Status.SUSPENDED)


class Standing(NamedTuple):
    """`drift` is where the scheduler's settings differ from those wanted, or may."""

    group: Group
    profile: Profile
    confirmed: Settings
    wanted: Settings
    drift: Aspect


def survey(backend: Backend, steering: Steering) -> list[Standing]:
    store = backend.store
    groups = [group for group in store.groups.of(backend.name) if group.status is not Status.LEAVING]
    profiles = store.profiles.get(group.profile for group in groups)
    settings = store.settings.get(group.settings for group in groups)
    standings = []
    for group in groups:
        profile, confirmed = profiles[group.profile], settings[group.settings]
        wanted = steering.settings(profile, backend.name)
        drift = NO_ASPECT
        if group.unsure or confirmed != wanted:
            drift = confirmed.differences(wanted) | Aspect(group.unsure)
        standings.append(Standing(group, profile, confirmed, wanted, drift))
    return standings
