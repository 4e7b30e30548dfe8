"""Hands out the sites' free slots."""

import functools
from collections.abc import Iterator

from wmcore_lite.jobs.states import ACTIVE_STATES, State
from wmcore_lite.parameters.settings import Sites
from wmcore_lite.policy.active_limits import ActiveLimits
from wmcore_lite.policy.profile import Profile, Task
from wmcore_lite.policy.slots import Occupants, Room
from wmcore_lite.policy.steering import Steering
from wmcore_lite.store import Store


def room_now(store: Store, steering: Steering) -> Room:
    """The slots that the active jobs leave free."""
    # A waiting job has a site only while its submission is unconfirmed, and then it may well be pending.
    tallies = [tally for tally in store.reports.job_counts(ACTIVE_STATES) if tally.site]
    occupants = (Occupants(tally.site, tally.task, tally.state is State.RUNNING, tally.jobs) for tally in tallies)
    return Room(steering, occupants)


def active_limits(store: Store, steering: Steering) -> ActiveLimits:
    return ActiveLimits(steering.controls.edits.values(), _in_schedulers(store))


def _in_schedulers(store: Store) -> Iterator[tuple[Task, int]]:
    for tally in store.reports.job_counts(ACTIVE_STATES):
        if tally.backend:
            yield tally.task, tally.jobs


class Placer:
    """A running count of free slots, which finds each job the site that it counts against."""

    def __init__(self, store: Store, steering: Steering) -> None:
        self.room = room_now(store, steering)
        self.limits = active_limits(store, steering)
        known = {*store.jobs.named_sites(), *store.reports.counted_sites()}
        self.sites_of = functools.lru_cache(4096)(lambda sites: steering.sites_to_count_against(sites, known))
        self._every_site = known | steering.named_sites()
        self._not_full: dict[str, set[str]] = {}

    def sites_with_room(self, task_type: str, priority: int) -> set[str]:
        """Ask by falling priority: a site that is full for one job is so for every less urgent one."""
        not_full = self._not_full.get(task_type, self._every_site)
        self._not_full[task_type] = {site for site in not_full if self.room.at(site, task_type, priority) > 0}
        return self._not_full[task_type]

    def has_room(self, profile: Profile, sites: Sites, priority: int) -> bool:
        if self.limits.reached(profile.task):
            return False
        counted = self.sites_of(sites)
        if counted is None or profile.by_caller:
            return not sites.nowhere
        return any(self.room.at(site, profile.task.type, priority) > 0 for site in counted)

    def place(self, job: int, profile: Profile, sites: Sites, priority: int) -> str | None:
        """Take a slot and return its site: None if its sites are full, and an empty name if it counts against none."""
        if not self.limits:
            return self._take_slot(job, profile, sites, priority)
        if self.limits.reached(profile.task):
            return None
        site = self._take_slot(job, profile, sites, priority)
        if site is not None:
            self.limits.count(profile.task)
        return site

    def _take_slot(self, job: int, profile: Profile, sites: Sites, priority: int) -> str | None:
        counted = self.sites_of(sites)
        if counted is None:
            return ""
        site = self.room.take(counted, profile.task.type, priority, job)
        if site is None and profile.by_caller:  # The caller keeps its own limits.
            return counted[job % len(counted)]
        return site
