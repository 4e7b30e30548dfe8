"""What to tell someone whose job dict has a key that we do not know."""

import difflib
from collections.abc import Iterable

from wmcore_lite.jobs.job import fold_key

# What HTCondor, Slurm and everyday speech call our keys.
_OTHER_NAMES = {
    "numberOfCores": "cores cpus cpu ncores ncpus num_cores num_cpus request_cpus cpus_per_task threads Multicore",
    "estimatedMemoryUsage": "memory mem ram memory_mb request_memory max_memory",
    "estimatedJobTime": "time wall_time run_time time_limit duration seconds max_wall_time MaxWallTimeMins",
    "estimatedDiskUsage": "disk disk_kb request_disk",
    "requiresGPU": "gpu",
    "gpus": "ngpus num_gpus request_gpus",
    "after": "parent parents depends depends_on dependency dependencies needs",
    "container_image": "container image docker_image singularity_image SingularityImage apptainer",
    "max_retries": "retry retries",
    "executable": "command cmd exe script program",
    "arguments": "args argv",
    "environment": "env",
    "input_files": "input inputs transfer_input_files",
    "output_files": "outputs transfer_output_files",
    "cache_dir": "initialdir output error stdout stderr",
    "possibleSites": "site sites DESIRED_Sites siteWhitelist siteBlacklist queue partition",
    "wf_priority": "priority prio JobPrio RequestPriority",
    "jobExtraMatchRequirements": "requirements",
    "campaignName": "campaign",
    "swVersion": "CMSSWVersion release",
    "proxyPath": "proxy x509userproxy",
    "name": "job_name",
}

# Someone who only renamed the key would get these wrong.
_NOTES = {
    "estimatedMemoryUsage": "It is in MB.",
    "estimatedJobTime": "It is in seconds.",
    "estimatedDiskUsage": "It is in KB.",
    "requiresGPU": "It is required, optional or forbidden.",
    "executable": "It is a path, and the rest of a command goes in arguments.",
    "cache_dir": "It is the folder that receives the job's output.",
    "possibleSites": "It lists the sites where the job may run.",
}
_LIKENESS_OF_A_TYPO = 0.85  # Any lower, and keys that only share a few letters pass for typos.


def key_hint(typed: str, keys: Iterable[str]) -> str:
    """The end of the warning about an unknown key; empty when no key is likely to be meant."""
    meant: dict[str, str] = {}
    for key, names in _OTHER_NAMES.items():
        meant |= dict.fromkeys(map(fold_key, names.split()), key)
    meant |= {fold_key(key): key for key in keys}
    nearest = difflib.get_close_matches(fold_key(typed[:200]), meant, n=1, cutoff=_LIKENESS_OF_A_TYPO)
    if not nearest:
        return ""
    key = meant[nearest[0]]
    return f"; did you mean {key}? {_NOTES.get(key, '')}".rstrip()
