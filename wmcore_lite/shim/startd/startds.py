"""Each machine's startd: the states and ads of its slots, draining, and going offline."""

import collections
import dataclasses
import enum
from collections.abc import Collection, Iterator

from wmcore_lite.shim.common import ads, identity
from wmcore_lite.shim.common.ads import Attributes
from wmcore_lite.shim.common.records import DynamicSlot, Job, JobId, Status, format_job_id
from wmcore_lite.shim.startd import slot_state
from wmcore_lite.shim.startd.machines import Machine, Machines, dynamic_slot_ad
from wmcore_lite.shim.startd.slot_state import Phase, SlotChange, SlotState

_CHANGES_KEPT = 10_000


class Drain(enum.Enum):
    """The ways to drain a machine. Only a graceful drain gives jobs their retirement time."""

    GRACEFUL = enum.auto()
    FAST = enum.auto()


@dataclasses.dataclass(slots=True)
class ClaimedSlot:
    """A dynamic slot, with the job that runs in it."""

    job: Job
    slot: DynamicSlot
    state: SlotState
    started_at: float

    def retirement_end(self, machine: Machine, now: float) -> float:
        """Retirement counts from the job's start, and a job can ask for less than the machine offers."""
        job_ad = self.job.attributes()
        offered = ads.number(ads.value(machine.type.attributes, "MaxJobRetirementTime", now, job_ad))
        asked = ads.number(ads.value(job_ad, "MaxJobRetirementTime", now), offered)
        return self.started_at + min(offered, asked)

    @property
    def is_preempting(self) -> bool:
        return self.state.phase.state == "Preempting"


@dataclasses.dataclass(slots=True)
class Startd:
    """One machine's daemon: its slots, and what its administrator has asked of it."""

    machine: Machine
    # That of the partitionable slot.
    state: SlotState
    claimed_slots: dict[JobId, ClaimedSlot] = dataclasses.field(default_factory=dict)
    drain: Drain | None = None
    drain_request_id: int = 0
    resumes_when_drained: bool = False
    offline: bool = False
    is_owner: bool = False

    def start_draining(self, *, fast: bool, then_resume: bool) -> None:
        self.drain = Drain.FAST if fast else Drain.GRACEFUL
        self.drain_request_id += 1
        self.resumes_when_drained = then_resume

    def cancel_draining(self) -> None:
        self.drain = None

    def set_offline(self) -> None:
        self.offline = True

    def set_owner(self) -> None:
        self.is_owner = True

    def resume(self) -> None:
        self.drain = None
        self.offline = False
        self.is_owner = False

    def wanted_phase(self) -> Phase:
        """Where the partitionable slot belongs now."""
        if self.drain and self.claimed_slots:
            return slot_state.DRAINING
        if self.drain:
            return slot_state.DRAINED
        if self.is_owner:
            return slot_state.OWNER
        return slot_state.UNCLAIMED

    def eviction_deadline(self, claimed: ClaimedSlot, now: float) -> float:
        if self.drain is Drain.GRACEFUL and not self.offline:
            return claimed.retirement_end(self.machine, now)
        return now


