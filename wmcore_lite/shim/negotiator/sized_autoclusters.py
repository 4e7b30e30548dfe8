"""Autoclusters whose jobs differ in memory and disk."""

import bisect
from collections.abc import Collection, Hashable, Iterator

from wmcore_lite.shim.common.ads import Lines
from wmcore_lite.shim.common.records import DynamicSlot, JobId
from wmcore_lite.shim.negotiator.autoclusters import DISK_STEP, MEMORY_STEP, AutoCluster, Request, rounded_up
from wmcore_lite.shim.negotiator.sizes import Size
from wmcore_lite.shim.startd.machines import Machine, MachineType


class SizedAutoCluster(AutoCluster):
    """Idle jobs that look alike but for their sizes. Its ad has no size, and each job's is compared as numbers."""

    def __init__(self, signature: Lines, now: float, cpus: float) -> None:
        super().__init__(signature, now)
        self._cpus = cpus
        self._sizes: dict[JobId, Size] = {}
        # Sorted, so that a machine too full for the least of them is passed over at once.
        self._memories: list[float] = []
        self._disks: list[float] = []

    def add_sized(self, job_id: JobId, size: Size) -> None:
        self.add(job_id)
        self._sizes[job_id] = size
        bisect.insort(self._memories, size.memory.value)
        bisect.insort(self._disks, size.disk.value)
        # It may fit where the others did not.
        self.rejected_generation = 0

    def remove(self, job_id: JobId) -> None:
        super().remove(job_id)
        size = self._sizes.pop(job_id)
        del self._memories[bisect.bisect(self._memories, size.memory.value) - 1]
        del self._disks[bisect.bisect(self._disks, size.disk.value) - 1]

    def size(self, job_id: JobId) -> Hashable:
        return self._sizes[job_id]

    def _fits(self, memory: float, disk: float, room: Machine | MachineType) -> bool:
        return self._cpus <= room.cpus and memory <= room.memory and disk <= room.disk

    def _job_fits(self, job_id: JobId, room: Machine | MachineType) -> bool:
        memory, disk = self._sizes[job_id]
        return self._fits(memory.value, disk.value, room)

    def may_have_room(self, machine: Machine) -> bool:
        return self._fits(self._memories[0], self._disks[0], machine)

    def matches_now(self, job_id: JobId, machine: Machine) -> bool:
        return self._job_fits(job_id, machine) and machine.is_open

    def next_to_try(self, tried: JobId, machines: list[Machine], *, matched: bool) -> JobId | None:
        """Those that fit none of the machines are passed over."""
        machines[:] = filter(self.may_have_room, machines)
        if not machines:
            return None
        most_memory = max(machine.memory for machine in machines)
        most_disk = max(machine.disk for machine in machines)
        for position in range(bisect.bisect(self.job_ids, tried), len(self.job_ids)):
            job_id = self.job_ids[position]
            memory, disk = self._sizes[job_id]
            if memory.value <= most_memory and disk.value <= most_disk:
                return job_id
        return None

    def unmatched(self, machines: Collection[Machine]) -> Iterator[JobId]:
        types = {machine.type for machine in machines if self.matches_when_empty(machine)}
        if any(self._fits(self._memories[-1], self._disks[-1], each) for each in types):
            return
        for job_id in self.job_ids:
            if not any(self._job_fits(job_id, each) for each in types):
                yield job_id

    def carve_slot(self, job_id: JobId, machine: Machine) -> DynamicSlot:
        request = self.request(job_id)
        return DynamicSlot(
            machine.name,
            machine.free_slot_number(),
            cpus=request.cpus,
            memory=min(rounded_up(request.memory, MEMORY_STEP), machine.memory),
            disk=min(rounded_up(request.disk, DISK_STEP), machine.disk),
            gpus=[],
        )

    def request(self, job_id: JobId) -> Request:
        memory, disk = self._sizes[job_id]
        return Request(max(rounded_up(self._cpus), 1), rounded_up(memory.value), rounded_up(disk.value), gpus=0)
