"""Machines that appear on demand, as glideins do, for a pool that was given none."""

import collections
import functools

from wmcore_lite.shim.common import identity
from wmcore_lite.shim.common.records import DynamicSlot, JobId, Match
from wmcore_lite.shim.negotiator.autoclusters import AutoCluster, Request
from wmcore_lite.shim.startd.machines import Machines, define_machine_type, dynamic_slot_ad


class AutoMachines:
    """Machines made to a job's measure, at the sites it names that have none of their own."""

    def __init__(self, machines: Machines, max_running: int | None, seed: int) -> None:
        self._machines = machines
        self._max_running = max_running
        self._seed = seed
        self._starts: collections.Counter[str] = collections.Counter()

    @property
    def has_room(self) -> bool:
        return self._max_running is None or self._machines.running < self._max_running

    def sites(self, autocluster: AutoCluster) -> list[str]:
        return [site for site in autocluster.sites if site not in self._machines.per_site]

    def match(self, autocluster: AutoCluster, job_id: JobId) -> Match | None:
        if not self.has_room:
            return None
        sites = self.sites(autocluster)
        if not sites:
            return None
        # The rotation spreads jobs even when each is started by a new process, which has counted nothing.
        turn = (sum(job_id) + self._seed) % len(sites)
        site = min(sites[turn:] + sites[:turn], key=self._starts.__getitem__)
        self._starts[site] += 1
        return _made_to_measure(site, autocluster.request(job_id))


@functools.lru_cache(maxsize=4096)
def _made_to_measure(site: str, request: Request) -> Match:
    cpus, memory, disk, gpus = request
    machine_type = define_machine_type(site, cpus, memory, disk, gpus=[{}] * gpus)
    slot = DynamicSlot(f"auto.{site}.{identity.DOMAIN}", 1, cpus, memory, disk, list(machine_type.gpus))
    return Match(slot, dynamic_slot_ad(machine_type, slot))
