"""Which running jobs must make way for idle ones of higher JobPrio."""

from collections.abc import Iterable
from typing import NamedTuple

from wmcore_lite.shim.common import ads
from wmcore_lite.shim.common.records import JobId
from wmcore_lite.shim.negotiator.autoclusters import AutoCluster
from wmcore_lite.shim.startd.startds import ClaimedSlot, Startd, Startds


class _Preemption(NamedTuple):
    """One way to make room for an idle job: these victims leave this machine by then."""

    startd: Startd
    victims: list[ClaimedSlot]
    deadline: float


def eviction_deadlines(idle: Iterable[AutoCluster], startds: Startds, now: float) -> dict[JobId, float]:
    """When each victim must leave. One machine's victims go together, or lesser jobs would fill the gaps."""
    deadlines: dict[JobId, float] = {}
    busy = [startd for startd in startds.by_machine.values() if startd.claimed_slots and startd.machine.accepting]
    for autocluster in sorted(idle, key=lambda each: (each.priority, each.oldest())):
        for chosen in _options(autocluster, busy, now)[: len(autocluster.job_ids)]:
            for victim in chosen.victims:
                deadlines[victim.job.id] = chosen.deadline
            busy.remove(chosen.startd)
    return deadlines


def _options(autocluster: AutoCluster, startds: list[Startd], now: float) -> list[_Preemption]:
    """The soonest first, and then those with the fewest victims."""
    options = []
    for startd in startds:
        if not autocluster.matches_when_empty(startd.machine):
            continue
        victims = _victims(autocluster, startd, now)
        if victims:
            deadline = max(victim.retirement_end(startd.machine, now) for victim in victims)
            options.append(_Preemption(startd, victims, deadline))
    return sorted(options, key=lambda option: (max(option.deadline, now), len(option.victims)))


def _priority(claimed: ClaimedSlot, now: float) -> float:
    return ads.number(ads.value(claimed.job.attributes(), "JobPrio", now))


def _victims(autocluster: AutoCluster, startd: Startd, now: float) -> list[ClaimedSlot]:
    """The lowest and youngest jobs there whose room is enough; none if all that are lower would not do."""
    if any(claimed.is_preempting for claimed in startd.claimed_slots.values()):
        return []
    lower = [claimed for claimed in startd.claimed_slots.values() if _priority(claimed, now) < autocluster.job_priority]
    lower.sort(key=lambda claimed: (_priority(claimed, now), -claimed.started_at))
    victims: list[ClaimedSlot] = []
    try:
        for claimed in lower:
            startd.machine.give_back(claimed.slot)
            victims.append(claimed)
            if autocluster.matches_now(autocluster.oldest(), startd.machine):
                return victims
        return []
    finally:
        for claimed in victims:
            startd.machine.take(claimed.slot)
