"""A site as it stands now, and whether a job may start there."""

from collections.abc import Collection
from enum import Enum, auto
from typing import TypeVar

import msgspec
from msgspec.structs import asdict, replace

from wmcore_lite.config.schema import Config, SiteLimits, SiteOptions, SiteState, Slots
from wmcore_lite.parameters.resources import Resources
from wmcore_lite.policy.controls import Controls, Downtime, SiteChange, Stamp
from wmcore_lite.policy.downtimes import Phase, phase_at
from wmcore_lite.policy.size_limits import SizeLimit
from wmcore_lite.wording import timestamp

S = TypeVar("S", bound=Slots)


class Site(msgspec.Struct, frozen=True):
    """A site as it stands: the config, with the feed on top of that, and the operator's settings on top of both."""

    name: str
    limits: SiteLimits = SiteLimits()
    options: SiteOptions = SiteOptions()
    change: SiteChange = SiteChange()
    source: str | None = None  # The layer that gave the state: config, feed or operator.
    stamp: Stamp | None = None
    fail_stranded: bool = False
    downtime: Downtime | None = None  # The one that gives it its state now, if one does.
    phase: Phase = Phase()

    @property
    def state(self) -> SiteState:
        return self.downtime.state if self.downtime else self.usual_state

    @property
    def usual_state(self) -> SiteState:
        """Its state but for any downtime."""
        return self.limits.state or SiteState.NORMAL

    @property
    def limits_size(self) -> bool:
        return bool(self.limits.max_cores or self.limits.max_memory or self.limits.max_wall_time)

    @property
    def has_slots(self) -> bool:
        every = (self.limits, *self.limits.task_types.values())
        return any(slots.pending_slots or slots.running_slots for slots in every)

    def slots(self, task_type: str) -> Slots:
        return self.limits.task_types.get(task_type, Slots())


def overlaid(below: S, above: Slots) -> S:
    """`below`, with whatever `above` states. Slots by task type are merged one by one."""
    keys = below.__struct_fields__
    stated = {key: value for key, value in asdict(above).items() if key in keys and value is not None}
    if isinstance(below, SiteLimits) and isinstance(above, SiteLimits):
        by_type = dict(below.task_types)
        for name, slots in above.task_types.items():
            by_type[name] = overlaid(by_type.get(name, Slots()), slots)
        stated["task_types"] = by_type
    return replace(below, **stated)


def sites_in_force(config: Config, controls: Controls, now: float) -> dict[str, Site]:
    names = {*config.sites, *controls.feed, *controls.sites, *controls.site_changes, *controls.downtimes}
    sites = {name: _site_in_force(name, config, controls) for name in sorted(names)}
    for name, downtimes in controls.downtimes.items():
        sites[name] = _in_phase(sites[name], phase_at(downtimes, now, config.agent.poll_interval))
    return sites


def _in_phase(site: Site, phase: Phase) -> Site:
    """A downtime never opens a site that is closed further."""
    downtime = phase.current
    states = list(SiteState)
    if downtime is None or states.index(downtime.state) <= states.index(site.usual_state):
        return replace(site, phase=phase)
    source = "feed" if downtime.from_feed else "operator"
    return replace(site, phase=phase, downtime=downtime, source=source, stamp=downtime.stamp)


def _site_in_force(name: str, config: Config, controls: Controls) -> Site:
    options = config.sites.get(name, SiteOptions())
    site = Site(
        name,
        limits=overlaid(SiteLimits(), options),
        options=options,
        change=controls.site_changes.get(name, SiteChange()),
        source="config" if options.state else None,
    )
    for source, layer in (("feed", controls.feed), ("operator", controls.sites)):
        setting = layer.get(name)
        if setting is None:
            continue
        site = replace(site, limits=overlaid(site.limits, setting))
        if setting.state:
            site = replace(site, source=source, stamp=setting.stamp, fail_stranded=setting.fail_stranded)
    return site


class Cause(Enum):
    """The kinds of Block."""

    TOO_LARGE = auto()
    NO_QUEUE = auto()
    HELD = auto()
    STATE = auto()
    NO_SLOTS = auto()
    DOWNTIME = auto()  # One that is to come, or whose end is known.
    PAUSED = auto()


class Block(msgspec.Struct, frozen=True):
    """What keeps a job from one site."""

    site: Site
    cause: Cause
    reason: str
    option: str | None = None  # The command-line option that would lift it.
    reason_for_any_size: str | None = None  # If `reason` has the job's own figure.
    until: float | None = None  # When it lifts by itself.


def block_by_size(site: Site, limit: SizeLimit, needs: Resources) -> Block | None:
    excess = limit.excess(needs)
    if excess is None:
        return None
    reason = f"it needs {excess.needed}, and {site.name} allows {excess.allowed}"
    for_any_size = f"it needs more {excess.kind} than the {excess.allowed} that {site.name} allows"
    return Block(site, Cause.TOO_LARGE, reason, excess.option, for_any_size)


def block_by_coming_downtime(site: Site, downtime: Downtime) -> Block:
    reason = f"its wall time would run into the downtime of {site.name} from {timestamp(downtime.start)}"
    if downtime.end is not None:
        reason += f" until {timestamp(downtime.end)}"
    return Block(site, Cause.DOWNTIME, reason, until=downtime.end)


def is_closed_to(task_type: str, state: SiteState, drain_exempt: Collection[str]) -> bool:
    exempt = state is SiteState.DRAINING and task_type in drain_exempt
    return state is not SiteState.NORMAL and not exempt


def block_at(site: Site, task_type: str, drain_exempt: Collection[str]) -> Block | None:
    """What keeps a job of any size off a site's list. A site that is merely full stays on it."""
    if is_closed_to(task_type, site.state, drain_exempt):
        end = site.downtime.end if site.downtime else None
        if end is None or is_closed_to(task_type, site.usual_state, drain_exempt):
            return Block(site, Cause.STATE, f"{site.name} is {site.state}")
        return Block(site, Cause.DOWNTIME, f"{site.name} is {site.state} until {timestamp(end)}", until=end)
    kind = _kind_without_slots(site.limits)
    if kind:
        return Block(site, Cause.NO_SLOTS, f"{site.name} has 0 {kind} slots", f"--{kind}-slots N")
    kind = _kind_without_slots(site.slots(task_type))
    if kind:
        reason = f"{site.name} has 0 {kind} slots for {task_type}"
        return Block(site, Cause.NO_SLOTS, reason, f"--task-type {task_type} --{kind}-slots N")
    return None


def _kind_without_slots(slots: Slots) -> str | None:
    if slots.pending_slots == 0:
        return "pending"
    if slots.running_slots == 0:
        return "running"
    return None
