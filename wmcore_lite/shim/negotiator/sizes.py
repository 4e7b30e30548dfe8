"""The memory and disk that a job asks for, where plain numbers can decide whether it fits.

A production queue has nearly as many sizes as jobs. If only the stock limits look at a job's size, the rest of its ad
is matched once for all sizes. Whatever this module cannot prove is left to the ClassAd engine.
"""

import functools
import math
import re
from typing import NamedTuple

from wmcore_lite.clauses import conjuncts
from wmcore_lite.shim.common import ads
from wmcore_lite.shim.common.ads import Attributes, Lines
from wmcore_lite.shim.startd.machines import Policy

PRIORITIES = ("prejobprio1", "prejobprio2", "jobprio", "postjobprio1", "postjobprio2")
SITE_LISTS = ("desired_sites", "undesired_sites")
# What stands for the size in the ad that all sizes share.
NO_SIZE = ads.from_values({"RequestMemory": 0, "RequestDisk": 0})

# The clauses that submission adds. A machine's stock limits imply them.
_STOCK_CLAUSES = {
    "TARGET.Cpus >= RequestCpus",
    "TARGET.Memory >= RequestMemory",
    "TARGET.Disk >= RequestDisk",
    'versionGE(split(TARGET.CondorVersion)[1],"25.12.0") || (TARGET.Disk >= RequestDisk)',
}
_NO_GPUS = (None, "RequestGPUs = 0", "RequestGPUs = undefined")
_UNFORESEEABLE = {ads.CLOCK, ads.RANDOM, ads.ANY_ATTRIBUTE}
_SEES_SIZE = {*NO_SIZE, "requirements", "withinresourcelimits"} | _UNFORESEEABLE
_SEES_FREE_RESOURCES = {"cpus", "memory", "disk", "gpus", "availablegpus", "slotweight"}
_NAMES_MACHINE = {"name", "machine"}
_OTHER_SCOPE = re.compile(r"\b(?:target|other)\b", re.IGNORECASE)
_SWITCH = re.compile(r"ifThenElse\((?P<flag>\w+),(?P<on>.*),(?P<off>\w+)\)")


class Amount(NamedTuple):
    """How much of one resource a job asks of any machine, and the definitions that say so."""

    value: float
    definitions: Lines


class Size(NamedTuple):
    """A job's RequestMemory and RequestDisk."""

    memory: Amount
    disk: Amount


@functools.lru_cache(maxsize=4096)
def fixed_cpus(shared: Lines, policy: Policy) -> Amount | None:
    """The RequestCpus of jobs that have these definitions in common. None if their sizes cannot be set apart."""
    job = ads.from_lines(shared)
    if job.get("requestgpus") not in _NO_GPUS or not _only_limits_see_size(job, policy):
        return None
    return _amount("requestcpus", job | _without_resizing(job))


def size_of(job: Attributes, cpus: Amount) -> Size | None:
    """None if it may differ from one machine to another."""
    job = job | {"requestcpus": f"RequestCpus = {cpus.value!r}"}
    memory = _amount("requestmemory", job)
    disk = _amount("requestdisk", job)
    if memory is None or disk is None:
        return None
    return Size(memory, disk)


def _only_limits_see_size(job: Attributes, policy: Policy) -> bool:
    """Whether a machine that suits the job when empty still does, for as long as it has room."""
    if not policy.has_stock_limits or not _NAMES_MACHINE.isdisjoint(policy.other_references):
        return False
    if not _SEES_SIZE.isdisjoint(ads.reachable(("rank", "requestcpus", "requiregpus"), job)):
        return False
    names = {*PRIORITIES, *SITE_LISTS, *policy.other_references}
    for clause in conjuncts(ads.text_of(job.get("requirements", "Requirements = false"))):
        if clause not in _STOCK_CLAUSES:
            names.update(ads.references(clause))
    return (_SEES_SIZE | _SEES_FREE_RESOURCES).isdisjoint(ads.reachable(sorted(names), job))


def _without_resizing(job: Attributes) -> Attributes:
    """A CMS job's RequestCpus mentions the machine even where its flag for resizing is off."""
    switch = _SWITCH.fullmatch(ads.text_of(job.get("requestcpus", "")))
    if not switch or ads.parse(switch["on"]) is None:
        return {}
    if ads.text_of(job.get(switch["flag"].lower(), "")) != "false":
        return {}
    return ads.from_expressions({"RequestCpus": switch["off"]})


def _amount(name: str, job: Attributes) -> Amount | None:
    names = ads.reachable((name,), job)
    definitions = ads.definitions(names, job)
    # What the job does not define is looked up in the machine.
    if len(definitions) < len(names):
        return None
    return _evaluated(definitions)


@functools.lru_cache(maxsize=8192)
def _evaluated(definitions: Lines) -> Amount | None:
    """The value of the first definition, if the others are all that it rests on."""
    job = ads.from_lines(definitions)
    if _OTHER_SCOPE.search(";".join(definitions)) or not job.keys().isdisjoint(_UNFORESEEABLE | _NAMES_MACHINE):
        return None
    value = ads.evaluate(ads.text_of(definitions[0]), job, 0)
    if type(value) not in (int, float) or not math.isfinite(value):
        return None
    return Amount(value, definitions)
