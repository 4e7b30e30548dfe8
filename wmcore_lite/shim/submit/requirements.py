"""The clauses that submission adds to a job's Requirements."""

import functools
import platform
import re
from collections.abc import Iterator

import htcondor2

from wmcore_lite.shim.common import ads
from wmcore_lite.shim.common.ads import Attributes
from wmcore_lite.shim.common.records import Universe
from wmcore_lite.shim.submit.values import expression

_ARCH = {"x86_64": "X86_64"}.get(platform.machine(), platform.machine())
_OPSYS_NAMES = {"opsys", "opsysandver", "opsyslongname", "opsysshortname", "opsysname", "opsyslegacy"}
_STANDARD_REQUESTS = {"requestcpus", "requestmemory", "requestdisk", "requestgpus"}
_SAME_FILE_SYSTEM = "(TARGET.FileSystemDomain == MY.FileSystemDomain)"
_is_number = re.compile(r"-?[0-9.]+(E[-+][0-9]+)?").fullmatch


def complete(given: str, job: Attributes) -> str:
    """The Requirements that were given, and a clause for each need of the job that they do not mention."""
    mentioned = _machine_attributes(given)
    clauses = []
    if given:
        clauses.append(f"({given})")
    clauses += _platform(mentioned)
    has_starter = ads.text_of(job["jobuniverse"]) == str(Universe.VANILLA.value)
    clauses += _resources(mentioned, job, has_starter)
    if _generates_custom_requirements():
        clauses += _custom_resources(mentioned, job)
    if has_starter:
        clauses += _file_transfer(mentioned, job)
    error_suffix = f"\nSubmit:0:Could not get attribute references from Requirements: ({given})\n"
    return expression("Requirements", " && ".join(clauses), error_suffix)


def _generates_custom_requirements() -> bool:
    setting = htcondor2.param.get("SUBMIT_GENERATE_CUSTOM_RESOURCE_REQUIREMENTS", True)
    return str(setting).lower() not in ("false", "0")


@functools.lru_cache(maxsize=1024)
def _machine_attributes(given: str) -> frozenset[str]:
    paths = ads.scoped_references(ads.parse(given) or "true")
    return frozenset(path.removeprefix("target.") for path in paths)


def _exceeds(job: Attributes, name: str, least: int) -> bool:
    """Whether a request is above a number, or is an expression and so may be."""
    return _defines_more(job.get(name, ""), least)


@functools.lru_cache(maxsize=256)
def _defines_more(definition: str, least: int) -> bool:
    text = ads.text_of(definition)
    return text not in ("", "false") and (not _is_number(text) or float(text) > least)


def _platform(mentioned: frozenset[str]) -> Iterator[str]:
    if "arch" not in mentioned:
        yield f'(TARGET.Arch == "{_ARCH}")'
    if mentioned.isdisjoint(_OPSYS_NAMES):
        yield '(TARGET.OpSys == "LINUX")'


def _resources(mentioned: frozenset[str], job: Attributes, has_starter: bool) -> Iterator[str]:
    # Unlike the others, disk and memory are added even where the job mentions them.
    if _exceeds(job, "requestdisk", 0):
        enough = "(TARGET.Disk >= RequestDisk)"
        if "disk" in mentioned or not has_starter:
            yield enough
        else:
            yield f'(versionGE(split(TARGET.CondorVersion)[1], "25.12.0") || {enough})'
    if _exceeds(job, "requestmemory", 0):
        yield "(TARGET.Memory >= RequestMemory)"
    if "cpus" not in mentioned and _exceeds(job, "requestcpus", 1):
        yield "(TARGET.Cpus >= RequestCpus)"
    if "gpus" not in mentioned and _exceeds(job, "requestgpus", 0):
        if "requiregpus" in job:
            yield "(countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= RequestGPUs)"
        else:
            yield "(TARGET.GPUs >= RequestGPUs)"


@functools.lru_cache(maxsize=64)
def _custom_requests(keys: tuple[str, ...]) -> list[str]:
    return sorted(key for key in keys if key.startswith("request") and key not in _STANDARD_REQUESTS)


def _custom_resources(mentioned: frozenset[str], job: Attributes) -> Iterator[str]:
    for key in _custom_requests(tuple(job)):
        if not _exceeds(job, key, 0):
            continue
        name = ads.name_of(job[key])
        resource = name[len("Request") :]
        is_resource = len(resource) > 1 and resource[0] != "_" and not ads.text_of(job[key]).startswith('"')
        if is_resource and resource.lower() not in mentioned:
            yield f"(TARGET.{resource} >= {name})"


def _file_transfer(mentioned: frozenset[str], job: Attributes) -> Iterator[str]:
    should = ads.value(job, "ShouldTransferFiles")
    if should == "NO":
        if "filesystemdomain" not in mentioned:
            yield _SAME_FILE_SYSTEM
    elif "hasfiletransfer" not in mentioned:
        can_transfer = "TARGET.HasFileTransfer"
        if _needs_recent_transfer(job):
            can_transfer += ' && versioncmp(split(TARGET.CondorVersion)[1],"8.9.7") >= 0'
        if should == "YES":
            yield f"({can_transfer})"
        else:
            yield f"({_SAME_FILE_SYSTEM} || ({can_transfer}))"


def _needs_recent_transfer(job: Attributes) -> bool:
    return ads.value(job, "PreserveRelativePaths") is True or ads.value(job, "WhenToTransferOutput") == "ON_SUCCESS"
