"""The lines of an event that say what a run used."""

from wmcore_lite.shim.common import ads
from wmcore_lite.shim.common.records import Job

_ATTRIBUTE_PREFIXES = {"Run": "Remote", "Total": "CumulativeRemote"}
_ROW = "   {:<20} : {:>8} {:>8} {:>9} "


def totals(job: Job, *spans: str) -> list[str]:
    """CPU times and bytes, for the last "Run" or in "Total". Bytes are not counted."""
    lines = []
    for span in spans:
        user, system = (_duration(job.value(f"{_ATTRIBUTE_PREFIXES[span]}{kind}Cpu")) for kind in ("User", "Sys"))
        lines.append(f"\tUsr {user}, Sys {system}  -  {span} Remote Usage")
        lines.append(f"\tUsr {_duration(0)}, Sys {_duration(0)}  -  {span} Local Usage")
    return lines + [f"0  -  {span} Bytes {way} By Job" for span in spans for way in ("Sent", "Received")]


def resources(job: Job) -> list[str]:
    """The table of what the job used, asked for and got."""
    if not job.needs_match:
        return []
    seconds = _whole(job, "LastRemoteWallClockTime")
    return [
        "Partitionable Resources :    Usage  Request Allocated ",
        _ROW.format("Cpus", "", _whole(job, "RequestCpus"), _whole(job, "CpusProvisioned")),
        _ROW.format("Disk (KB)", *(_whole(job, name) for name in ("DiskUsage", "RequestDisk", "DiskProvisioned"))),
        _ROW.format(
            "Memory (MB)", *(_whole(job, name) for name in ("MemoryUsage", "RequestMemory", "MemoryProvisioned"))
        ),
        _ROW.format("TimeExecute (s)", seconds, "", ""),
        _ROW.format("TimeSlotBusy (s)", seconds, "", ""),
    ]


def _whole(job: Job, name: str) -> str:
    return f"{ads.number(job.value(name)):.0f}"


def _duration(seconds: object) -> str:
    minutes, second = divmod(int(ads.number(seconds)), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    return f"{days} {hour:02}:{minute:02}:{second:02}"
