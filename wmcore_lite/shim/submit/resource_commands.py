"""The submit commands that ask for memory, disk, GPUs and other resources."""

import re
from pathlib import Path

from wmcore_lite.shim.submit.values import Commands, Translation, expression, size
from wmcore_lite.submit_language import keywords
from wmcore_lite.submit_language.values import KIB, MIB

_SIZES = {
    "request_memory": ("RequestMemory", MIB),
    "request_disk": ("RequestDisk", KIB),
    "image_size": ("ImageSize", KIB),
    "disk_usage": ("DiskUsage", KIB),
}
_NOT_CUSTOM = {"request_cpus", "request_gpus", *_SIZES, *keywords.NO_EFFECT}
_GPU_LIMITS = {
    "gpus_minimum_capability": ("GPUsMinCapability", "Capability >="),
    "gpus_maximum_capability": ("GPUsMaxCapability", "Capability <="),
    "gpus_minimum_memory": ("GPUsMinMemory", "GlobalMemoryMb >="),
    "gpus_minimum_runtime": ("GPUsMinRuntime", "MaxSupportedVersion >="),
}
RESOURCE_COMMANDS = ("request_*", *_SIZES)
GPU_COMMANDS = ("request_gpus", "require_gpus", *_GPU_LIMITS)


def resources(commands: Commands, _cwd: Path) -> Translation:
    for key, (name, unit) in _SIZES.items():
        if key in commands:
            yield name, size(name, commands[key], unit)
    for key, text in commands.items():
        if key not in _NOT_CUSTOM:
            name = key.replace("request_", "Request", 1)
            yield name, expression(name, text)


def gpus(commands: Commands, _cwd: Path) -> Translation:
    if "request_gpus" not in commands:
        return
    clauses = []
    for key, (name, comparison) in _GPU_LIMITS.items():
        if key in commands:
            yield name, _gpu_limit(name, commands[key])
            clauses.append(f"{comparison} {name}")
    required = commands.get("require_gpus")
    if required and clauses:
        required = f"({required})"
    if required:
        clauses.insert(0, required)
    if clauses:
        yield "RequireGPUs", expression("RequireGPUs", " && ".join(clauses))


def _gpu_limit(name: str, text: str) -> str:
    if name == "GPUsMinMemory":
        return size(name, text, MIB)
    version = re.fullmatch(r"(\d{1,3})(?:\.(\d+))?", text)
    if name == "GPUsMinRuntime" and version:
        # CUDA numbers its version 12.4 as 12040.
        major, minor = version.groups("0")
        return str(int(major) * 1000 + int(minor) * 10)
    return expression(name, text)