class Startds:
    """All the pool's startds, whose slots follow the claims in the queue."""

    def __init__(self, machines: Machines) -> None:
        self.by_machine: dict[str, Startd] = {}
        self.changes: collections.deque[SlotChange] = collections.deque(maxlen=_CHANGES_KEPT)
        self._machines = machines
        self._by_job: dict[JobId, Startd] = {}
        # Those that drain or are offline, and still have jobs.
        self._emptying: dict[str, Startd] = {}
        self._retiring: set[JobId] = set()

    def add(self, machine: Machine, now: float) -> None:
        startd = Startd(machine, SlotState(f"slot1@{machine.name}", now, self.changes))
        self.by_machine[machine.name] = startd
        self.update(startd, now)

    def named(self, name: str) -> list[Startd]:
        """By site, machine or slot name."""
        found = [
            startd
            for startd in self.by_machine.values()
            if name in (startd.machine.type.site, startd.machine.name, startd.state.name)
        ]
        if not found:
            raise ValueError(f"no site or machine is named {name!r}")
        return found

    def update(self, startd: Startd, now: float) -> None:
        """Call it after changing what is asked of a machine."""
        if startd.drain and startd.resumes_when_drained and not startd.claimed_slots:
            startd.state.go_to(slot_state.DRAINED, now)
            startd.drain = None
        startd.state.go_to(startd.wanted_phase(), now)
        evicts = startd.drain is not None or startd.offline
        self._machines.set_accepting(startd.machine, not (evicts or startd.is_owner))
        if evicts and startd.claimed_slots:
            self._emptying[startd.machine.name] = startd
        else:
            self._emptying.pop(startd.machine.name, None)

    def follow(self, job_id: JobId, job: Job | None, now: float) -> None:
        """Bring the slots up to date with a job that has changed, or with None has left the queue."""
        if job is None or job.claim is None:
            self._release(job_id, now)
            return
        slot = job.claim.slot
        previous = self._by_job.get(job_id)
        if previous and previous.claimed_slots[job_id].slot != slot:
            self._release(job_id, now)
        startd = self.by_machine.get(slot.machine)
        if startd is None:
            return
        if job_id not in startd.claimed_slots:
            self._claim(startd, job, slot, now)
        claimed = startd.claimed_slots[job_id]
        claimed.job = job
        if job.claim.stopping:
            _preempt(startd, claimed, now)
        else:
            self._update_activity(claimed, now)

    def _claim(self, startd: Startd, job: Job, slot: DynamicSlot, now: float) -> None:
        started_at = ads.number(ads.value(job.proc_ad, "JobCurrentStartDate"), now)
        state = SlotState(slot.name, started_at, self.changes)
        state.go_to(slot_state.BUSY, started_at)
        startd.claimed_slots[job.id] = ClaimedSlot(job, slot, state, started_at)
        self._by_job[job.id] = startd

    def _update_activity(self, claimed: ClaimedSlot, now: float) -> None:
        if claimed.job.status == Status.SUSPENDED:
            claimed.state.go_to(slot_state.SUSPENDED, now)
        elif claimed.job.id in self._retiring:
            claimed.state.go_to(slot_state.RETIRING, now)
        else:
            claimed.state.go_to(slot_state.BUSY, now)

    def _release(self, job_id: JobId, now: float) -> None:
        startd = self._by_job.pop(job_id, None)
        if startd is None:
            return
        state = startd.claimed_slots.pop(job_id).state
        if state.phase == slot_state.BUSY:
            state.go_to(slot_state.CLAIMED, now)
        state.go_to(slot_state.OWNER, now)
        if not startd.claimed_slots and startd.machine.name in self._emptying:
            self.update(startd, now)

    def eviction_deadlines(self, now: float) -> dict[JobId, float]:
        """When each job on a machine that drains or has gone offline must leave."""
        return {
            job_id: startd.eviction_deadline(claimed, now)
            for startd in self._emptying.values()
            for job_id, claimed in startd.claimed_slots.items()
            if not claimed.is_preempting
        }

    def set_retiring(self, job_ids: Collection[JobId], now: float) -> None:
        changed = self._retiring.symmetric_difference(job_ids)
        self._retiring = set(job_ids)
        for job_id in sorted(changed):
            startd = self._by_job.get(job_id)
            if startd and not startd.claimed_slots[job_id].is_preempting:
                self._update_activity(startd.claimed_slots[job_id], now)

    def slot_ads(self, now: float) -> Iterator[Attributes]:
        for startd in self.by_machine.values():
            yield _partitionable_ad(startd, now)
            for claimed in startd.claimed_slots.values():
                yield _dynamic_ad(startd, claimed, now)


def _preempt(startd: Startd, claimed: ClaimedSlot, now: float) -> None:
    if startd.offline or startd.drain is Drain.FAST or claimed.state.phase == slot_state.KILLING:
        claimed.state.go_to(slot_state.KILLING, now)
    else:
        claimed.state.go_to(slot_state.VACATING, now)


def _startd_values(startd: Startd) -> dict[str, object]:
    """What every slot of a machine advertises."""
    values: dict[str, object] = {"MyAddress": f"<{startd.machine.name}:9618>"}
    if startd.drain:
        values |= {"Draining": True, "DrainingRequestId": str(startd.drain_request_id), "Requirements": False}
    if startd.offline:
        values["Offline"] = True
    return values


def _partitionable_ad(startd: Startd, now: float) -> Attributes:
    children = startd.claimed_slots.values()
    values = {
        "NumDynamicSlots": len(children),
        "ChildCpus": [child.slot.cpus for child in children],
        "ChildState": [child.state.phase.state for child in children],
        **startd.state.published(now),
        **_startd_values(startd),
    }
    return startd.machine.attributes() | ads.from_values(values)


def _dynamic_ad(startd: Startd, claimed: ClaimedSlot, now: float) -> Attributes:
    slot = claimed.slot
    values = {
        "JobId": format_job_id(claimed.job.id),
        "JobStart": int(claimed.started_at),
        "RemoteUser": identity.user(),
        "RemoteOwner": identity.user(),
        "RetirementTimeRemaining": int(max(0, claimed.retirement_end(startd.machine, now) - now)),
        "TotalSlotCpus": slot.cpus,
        "TotalSlotMemory": slot.memory,
        "TotalSlotDisk": slot.disk,
        "TotalSlotGPUs": len(slot.gpus),
        **claimed.state.published(now),
        **_startd_values(startd),
    }
    return dynamic_slot_ad(startd.machine.type, slot) | ads.from_values(values)
