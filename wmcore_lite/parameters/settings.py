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
_FIELDS = {aspect: str(aspect.name).lower() for aspect in Aspect}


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
        return site not in self.never if self.only is None else site in self.only


class Settings(msgspec.Struct, frozen=True, omit_defaults=True, cache_hash=True):
    sites: Sites
    priority: int
    resources: Resources
    accounting_group: str | None = None
    transform: tuple[Step, ...] = ()

    def differences(self, other: "Settings") -> Aspect:
        return Aspect(sum(a.value for a, name in _FIELDS.items() if getattr(self, name) != getattr(other, name)))

    def taking(self, other: "Settings", aspects: Aspect) -> "Settings":
        return msgspec.structs.replace(self, **{_FIELDS[aspect]: getattr(other, _FIELDS[aspect]) for aspect in aspects})


def steered_attributes(settings: Settings, aspects: Aspect, user: Callable[[], str]) -> dict[str, str]:
    """`user` gives the name that HTCondor accounts jobs to within a group."""
    attributes = site_attributes(settings.sites) if Aspect.SITES in aspects else {}
    if Aspect.PRIORITY in aspects:
        attributes["JobPrio"] = str(settings.priority)
    if Aspect.ACCOUNTING_GROUP in aspects:
        group = settings.accounting_group
        attributes |= {
            "AcctGroup": quoting.string(group),
            "AccountingGroup": quoting.string(group and f"{group}.{user()}"),
        }
    return attributes | (resource_attributes(settings.resources) if Aspect.RESOURCES in aspects else {})


def site_attributes(sites: Sites) -> dict[str, str]:
    # An empty string closes every site, where an undefined list opens them all.
    return {
        "DESIRED_Sites": quoting.string(None if sites.only is None else ",".join(sites.only)),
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


STEERED_ATTRIBUTES = (*site_attributes(Sites()), *resource_attributes(Resources(1, 1, 1, False, 1, 1, 1, 1)))
