"""The negotiation cycle, which decides where each idle job starts, and the reasons why one does not."""

import dataclasses
import functools
import heapq
import operator
from collections.abc import Collection, Hashable, Iterator

from wmcore_lite.shim.common.ads import Attributes, Lines
from wmcore_lite.shim.common.records import Job, JobId, Match
from wmcore_lite.shim.negotiator import sizes
from wmcore_lite.shim.negotiator.auto_machines import AutoMachines
from wmcore_lite.shim.negotiator.autoclusters import AutoCluster, signature_of
from wmcore_lite.shim.negotiator.sized_autoclusters import SizedAutoCluster
from wmcore_lite.shim.startd.machines import Machine, Machines, MachineType, dynamic_slot_ad


@dataclasses.dataclass(slots=True)
class _Candidates:
    """The machines that are left to one autocluster during a cycle."""

    machines: list[Machine]
    # Those that are left to its jobs of each size, in the order that breaks ties.
    by_size: dict[Hashable, list[Machine]] = dataclasses.field(default_factory=dict)

    def for_size(self, size: Hashable) -> list[Machine]:
        if size not in self.by_size:
            self.by_size[size] = list(self.machines)
        return self.by_size[size]


class Negotiator:
    """The matchmaker. It holds the idle jobs that the schedd has offered, in autoclusters."""

    def __init__(self, machines: Machines, auto_machines: AutoMachines | None) -> None:
        # Whether jobs of different sizes may share an autocluster. It applies to those that are offered from now on.
        self.mixes_sizes = True
        self._machines = machines
        self._auto_machines = auto_machines
        self._alike: dict[Lines, AutoCluster] = {}
        self._sized: dict[Lines, SizedAutoCluster] = {}
        self._by_job: dict[JobId, AutoCluster] = {}

    def offer(self, job: Job, now: float) -> None:
        job_id = job.id
        attributes = job.attributes()
        sized = self._offer_sized(job_id, attributes, now)
        self._by_job[job_id] = sized or self._offer_alike(job_id, attributes, now)

    def _offer_sized(self, job_id: JobId, job: Attributes, now: float) -> AutoCluster | None:
        if not self.mixes_sizes:
            return None
        signature = signature_of(job | sizes.NO_SIZE, self._machines.policy)
        cpus = sizes.fixed_cpus(signature, self._machines.policy)
        if cpus is None:
            return None
        size = sizes.size_of(job, cpus)
        if size is None:
            return None
        autocluster = self._sized.get(signature)
        if autocluster is None:
            autocluster = SizedAutoCluster(signature, now, cpus.value)
            self._sized[signature] = autocluster
        autocluster.add_sized(job_id, size)
        return autocluster

    def _offer_alike(self, job_id: JobId, job: Attributes, now: float) -> AutoCluster:
        signature = signature_of(job, self._machines.policy)
        autocluster = self._alike.get(signature)
        if autocluster is None:
            autocluster = AutoCluster(signature, now)
            self._alike[signature] = autocluster
        autocluster.add(job_id)
        return autocluster

    def withdraw(self, job_id: JobId) -> None:
        autocluster = self._by_job.pop(job_id, None)
        if autocluster is None:
            return
        autocluster.remove(job_id)
        if autocluster.job_ids:
            return
        if isinstance(autocluster, SizedAutoCluster):
            del self._sized[autocluster.signature]
        else:
            del self._alike[autocluster.signature]

    def autoclusters(self) -> Collection[AutoCluster]:
        return [*self._alike.values(), *self._sized.values()]

    def unmatched(self, now: float) -> Iterator[JobId]:
        for autocluster in self.autoclusters():
            autocluster.set_time(now)
            if not self._has_auto_sites(autocluster):
                yield from autocluster.unmatched(self._machines.by_name.values())

    def why_idle(self, job: Job, now: float) -> str | None:
        if job.id not in self._by_job:
            return None
        # The reason quotes a clause, so the job is judged by its whole ad.
        alone = AutoCluster(signature_of(job.attributes(), self._machines.policy), now)
        machines = self._machines.by_name.values()
        if not self._has_auto_sites(alone) and alone.rejection(machines):
            return alone.rejection(machines)
        suitable = list(filter(alone.matches_when_empty, machines))
        if suitable and not any(machine.accepting for machine in suitable):
            return "every machine that suits it is drained, offline or with its owner"
        if any(alone.matches_now(job.id, machine) for machine in suitable) or self._gets_auto_machine(alone):
            return "it waits for the next match"
        return "every machine that suits it is busy"

    def _has_auto_sites(self, autocluster: AutoCluster) -> bool:
        return self._auto_machines is not None and bool(self._auto_machines.sites(autocluster))

    def _has_auto_room(self) -> bool:
        return self._auto_machines is not None and self._auto_machines.has_room

    def _gets_auto_machine(self, autocluster: AutoCluster) -> bool:
        return self._has_auto_room() and self._has_auto_sites(autocluster)

    def _has_room(self) -> bool:
        return bool(self._machines.open) or self._has_auto_room()

    def cycle(self, now: float) -> Iterator[tuple[JobId, Match]]:
        """Matches, by priority and then age. The caller withdraws each job, and occupies its slot, before the next."""
        if not self._has_room():
            return
        waiting = [(each.priority, each.oldest(), each) for each in self.autoclusters()]
        heapq.heapify(waiting)
        candidates: dict[AutoCluster, _Candidates] = {}
        gained_since = functools.cache(self._machines.gained_since)
        while waiting and self._has_room():
            _, job_id, autocluster = heapq.heappop(waiting)
            if autocluster not in candidates:
                autocluster.set_time(now)
                # A machine that has gained nothing since these jobs were rejected still has no room for them.
                machines = _suitable(autocluster, gained_since(autocluster.rejected_generation))
                if not machines and not self._has_auto_room():
                    autocluster.rejected_generation = self._machines.generation
                    continue
                candidates[autocluster] = _Candidates(machines)
            match = self._match(autocluster, job_id, candidates[autocluster])
            if match:
                yield job_id, match
            next_id = self._next_to_try(autocluster, job_id, candidates[autocluster], matched=bool(match))
            if next_id:
                heapq.heappush(waiting, (autocluster.priority, next_id, autocluster))

    def _match(self, autocluster: AutoCluster, job_id: JobId, candidates: _Candidates) -> Match | None:
        machine = _best(autocluster, job_id, candidates.for_size(autocluster.size(job_id)))
        if machine:
            slot = autocluster.carve_slot(job_id, machine)
            return Match(slot, dynamic_slot_ad(machine.type, slot))
        if self._auto_machines:
            return self._auto_machines.match(autocluster, job_id)
        return None

    def _next_to_try(
        self, autocluster: AutoCluster, tried: JobId, candidates: _Candidates, *, matched: bool
    ) -> JobId | None:
        if not autocluster.job_ids:
            return None
        if self._gets_auto_machine(autocluster):
            return autocluster.after(tried)
        next_id = autocluster.next_to_try(tried, candidates.machines, matched=matched)
        if next_id is None:
            autocluster.rejected_generation = self._machines.generation
        return next_id


def _suitable(autocluster: AutoCluster, machines: list[Machine]) -> list[Machine]:
    return [each for each in machines if autocluster.matches_when_empty(each) and autocluster.may_have_room(each)]


_free = operator.attrgetter("cpus", "memory")


def _best(autocluster: AutoCluster, job_id: JobId, candidates: list[Machine]) -> Machine | None:
    """As a stock negotiator does: the fullest machine that fits, with the job's Rank only to break ties.

    Machines found not to fit are dropped from the list, since they can only fill up during a cycle.
    """
    candidates.sort(key=_free, reverse=True)
    while candidates and not autocluster.matches_now(job_id, candidates[-1]):
        candidates.pop()
    if not candidates:
        return None
    fullest = candidates[-1]
    tied: dict[Machine | MachineType, Machine] = {autocluster.kind_of(fullest): fullest}
    for machine in reversed(candidates):
        if _free(machine) != _free(fullest):
            break
        kind = autocluster.kind_of(machine)
        if kind not in tied and autocluster.matches_now(job_id, machine):
            tied[kind] = machine
    if len(tied) == 1:
        return fullest
    return max(tied.values(), key=autocluster.rank)
