"""What Grid Engine's account of one run means, whether it comes from qacct or from the reporting file."""

import math
import re
from typing import Any, NamedTuple

from wmcore_lite.plugin import Limit, Usage
from wmcore_lite_plugins.batch.dialect import Record

# Values of `failed`.
_BACK_IN_QUEUE = (24, 25, 30)  # Migrated, rescheduled, or kept in an error state.
_NODE_TROUBLE = range(18, 24)  # The shepherd or the execution daemon lost the job.
_OVER_A_LIMIT = 37
_NAMED_LIMITS = {44: Limit.WALL_TIME, 46: Limit.MEMORY, 52: Limit.MEMORY}  # Univa's: h_rt, h_vmem and a cgroup's.
_SIGNALLED = 100

_UNITS: dict[str, int] = {
    "": 1,
    **{unit: 1024**power for power, unit in enumerate("KMGT", 1)},
    **{unit: 1000**power for power, unit in enumerate("kmgt", 1)},
}


def batch_id_of(job: int, task: int) -> str:
    return f"{job}.{task}" if task > 0 else str(job)


def amount(text: str) -> float:
    """The number in such as 1.5G, 1.5GB or 20s; 0 if there is none."""
    found = re.match(r"(\d+(?:\.\d+)?)([KMGTkmgt]?)", text)
    if not found:
        return 0
    number, unit = found.groups()
    return float(number) * _UNITS[unit]


class Account(NamedTuple):
    """The account of one run. `requests` is empty where it does not say what the job asked for."""

    queue: str
    slots: int
    started: bool
    failed: int
    exit_status: int
    seconds: float
    peak_bytes: float
    requests: str
    cpu_seconds: float = 0
    resident_kb: float = 0

    def record(self) -> Record | None:
        """How the job ended. None if it stayed in the queue after this run."""
        place: dict[str, Any] = {"queue": self.queue or None, "cores": self.slots, "usage": self._usage()}
        if self.failed in _NODE_TROUBLE:
            return Record(site_fault=True, reason=f"Grid Engine lost it on its node (failed={self.failed})", **place)
        if self.failed in _BACK_IN_QUEUE or (self.failed and not self.started):
            return None
        if not self.failed:
            return Record(exit_code=self.exit_status, **place)
        if self.failed == _OVER_A_LIMIT or self.failed in _NAMED_LIMITS:
            limit = _NAMED_LIMITS.get(self.failed) or self._limit()
            return Record(limit=limit, reason=f"Grid Engine enforced its {limit.replace('_', ' ')} limit", **place)
        if self.failed == _SIGNALLED and self.exit_status > 128:
            return Record(signal=self.exit_status - 128, **place)
        # Beside a failure, exit status 0 is no success.
        return Record(exit_code=self.exit_status or None, reason=f"Grid Engine says failed={self.failed}", **place)

    def _usage(self) -> Usage | None:
        if not self.started:
            return None
        megabytes = math.ceil(self.resident_kb / 1024)
        return Usage(wall_seconds=self.seconds, cpu_seconds=self.cpu_seconds or None, peak_memory_mb=megabytes or None)

    def _limit(self) -> Limit:
        """Which limit the job hit. One code stands for them all, so its usage is compared with its requests."""
        if not self.requests:  # Open Cluster Scheduler's qacct, where the code stands for h_rt.
            return Limit.WALL_TIME
        time = re.search(r"\bh_rt=(\d+)(?:[, ]|$)", self.requests)
        memory = re.search(r"\bh_vmem=(\d+(?:\.\d+)?[KMGTkmgt]?)", self.requests)
        if time and self.seconds >= int(time[1]):
            return Limit.WALL_TIME
        # With memory to spare it was a limit on time, such as h_cpu, or an h_rt that was edited after its start.
        if memory and self.peak_bytes < amount(memory[1]) * self.slots:
            return Limit.WALL_TIME
        return Limit.MEMORY
