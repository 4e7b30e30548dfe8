"""What a job ad says that its job has used."""

import math

from wmcore_lite.plugin import Usage
from wmcore_lite_plugins.condor.schedd import Ad

# The first of each pair is a sum over all the job's runs.
_CPU_TIMES = (("CumulativeRemoteUserCpu", "RemoteUserCpu"), ("CumulativeRemoteSysCpu", "RemoteSysCpu"))
# A schedd rounds the second up by as much as a quarter.
_MEMORY = ("ResidentSetSize_RAW", "ResidentSetSize")
ATTRIBUTES = ("RemoteWallClockTime", "LastRemoteWallClockTime", *_MEMORY, *_CPU_TIMES[0], *_CPU_TIMES[1])


def usage_of(ad: Ad) -> Usage | None:
    """None for a job that has never run, or whose ad does not tell."""
    wall = _amount(ad, "RemoteWallClockTime")
    last_run = _amount(ad, "LastRemoteWallClockTime")
    if wall is None or (not wall and last_run is None):
        return None
    resident_kb = _amount(ad, _MEMORY[0]) or _amount(ad, _MEMORY[1])
    cpu = sum(max(_amount(ad, name) or 0 for name in names) for names in _CPU_TIMES)
    return Usage(
        wall_seconds=wall,
        # A new job's times are 0, and stay so unless a machine has measured it.
        cpu_seconds=cpu if cpu or resident_kb is not None else None,
        peak_memory_mb=math.ceil(resident_kb / 1024) if resident_kb else None,
        evicted_seconds=max(0, wall - (wall if last_run is None else last_run)),
    )


def _amount(ad: Ad, name: str) -> float | None:
    value = ad.get(name)
    return float(value) if type(value) in (int, float) and 0 <= value < math.inf else None
