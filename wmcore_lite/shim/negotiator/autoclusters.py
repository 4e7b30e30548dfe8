"""Autoclusters, and how their ads are matched against a machine's."""

import bisect
import functools
import math
from collections.abc import Collection, Hashable, Iterator
from typing import Any, NamedTuple

from wmcore_lite.clauses import conjuncts
from wmcore_lite.shim.common import ads
from wmcore_lite.shim.common.ads import Attributes, Lines
from wmcore_lite.shim.common.records import DynamicSlot, JobId
from wmcore_lite.shim.negotiator.sizes import PRIORITIES, SITE_LISTS
from wmcore_lite.shim.startd.machines import Machine, MachineType, Policy, gpu_attribute

_SIGNIFICANT = (
    *(*PRIORITIES, *SITE_LISTS, "requirements", "rank"),
    *("requestcpus", "requestmemory", "requestdisk", "requestgpus", "requiregpus"),
)
# A startd rounds requests up to these steps, in MB and KB.
MEMORY_STEP = 128
DISK_STEP = 1024
_DEFAULT_SITE = "local"


class Request(NamedTuple):
    """The resources that a job asks for."""

    cpus: int
    memory: int
    disk: int
    gpus: int


def signature_of(job: Attributes, policy: Policy) -> Lines:
    """The definitions of a job's significant attributes: those that can decide a match."""
    names = ads.reachable(_SIGNIFICANT + policy.references, job)
    return ads.definitions(names, job)


def rounded_up(amount: float, step: int = 1) -> int:
    return max(math.ceil(amount / step), 0) * step


