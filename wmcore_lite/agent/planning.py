"""Chooses which waiting jobs go to a backend, and in what order."""

import heapq
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from wmcore_lite.agent.backend import Backend
from wmcore_lite.parameters.settings import Settings
from wmcore_lite.policy.steering import Steering
from wmcore_lite.store import Store

_LARGEST_PAGE = 2048


class Pick(NamedTuple):
    job: int
    profile: int
    site: str
    settings: Settings


def plan(backend: Backend, steering: Steering, *, callers_only: bool) -> Iterator[Pick]:
    """By priority, then retries before first attempts, then id. Jobs are read only as they are taken."""
    wanted = {
        number: settings
        for number, profile in backend.store.jobs.profiles_with_ready_jobs().items()
        if (profile.by_caller or not callers_only)
        and not (settings := steering.settings(profile, backend.name)).sites.nowhere
    }
    by_priority = sorted(wanted, key=lambda number: -wanted[number].priority)
    for _, level in itertools.groupby(by_priority, key=lambda number: wanted[number].priority):
        profiles = list(level)
        for retries in (True, False):
            for job, number in heapq.merge(*(_ready(backend.store, number, retries) for number in profiles)):
                yield Pick(job, number, "", wanted[number])


def _ready(store: Store, profile: int, retries: bool) -> Iterator[tuple[int, int]]:
    after, size = 0, 32
    while True:
        page = store.jobs.ready(profile, retries, after, size)
        yield from ((job, profile) for job in page)
        if len(page) < size:
            return
        after, size = page[-1], min(size * 4, _LARGEST_PAGE)
