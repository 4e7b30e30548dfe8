"""What the client changes in the ad of a job whose files will be sent to the schedd."""

import os

from wmcore_lite.shim.common import ads
from wmcore_lite.shim.common.ads import Attributes
from wmcore_lite.shim.common.hold_codes import HoldCode

_HELD_FOR_INPUT = ads.from_values(
    {"HoldReason": "Spooling input data files", "HoldReasonCode": HoldCode.SPOOLING_INPUT.value}
)
# A completed job stays until its output is retrieved, or for ten days.
_STAYS_FOR_OUTPUT = ads.from_expressions(
    {
        "LeaveJobInQueue": "JobStatus == 4 && (time() - (CompletionDate ?: time())) < 864000"
        " && (StageOutFinish ?: 0) < EnteredCurrentStatus"
    }
)
_STAND_INS = {"Out": "_condor_stdout", "Err": "_condor_stderr"}


def changes(job: Attributes, *, sets_leave_in_queue: bool) -> Attributes:
    changed = _HELD_FOR_INPUT | _streams_remapped(job)
    if not sets_leave_in_queue:
        changed |= _STAYS_FOR_OUTPUT
    return changed


def _streams_remapped(job: Attributes) -> Attributes:
    """The spool has no folders for them, so they get their paths back as they are retrieved."""
    stand_ins: dict[str, str] = {}
    values = {}
    for name, stand_in in _STAND_INS.items():
        path = ads.value(job, name)
        if "/" in path and path != os.devnull:
            values[name] = stand_ins.setdefault(path, stand_in)
    if not stand_ins:
        return {}
    remaps = [f"{stand_in}={_escaped(path)}" for path, stand_in in stand_ins.items()]
    remaps.append(ads.value(job, "TransferOutputRemaps"))
    return ads.from_values(values | {"TransferOutputRemaps": ";".join(filter(None, remaps))})


def _escaped(path: str) -> str:
    return path.replace(";", "\\;").replace("=", "\\=")
