"""Many descriptions in one file for condor_submit."""

from collections.abc import Iterable, Iterator

from wmcore_lite.parameters.description import Description
from wmcore_lite.parameters.quoting import UNDEFINED

_RESETS = {"arguments": '""', "request_disk": "$(JOB_DEFAULT_REQUESTDISK:DiskUsage)"}
_STRING_ATTRIBUTES = {
    "transfer_input_files": "TransferInput",
    "transfer_output_files": "TransferOutput",
    "x509userproxy": "x509userproxy",
}
_GPU_BOUNDS = {
    "gpus_minimum_capability": ("GPUsMinCapability", "Capability >="),
    "gpus_maximum_capability": ("GPUsMaxCapability", "Capability <="),
    "gpus_minimum_memory": ("GPUsMinMemory", "GlobalMemoryMb >="),
    "gpus_minimum_runtime": ("GPUsMinRuntime", "MaxSupportedVersion >="),
}


def submit_file(descriptions: Iterable[Description]) -> Iterator[str]:
    """A block of text for each job.

    condor_submit hands a job's commands on to the next, and what they put in its ad even once they are cleared.
    So each block clears the commands that it lacks, and states every attribute that an earlier job may hand on.
    """
    earlier_commands: Description = {}
    inherited: Description = {}
    for description in descriptions:
        optional = _optional_attributes(description)
        resets = {key: _reset(key) for key in earlier_commands if key not in description}
        restated = {f"My.{name}": optional.get(name, UNDEFINED) for name in inherited}
        yield _block(description | resets | restated)
        earlier_commands |= description
        inherited |= optional


def _reset(key: str) -> str:
    return UNDEFINED if key.startswith("My.") else _RESETS.get(key, "")


def _block(commands: Description) -> str:
    lines = [f"{key} = {value}".rstrip() for key, value in commands.items()]
    return "\n".join(lines) + "\nqueue\n"


def _optional_attributes(description: Description) -> Description:
    attributes = {}
    for command, name in _STRING_ATTRIBUTES.items():
        if command in description:
            escaped = description[command].replace('"', '\\"')
            attributes[name] = f'"{escaped}"'
    if description["transfer_executable"] == "false":
        attributes["TransferExecutable"] = "false"
    conditions = []
    for command, (name, comparison) in _GPU_BOUNDS.items():
        bound = description.get(command)
        if not bound:
            continue
        if command == "gpus_minimum_runtime":
            bound = _cuda_version(bound)
        attributes[name] = bound
        conditions.append(f"{comparison} {name}")
    if description.get("request_gpus", "0") != "0":
        attributes["RequireGPUs"] = " && ".join(conditions) or "true"
    return attributes


def _cuda_version(version: str) -> str:
    major, minor = map(int, version.split("."))
    return str(major * 1000 + minor * 10)
