"""The way to the schedd, and to the pool's clock."""

import time
from typing import Any

import htcondor2

from wmcore_lite.shim.tools.errors import ToolError


def locate(name: str | None = None) -> Any:
    """The schedd's name and address, as an ad. The one schedd answers to any name."""
    return htcondor2.Collector().locate(htcondor2.DaemonType.Schedd, name)


def connect(complaint: str) -> Any:
    """The schedd. If it is down the program ends with the complaint, where "{}" stands for the schedd's host."""
    try:
        return htcondor2.Schedd()
    except htcondor2.HTCondorException:
        raise ToolError(complaint.replace("{}", locate()["Machine"])) from None


def queue_manager_unreachable() -> ToolError:
    return ToolError(f"Failed to connect to queue manager {locate()['MyAddress']}")


def pool_time() -> int:
    """The time on the pool's clock, which may be a virtual one. While the schedd is down, that on this host's."""
    try:
        (summary,) = htcondor2.Schedd().query("false", opts=htcondor2.QueryOpt.SummaryOnly)
    except htcondor2.HTCondorException:
        return int(time.time())
    return int(summary["ServerTime"])
