"""The report behind `site list`."""

from collections.abc import Mapping

import msgspec

from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.cycle.placing import room_now
from wmcore_lite.config.schema import SiteState
from wmcore_lite.policy.slots import Room
from wmcore_lite.policy.steering import Steering
from wmcore_lite.reports.result import Result, frozen
from wmcore_lite.wording import timestamp


class SlotUse(Result, frozen=True, kw_only=True):
    """The jobs that count against a site's slots, and those slots. None is no limit."""

    pending: int
    running: int
    pending_slots: int | None
    running_slots: int | None


class DowntimeInfo(Result, frozen=True, kw_only=True):
    """A planned downtime that is under way or to come. `from_` is the key `from`, and `until` is None for no end."""

    state: str
    from_: str = msgspec.field(name="from")
    until: str | None
    reason: str | None


class SiteInfo(SlotUse, frozen=True, kw_only=True):
    """One site's state and limits. `source` says who set the state: operator, feed or config."""

    site: str
    state: str
    since: str | None
    source: str | None
    by: str | None
    reason: str | None
    drained_until: str | None
    backend: str | None
    max_cores: int | None
    max_memory: int | None
    max_wall_time: int | None
    task_types: Mapping[str, SlotUse]
    downtimes: tuple[DowntimeInfo, ...] = ()


def site_infos(agent: Agent) -> list[SiteInfo]:
    steering = agent.steering()
    room = room_now(agent.store, steering)
    return [_site_info(name, steering, room) for name in sorted(agent.known_sites())]


def state_of(steering: Steering, site: str) -> str:
    """WMAgent keeps the states of its sites in its own database, and tells its plugin of only some changes."""
    state = steering.site(site).state
    if steering.config.submit.under_wmagent and state is SiteState.NORMAL:
        return "Unknown"
    return state.value


def drained_until(steering: Steering, site: str) -> str | None:
    """When a site that was drained for failing is tried again."""
    auto_drain = steering.controls.auto_drains.get(site)
    if auto_drain is None or not auto_drain.active:
        return None
    return timestamp(auto_drain.until)


def _site_info(name: str, steering: Steering, room: Room) -> SiteInfo:
    site, use = steering.site(name), room.use[name, None]
    types_in_use = [task_type for place, task_type in room.use if place == name and task_type]
    task_types = sorted({*site.limits.task_types, *types_in_use})
    return SiteInfo(
        site=name,
        state=state_of(steering, name),
        since=timestamp(site.change.since),
        source=site.source,
        by=site.stamp.by if site.stamp else None,
        reason=site.stamp.reason if site.stamp else None,
        drained_until=drained_until(steering, name),
        backend=steering.backend_of(name),
        max_cores=site.limits.max_cores,
        max_memory=site.limits.max_memory,
        max_wall_time=site.limits.max_wall_time,
        pending=use.pending,
        running=use.running,
        pending_slots=site.limits.pending_slots,
        running_slots=site.limits.running_slots,
        task_types=frozen({each: _slot_use(name, each, steering, room) for each in task_types}),
        downtimes=_downtimes(name, steering),
    )


def _downtimes(site: str, steering: Steering) -> tuple[DowntimeInfo, ...]:
    return tuple(
        DowntimeInfo(
            state=each.state.value, from_=timestamp(each.start), until=timestamp(each.end), reason=each.stamp.reason
        )
        for each in steering.controls.downtimes.get(site, ())
        if each.still_holds(steering.made_at)
    )


def _slot_use(site: str, task_type: str, steering: Steering, room: Room) -> SlotUse:
    use, slots = room.use[site, task_type], steering.site(site).slots(task_type)
    return SlotUse(
        pending=use.pending, running=use.running, pending_slots=slots.pending_slots, running_slots=slots.running_slots
    )
