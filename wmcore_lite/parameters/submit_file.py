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
    commands: Description = {}
    handed_on: Description = {}
    for description in descriptions:
        optional = _optional_attributes(description)
        lines = description | {key: _RESETS.get(key, "") for key in commands if key not in description}
        lines |= {f"My.{name}": optional.get(name, UNDEFINED) for name in handed_on}
        yield "".join(f"{key} = {value}".rstrip() + "\n" for key, value in lines.items()) + "queue\n"
        commands |= description
        handed_on |= optional


def _optional_attributes(description: Description) -> Description:
    attributes = {
        name: '"' + description[command].replace('"', '\\"') + '"'
        for command, name in _STRING_ATTRIBUTES.items()
        if command in description
    }
    if description["transfer_executable"] == "false":
        attributes["TransferExecutable"] = "false"
    conditions = []
    for command, (name, comparison) in _GPU_BOUNDS.items():
        if bound := description.get(command):
            attributes[name] = _cuda_version(bound) if command == "gpus_minimum_runtime" else bound
            conditions.append(f"{comparison} {name}")
    if description.get("request_gpus", "0") != "0":
        attributes["RequireGPUs"] = " && ".join(conditions) or "true"
    return attributes


def _cuda_version(version: str) -> str:
    major, minor = map(int, version.split("."))
    return str(major * 1000 + minor * 10)