class AutoCluster:
    """Idle jobs that look alike to the matchmaker, and so are judged once.

    The methods that take a job's id give the same answer for each. In a `SizedAutoCluster` they do not.
    """

    def __init__(self, signature: Lines, now: float) -> None:
        self.signature = signature
        # The oldest first.
        self.job_ids: list[JobId] = []
        # The pool's `generation` when no machine last had room for these jobs.
        self.rejected_generation = 0
        names = ads.all_references(signature)
        self._is_volatile = not names.isdisjoint((ads.CLOCK, ads.RANDOM))
        self._names_machines = not names.isdisjoint(("name", "machine"))
        self._matches_when_empty: dict[Machine | MachineType, bool] = {}
        self._rejection: str | None = None
        self._machines_analysed: int | None = None
        self._ad = self._ad_at(now)
        self.priority = tuple(-ads.number(self._value(name)) for name in PRIORITIES)
        self.job_priority = ads.number(self._value("JobPrio"))

    def _ad_at(self, now: float) -> Any:
        if self._is_volatile:
            return ads.to_classad(ads.at_time(self.signature, now))
        return ads.to_classad(self.signature)

    def add(self, job_id: JobId) -> None:
        bisect.insort(self.job_ids, job_id)

    def remove(self, job_id: JobId) -> None:
        del self.job_ids[bisect.bisect_left(self.job_ids, job_id)]

    def oldest(self) -> JobId:
        return self.job_ids[0]

    def after(self, job_id: JobId) -> JobId | None:
        position = bisect.bisect(self.job_ids, job_id)
        if position == len(self.job_ids):
            return None
        return self.job_ids[position]

    def next_to_try(self, tried: JobId, machines: list[Machine], *, matched: bool) -> JobId | None:
        """The next job that one of the machines may take. Machines that can take none may be dropped from the list."""
        if not matched:
            return None
        return self.after(tried)

    def size(self, job_id: JobId) -> Hashable:
        """Equal for those of the jobs that no machine can tell apart."""
        return None

    def set_time(self, now: float) -> None:
        """Results that rest on the clock do not keep."""
        if self._is_volatile:
            self._ad = self._ad_at(now)
            self._matches_when_empty.clear()
            self._machines_analysed = None
            self.rejected_generation = 0

    def _value(self, name: str, machine_ad: Any = None) -> Any:
        return ads.evaluate_in(f"MY.{name}", self._ad, machine_ad)

    def _matches(self, machine_ad: Any) -> bool:
        machine_accepts = ads.is_true(ads.evaluate_in("MY.Requirements", machine_ad, self._ad))
        return machine_accepts and ads.is_true(self._value("Requirements", machine_ad))

    def kind_of(self, machine: Machine) -> Machine | MachineType:
        """Equal for machines that these jobs cannot tell apart while they are empty."""
        if self._names_machines:
            return machine
        return machine.type

    def matches_when_empty(self, machine: Machine) -> bool:
        kind = self.kind_of(machine)
        matches = self._matches_when_empty.get(kind)
        if matches is None:
            matches = self._matches(machine.empty_ad)
            self._matches_when_empty[kind] = matches
        return matches

    def may_have_room(self, machine: Machine) -> bool:
        """False only if it is plain, with no ad evaluated, that none of the jobs fits."""
        return True

    def matches_now(self, job_id: JobId, machine: Machine) -> bool:
        """For a machine that `matches_when_empty`."""
        return machine.is_open and self._matches(machine.ad())

    def unmatched(self, machines: Collection[Machine]) -> Iterator[JobId]:
        """The jobs that no machine would take even if it were empty."""
        if self.rejection(machines):
            yield from self.job_ids

    def rejection(self, machines: Collection[Machine]) -> str | None:
        """Why no machine would take these jobs even if it were empty. It is kept until machines are added."""
        if self._machines_analysed != len(machines):
            self._rejection = self._analyse(machines)
            self._machines_analysed = len(machines)
        return self._rejection

    def _analyse(self, machines: Collection[Machine]) -> str | None:
        if not machines:
            return "the pool has no machines"
        if any(map(self.matches_when_empty, machines)):
            return None
        one_of_each_kind = {self.kind_of(machine): machine for machine in machines}
        left = [machine.empty_ad for machine in one_of_each_kind.values()]
        for clause in conjuncts(repr(self._ad.lookup("Requirements"))):
            left = [ad for ad in left if ads.is_true(ads.evaluate_in(clause, self._ad, ad))]
            if not left:
                return f"no machine meets {clause}"
        return "the machines that meet its Requirements refuse it by their own"

    def rank(self, machine: Machine) -> float:
        return ads.number(self._value("Rank", machine.ad()))

    def _requested(self, resource: str, machine_ad: Any = None, step: int = 1) -> int:
        amount = ads.number(self._value(f"Request{resource}", machine_ad))
        return rounded_up(amount, step)

    def carve_slot(self, job_id: JobId, machine: Machine) -> DynamicSlot:
        """The dynamic slot that the job would get. The machine is not changed."""
        ad = machine.ad()
        suitable_gpus = [device for device in machine.gpus if self._accepts_gpu(device, ad)]
        return DynamicSlot(
            machine.name,
            machine.free_slot_number(),
            cpus=max(self._requested("Cpus", ad), 1),
            memory=min(self._requested("Memory", ad, MEMORY_STEP), machine.memory),
            disk=min(self._requested("Disk", ad, DISK_STEP), machine.disk),
            gpus=suitable_gpus[: self._requested("GPUs", ad)],
        )

    def _accepts_gpu(self, device: str, machine_ad: Any) -> bool:
        if "RequireGPUs" not in self._ad:
            return True
        count = f"countMatches(MY.RequireGPUs, {{TARGET.{gpu_attribute(device)}}})"
        return ads.is_true(ads.evaluate_in(count, self._ad, machine_ad))

    def request(self, job_id: JobId) -> Request:
        """With no machine in scope."""
        return self._request

    @functools.cached_property
    def _request(self) -> Request:
        return Request(
            cpus=max(self._requested("Cpus"), 1),
            memory=self._requested("Memory"),
            disk=self._requested("Disk"),
            gpus=self._requested("GPUs"),
        )

    @functools.cached_property
    def sites(self) -> list[str]:
        desired = self._value("DESIRED_Sites")
        if desired is not None:
            return ads.string_list(desired)
        if _DEFAULT_SITE in ads.string_list(self._value("UNDESIRED_Sites")):
            return []
        return [_DEFAULT_SITE]
