"""Whether a job could match any machine, were that machine empty."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from wmcore_lite.parameters.settings import STEERED_ATTRIBUTES
from wmcore_lite_plugins.condor import ads
from wmcore_lite_plugins.condor.schedd import Ad, ScheddClient

_SIGNIFICANT = (
    *(*STEERED_ATTRIBUTES, "Requirements", "RequestDisk", "RequestGPUs", "REQUIRED_ARCH", "REQUIRED_OS"),
    *("DESIRED_GPUMemoryMB", "DESIRED_GPUMinimumCapability", "DESIRED_GPUMaximumCapability", "DESIRED_GPURuntime"),
    "WMAgent_SubTaskName",
)


def emptied(machine: Ad) -> Ad:
    if machine.get("PartitionableSlot") is True:
        for resource in ("Cpus", "Memory", "Disk", "GPUs"):
            if (total := ads.number(machine, f"TotalSlot{resource}")) is not None:
                machine[resource] = total
    return machine


def idle_look_alikes(client: ScheddClient, store_id: str) -> Iterator[tuple[Ad, list[str]]]:
    """One whole ad for each kind of idle job, with the tokens of all of that kind."""
    kinds: dict[tuple[str, ...], list[Ad]] = defaultdict(list)
    idle = f"{ads.ours(store_id)} && JobStatus == {ads.IDLE}"
    for ad in client.query(idle, [ads.TOKEN, "ClusterId", "ProcId", *_SIGNIFICANT]):
        kinds[tuple(repr(ad.get(name)) for name in _SIGNIFICANT)].append(ad)
    for first, *others in kinds.values():
        for whole in client.query(f"ClusterId == {first['ClusterId']} && ProcId == {first['ProcId']}", []):
            yield whole, [ad[ads.TOKEN] for ad in (first, *others)]


def matches_none(job: Ad, machines: Sequence[Ad]) -> bool:
    return not any(job.symmetricMatch(machine) for machine in machines)
