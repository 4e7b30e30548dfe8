"""The part of a queued job that can be steered, and the attributes that carry it."""

from collections.abc import Callable
from enum import Flag

import msgspec

from wmcore_lite.parameters import quoting
from wmcore_lite.parameters.resources import Resources
from wmcore_lite.parameters.transforms import Step


class Aspect(Flag):
    """A part of the settings that a scheduler may be able to change in place. Stores keep these values."""

    SITES = 1
    PRIORITY = 2
    RESOURCES = 4
    ACCOUNTING_GROUP = 8
    TRANSFORM = 16


NO_ASPECT = Aspect(0)
_PLACEMENT_FIELDS = {aspect: str(aspect.name).lower() for aspect in ~Aspect.RESOURCES}


class Sites(msgspec.Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """Where a job may start: at one of `only`, or, if that is None, anywhere but at `never`.

    `prefers_own` is for a job that was sent beyond its own sites.
    """

    only: tuple[str, ...] | None = None
    never: tuple[str, ...] = ()
    prefers_own: bool = False

    @property
    def nowhere(self) -> bool:
        return self.only == ()

    def allows(self, site: str) -> bool:
        if self.only is None:
            return site not in self.never
        return site in self.only


class Settings(msgspec.Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """What the agent steers in a queued job: its sites, priority, resources, accounting group and transform."""

    sites: Sites
    priority: int
    resources: Resources
    accounting_group: str | None = None
    transform: tuple[Step, ...] = ()


class Placement(msgspec.Struct, frozen=True, cache_hash=True):
    """A job's settings without its resources: where it may start, and how urgently. Many jobs share one."""

    sites: Sites
    priority: int
    accounting_group: str | None = None
    transform: tuple[Step, ...] = ()

    def with_resources(self, resources: Resources) -> Settings:
        return Settings(self.sites, self.priority, resources, self.accounting_group, self.transform)

    def differences(self, other: "Placement") -> Aspect:
        differing = NO_ASPECT
        for aspect, name in _PLACEMENT_FIELDS.items():
            if getattr(self, name) != getattr(other, name):
                differing |= aspect
        return differing

    def taking(self, other: "Placement", aspects: Aspect) -> "Placement":
        """This placement, with those aspects as `other` has them."""
        changes = {name: getattr(other, name) for aspect, name in _PLACEMENT_FIELDS.items() if aspect in aspects}
        return msgspec.structs.replace(self, **changes)


def steered_attributes(settings: Settings, aspects: Aspect, user: Callable[[], str]) -> dict[str, str]:
    """`user` gives the name that HTCondor accounts jobs to within a group."""
    attributes: dict[str, str] = {}
    if Aspect.SITES in aspects:
        attributes |= site_attributes(settings.sites)
    if Aspect.PRIORITY in aspects:
        attributes["JobPrio"] = str(settings.priority)
    if Aspect.ACCOUNTING_GROUP in aspects:
        group = settings.accounting_group
        attributes["AcctGroup"] = quoting.string(group)
        attributes["AccountingGroup"] = quoting.string(group)
        if group:
            attributes["AccountingGroup"] = quoting.string(f"{group}.{user()}")
    if Aspect.RESOURCES in aspects:
        attributes |= resource_attributes(settings.resources)
    return attributes


def site_attributes(sites: Sites) -> dict[str, str]:
    # An empty string closes every site, where an undefined list opens them all.
    desired = None
    if sites.only is not None:
        desired = ",".join(sites.only)
    return {
        "DESIRED_Sites": quoting.string(desired),
        "UNDESIRED_Sites": quoting.string_list(sites.never),
        "WMLite_PrefersOwnSites": quoting.literal(sites.prefers_own),
    }


def resource_attributes(resources: Resources) -> dict[str, str]:
    return {
        "OriginalCpus": str(resources.cores),
        "MinCores": str(resources.min_cores),
        "MaxCores": str(resources.max_cores),
        "OriginalMemory": str(resources.memory_mb),
        "ExtraMemory": str(resources.extra_memory_mb),
        "OriginalMaxWallTimeMins": str(resources.wall_minutes),
        "EstimatedSingleCoreMins": str(resources.single_core_minutes),
        "WMCore_ResizeJob": quoting.literal(resources.resizable),
    }


# For where their values do not matter.
ANY_RESOURCES = Resources(1, 1, 1, False, 1, 1, 1, 1)
STEERED_ATTRIBUTES = (*site_attributes(Sites()), *resource_attributes(ANY_RESOURCES))
