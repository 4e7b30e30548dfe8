"""Operating system, architecture and GPUs."""

import functools
from collections.abc import Mapping

from wmcore_lite.jobs.job import GpuNeeds, Job
from wmcore_lite.jobs.platforms import ARCHITECTURES
from wmcore_lite.parameters import quoting

_SYSTEMS = {
    **dict.fromkeys(("slc5", "slc6"), "rhel6"),
    "slc7": "rhel7",
    **dict.fromkeys(("el8", "cc8", "cs8", "alma8"), "rhel8"),
    **dict.fromkeys(("el9", "cs9"), "rhel9"),
}


def platform_parameters(job: Job, microarchitectures: Mapping[str, int]) -> dict[str, str]:
    required_os, architectures = _system_and_architectures(job.scram_archs)
    level = 0
    if "X86_64" in architectures:
        level = max([job.microarchitecture, *(microarchitectures.get(release, 0) for release in job.releases)])
    return {
        "My.REQUIRED_OS": quoting.string(required_os),
        "My.REQUIRED_ARCH": quoting.string_list(architectures),
        "My.REQUIRED_MINIMUM_MICROARCH": str(level),
        "My.CMSSW_Versions": quoting.string_list(job.releases),
    }


@functools.lru_cache(maxsize=1024)
def _system_and_architectures(scram_archs: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    if not scram_archs:
        return "any", ()
    platforms = [name.split("_") for name in scram_archs]
    systems = sorted({_SYSTEMS[parts[0]] for parts in platforms if parts[0] in _SYSTEMS})
    architectures = sorted({ARCHITECTURES[parts[1]] for parts in platforms})
    return ",".join(systems), tuple(architectures)


def gpu_count(job: Job) -> int:
    return job.gpus or int(job.gpu == "required")


def gpu_parameters(job: Job) -> dict[str, str]:
    needs = job.gpu_needs or GpuNeeds()
    lowest = highest = None
    if needs.capabilities:
        lowest, highest = needs.capabilities[0], needs.capabilities[-1]
    bounds = (
        ("My.DESIRED_GPUMemoryMB", "gpus_minimum_memory", needs.memory_mb),
        ("My.DESIRED_GPUMinimumCapability", "gpus_minimum_capability", lowest),
        ("My.DESIRED_GPUMaximumCapability", "gpus_maximum_capability", highest),
        ("My.DESIRED_GPURuntime", "gpus_minimum_runtime", needs.runtime),
    )
    count = gpu_count(job)
    parameters = {"My.RequiresGPU": str(min(count, 1)), "request_gpus": str(count)}
    for attribute, command, bound in bounds:
        parameters[attribute] = str(bound or quoting.UNDEFINED)
        if bound and count:
            parameters[command] = str(bound)
    return parameters
