"""Partitionable slots, and what running jobs have taken from them."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from wmcore_lite.shim.common import ads, identity
from wmcore_lite.shim.common.ads import Attributes
from wmcore_lite.shim.common.records import DynamicSlot

MEMORY_PER_CORE = 4000
AMPLE_DISK = 10**12

_POLICY = ads.from_expressions(
    {
        "Start": "isUndefined(TARGET.DESIRED_Sites) || stringListMember(GLIDEIN_CMSSite, TARGET.DESIRED_Sites)",
        "WithinResourceLimits": " && ".join(
            [f"MY.{name} > 0 && TARGET.Request{name} <= MY.{name}" for name in ("Cpus", "Memory", "Disk")]
            + ["(TARGET.RequestGPUs is undefined || TARGET.RequestGPUs <= MY.GPUs)"]
        ),
        "Requirements": "START && (WithinResourceLimits)",
        "SlotWeight": "Cpus",
    }
)
_LIMITS = {_POLICY["requirements"], _POLICY["withinresourcelimits"]}
_STOCK = {
    "MyType": "Machine",
    "TargetType": "Job",
    "OpSys": "LINUX",
    "OpSysLegacy": "LINUX",
    "HasFileTransfer": True,
    "PartitionableSlot": True,
    "SlotType": "Partitionable",
    "SlotID": 1,
    "State": "Unclaimed",
    "Activity": "Idle",
    "Rank": 0.0,
    "MaxJobRetirementTime": 0,
    "FileSystemDomain": identity.DOMAIN,
    "UidDomain": identity.DOMAIN,
}


@dataclasses.dataclass(frozen=True, eq=False)
class MachineType:
    """What the machines of one `add_site` call have in common."""

    site: str
    cpus: int
    memory: int
    disk: int
    gpus: Mapping[str, Mapping[str, object]]
    attributes: Attributes


def define_machine_type(
    site: str,
    cpus: int,
    memory: int,
    disk: int,
    arch: str = "X86_64",
    gpus: Sequence[Mapping[str, object]] = (),
    extra: Mapping[str, object] | None = None,
) -> MachineType:
    devices = {f"GPU-{index:08x}": dict(properties) for index, properties in enumerate(gpus)}
    totals = {"Cpus": cpus, "Memory": memory, "Disk": disk, "GPUs": len(devices)}
    values = {
        **_STOCK,
        **identity.versions(),
        "GLIDEIN_CMSSite": site,
        "Arch": arch,
        **{prefix + name: total for prefix in ("", "Total", "TotalSlot") for name, total in totals.items()},
        **_gpu_values(devices),
        **(extra or {}),
    }
    for name in values:
        if not ads.is_attribute_name(name):
            raise ValueError(f"{name!r} cannot be the name of a machine attribute")
    return MachineType(site, cpus, memory, disk, devices, _POLICY | ads.from_values(values))


def gpu_attribute(device: str) -> str:
    return "GPUs_" + device.replace("-", "_")


def _gpu_values(devices: dict[str, dict[str, object]]) -> dict[str, object]:
    """An ad for each device, and the properties on which all agree."""
    first = next(iter(devices.values()), {})
    common = {name: value for name, value in first.items() if all(each.get(name) == value for each in devices.values())}
    values = {f"GPUs_{name}": value for name, value in common.items()}
    for device, properties in devices.items():
        values[gpu_attribute(device)] = {"Id": device, **properties}
    return values


def _resources(cpus: int, memory: int, disk: int, gpus: Sequence[str]) -> Attributes:
    available = ads.from_expressions({"AvailableGPUs": "{" + ",".join(map(gpu_attribute, gpus)) + "}"})
    return ads.from_values({"Cpus": cpus, "Memory": memory, "Disk": disk, "GPUs": len(gpus)}) | available


def dynamic_slot_ad(machine_type: MachineType, slot: DynamicSlot) -> Attributes:
    names = {"Name": slot.name, "Machine": slot.machine, "SlotType": "Dynamic", "DynamicSlot": True}
    ad = machine_type.attributes | _resources(slot.cpus, slot.memory, slot.disk, slot.gpus) | ads.from_values(names)
    del ad["partitionableslot"]
    if slot.gpus:
        ad |= ads.from_values({"AssignedGPUs": ",".join(slot.gpus)})
    return ad


class Machine:
    """One partitionable slot. Its `cpus`, `memory`, `disk` and `gpus` are those that are still free."""

    def __init__(self, name: str, machine_type: MachineType) -> None:
        self.name = name
        self.type = machine_type
        self.cpus = machine_type.cpus
        self.memory = machine_type.memory
        self.disk = machine_type.disk
        self.gpus = list(machine_type.gpus)
        # The pool's `generation` when this machine last had resources returned to it.
        self.generation = 0
        self._slot_numbers: set[int] = set()
        self.accepting = True
        lines = self.attributes().values()
        self.empty_ad = ads.to_classad(lines)
        self._ad = ads.to_classad(lines)
        self._ad_is_current = True

    @property
    def is_open(self) -> bool:
        return self.accepting and min(self.cpus, self.memory, self.disk) > 0

    def attributes(self) -> Attributes:
        names = ads.from_values({"Name": f"slot1@{self.name}", "Machine": self.name})
        return self.type.attributes | names | self._free()

    def _free(self) -> Attributes:
        return _resources(self.cpus, self.memory, self.disk, self.gpus)

    def ad(self) -> Any:
        if not self._ad_is_current:
            free = ads.to_classad(self._free().values())
            for name in free:
                self._ad[name] = free.lookup(name)
            self._ad_is_current = True
        return self._ad

    def free_slot_number(self) -> int:
        return next(itertools.filterfalse(self._slot_numbers.__contains__, itertools.count(1)))

    def take(self, slot: DynamicSlot) -> None:
        self._adjust(slot, -1)
        self.gpus = [device for device in self.gpus if device not in slot.gpus]
        self._slot_numbers.add(slot.number)

    def give_back(self, slot: DynamicSlot) -> None:
        self._adjust(slot, +1)
        self.gpus = [device for device in self.type.gpus if device in self.gpus or device in slot.gpus]
        self._slot_numbers.discard(slot.number)

    def _adjust(self, slot: DynamicSlot, sign: int) -> None:
        self.cpus += sign * slot.cpus
        self.memory += sign * slot.memory
        self.disk += sign * slot.disk
        self._ad_is_current = False


class Policy(NamedTuple):
    """What the expressions of a pool's machines ask about a job."""

    # The attribute names that they may look up in a job.
    references: tuple[str, ...] = ()
    # The same, leaving out the stock limits on resources and the stock SlotWeight.
    other_references: tuple[str, ...] = ()
    has_stock_limits: bool = True

    def including(self, machine_type: MachineType) -> "Policy":
        lines = set(machine_type.attributes.values())
        others = lines - _LIMITS - {_POLICY["slotweight"]}
        return Policy(
            tuple(sorted(ads.all_references(lines).union(self.references))),
            tuple(sorted(ads.all_references(others).union(self.other_references))),
            self.has_stock_limits and lines.issuperset(_LIMITS),
        )


