"""The controls that bear on a site or a backend."""

from typing import Annotated, Self

import msgspec

from wmcore_lite.config.schema import SiteState, Slots
from wmcore_lite.parameters.resources import JudgedAt
from wmcore_lite.policy.controls import AutoDrain, BackendCapabilities, Downtime, SiteChange, SiteSetting, Stamp
from wmcore_lite.store.format.codec import Record

# Not the config's own: a stricter config must not make a database unreadable.
_Count = Annotated[int, msgspec.Meta(ge=0, le=10**9)]
_Positive = Annotated[int, msgspec.Meta(ge=1, le=10**9)]


class StampRecord(Record, frozen=True):
    """A stored Stamp."""

    at: float
    by: str
    reason: str | None = None

    @classmethod
    def of(cls, stamp: Stamp) -> Self:
        return cls(at=stamp.at, by=stamp.by, reason=stamp.reason)

    def restore(self) -> Stamp:
        return Stamp(at=self.at, by=self.by, reason=self.reason)


class SlotsRecord(Record, frozen=True, forbid_unknown_fields=True):
    """Stored Slots."""

    pending_slots: _Count | None = None
    running_slots: _Count | None = None

    @classmethod
    def of(cls, slots: Slots) -> Self:
        return cls(pending_slots=slots.pending_slots, running_slots=slots.running_slots)

    def restore(self) -> Slots:
        return Slots(pending_slots=self.pending_slots, running_slots=self.running_slots)


class SiteSettingRecord(Record, frozen=True, forbid_unknown_fields=True):
    """A stored SiteSetting."""

    pending_slots: _Count | None = None
    running_slots: _Count | None = None
    state: SiteState | None = None
    max_cores: _Positive | None = None
    max_memory: _Positive | None = None
    max_wall_time: _Positive | None = None
    task_types: dict[str, SlotsRecord] = msgspec.field(default_factory=dict)
    stamp: StampRecord | None = None
    fail_stranded: bool = False
    labels: dict[str, str] = msgspec.field(default_factory=dict)

    @classmethod
    def of(cls, setting: SiteSetting) -> Self:
        return cls(
            pending_slots=setting.pending_slots,
            running_slots=setting.running_slots,
            state=setting.state,
            max_cores=setting.max_cores,
            max_memory=setting.max_memory,
            max_wall_time=setting.max_wall_time,
            task_types={name: SlotsRecord.of(slots) for name, slots in setting.task_types.items()},
            stamp=StampRecord.of(setting.stamp) if setting.stamp else None,
            fail_stranded=setting.fail_stranded,
            labels=setting.labels,
        )

    def restore(self) -> SiteSetting:
        return SiteSetting(
            pending_slots=self.pending_slots,
            running_slots=self.running_slots,
            state=self.state,
            max_cores=self.max_cores,
            max_memory=self.max_memory,
            max_wall_time=self.max_wall_time,
            task_types={name: slots.restore() for name, slots in self.task_types.items()},
            stamp=self.stamp.restore() if self.stamp else None,
            fail_stranded=self.fail_stranded,
            labels=self.labels,
        )


class SiteChangeRecord(Record, frozen=True):
    """A stored SiteChange."""

    state: SiteState = SiteState.NORMAL
    since: float | None = None
    opened: int = 0

    @classmethod
    def of(cls, change: SiteChange) -> Self:
        return cls(state=change.state, since=change.since, opened=change.opened)

    def restore(self) -> SiteChange:
        return SiteChange(state=self.state, since=self.since, opened=self.opened)


class DowntimeRecord(Record, frozen=True):
    """A stored Downtime."""

    state: SiteState
    start: float
    end: float | None
    stamp: StampRecord
    from_feed: bool = False
    cancelled: bool = False

    @classmethod
    def of(cls, downtime: Downtime) -> Self:
        stamp = StampRecord.of(downtime.stamp)
        return cls(downtime.state, downtime.start, downtime.end, stamp, downtime.from_feed, downtime.cancelled)

    def restore(self) -> Downtime:
        return Downtime(self.state, self.start, self.end, self.stamp.restore(), self.from_feed, self.cancelled)


class AutoDrainRecord(Record, frozen=True):
    """A stored AutoDrain."""

    until: float
    healthy_sites: tuple[str, ...] = ()
    active: bool = True

    @classmethod
    def of(cls, drain: AutoDrain) -> Self:
        return cls(until=drain.until, healthy_sites=drain.healthy_sites, active=drain.active)

    def restore(self) -> AutoDrain:
        return AutoDrain(until=self.until, healthy_sites=self.healthy_sites, active=self.active)


class CapabilitiesRecord(Record, frozen=True):
    """Stored BackendCapabilities."""

    sites: tuple[str, ...] | None = None
    ladder: dict[int, int] | None = None
    classads: bool = True
    default_sites: tuple[str, ...] | None = None
    judged_at: str = "any"
    measures_after_seconds: int = 0

    @classmethod
    def of(cls, capabilities: BackendCapabilities) -> Self:
        return cls(
            sites=capabilities.sites,
            ladder=capabilities.priority_levels,
            classads=capabilities.classads,
            default_sites=capabilities.default_sites,
            judged_at=capabilities.judged_at.value,
            measures_after_seconds=capabilities.measures_after_seconds,
        )

    def restore(self) -> BackendCapabilities:
        return BackendCapabilities(
            sites=self.sites,
            priority_levels=self.ladder,
            classads=self.classads,
            default_sites=self.default_sites,
            judged_at=JudgedAt(self.judged_at),
            measures_after_seconds=self.measures_after_seconds,
        )