class Machines:
    """All the pool's machines, and which of them could take another job."""

    def __init__(self) -> None:
        self.by_name: dict[str, Machine] = {}
        self.open: dict[str, Machine] = {}
        self.per_site: dict[str, int] = {}
        self.policy = Policy()
        # Grows whenever a machine gains resources. Until then, jobs that found no room will find none.
        self.generation = 0
        self.running = 0

    def add(self, machine_type: MachineType, count: int, occupied: Sequence[DynamicSlot]) -> list[Machine]:
        self.policy = self.policy.including(machine_type)
        first = self.per_site.get(machine_type.site, 0) + 1
        self.per_site[machine_type.site] = first + count - 1
        names = [f"node{number}.{machine_type.site}.{identity.DOMAIN}" for number in range(first, first + count)]
        added = {name: Machine(name, machine_type) for name in names}
        for slot in occupied:
            if slot.machine in added:
                added[slot.machine].take(slot)
        self.by_name |= added
        for machine in added.values():
            self._next_generation(machine)
        return list(added.values())

    def gained_since(self, generation: int) -> list[Machine]:
        """The open machines that have had resources returned to them since then."""
        return [machine for machine in self.open.values() if machine.generation > generation]

    def set_accepting(self, machine: Machine, accepting: bool) -> None:
        if machine.accepting != accepting:
            machine.accepting = accepting
            self.open.pop(machine.name, None)
            self._next_generation(machine)

    def occupy(self, slot: DynamicSlot) -> None:
        self.running += 1
        machine = self.by_name.get(slot.machine)
        if machine:
            machine.take(slot)
            if not machine.is_open:
                self.open.pop(machine.name, None)

    def vacate(self, slot: DynamicSlot) -> None:
        self.running -= 1
        machine = self.by_name.get(slot.machine)
        if machine:
            machine.give_back(slot)
            self._next_generation(machine)

    def _next_generation(self, machine: Machine) -> None:
        self.generation += 1
        machine.generation = self.generation
        if machine.is_open:
            self.open[machine.name] = machine
