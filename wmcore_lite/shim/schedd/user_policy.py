"""What a job's own policy expressions ask for."""

import dataclasses

from wmcore_lite.shim.common import ads
from wmcore_lite.shim.common.hold_codes import HoldCode
from wmcore_lite.shim.common.records import Job, Status

PERIODIC = ("periodichold", "periodicrelease", "periodicremove")
_AT_EXIT = (*PERIODIC, "onexithold", "onexitremove")


@dataclasses.dataclass(frozen=True)
class PolicyAction:
    """The status to which a policy expression sends a job, and why."""

    status: Status
    reason: str
    subcode: int = 0


def periodic(job: Job, now: float) -> PolicyAction | None:
    action = None
    if job.status == Status.HELD:
        if job.value("HoldReasonCode") != HoldCode.USER_REQUEST:
            action = _if_true(job, now, "PeriodicRelease", Status.IDLE)
    elif job.status != Status.COMPLETED:
        action = _if_true(job, now, "PeriodicHold", Status.HELD)
    return action or _if_true(job, now, "PeriodicRemove", Status.REMOVED)


def at_exit(job: Job, now: float) -> PolicyAction | None:
    """What becomes of a job that has just exited, or None if it completes."""
    if not job.defines_any(_AT_EXIT):
        return None
    action = periodic(job, now) or _if_true(job, now, "OnExitHold", Status.HELD)
    if action:
        return action
    # Only a definite no keeps the job: undefined lets it go.
    if job.value("OnExitRemove", now) == 0:
        return PolicyAction(Status.IDLE, _explanation(job, "OnExitRemove", "FALSE"))
    return None


def _if_true(job: Job, now: float, name: str, status: Status) -> PolicyAction | None:
    if not ads.is_true(job.value(name, now)):
        return None
    reason = job.value(f"{name}Reason", now)
    if not isinstance(reason, str) or not reason:
        reason = _explanation(job, name, "TRUE")
    subcode = ads.number(job.value(f"{name}SubCode", now))
    return PolicyAction(status, reason, int(subcode))


def _explanation(job: Job, name: str, result: str) -> str:
    # The schedd quotes the expression in the old syntax.
    ad = ads.to_classad([job.definition(name.lower()) or ""])
    text = ads.text_of(ad.printOld().strip())
    return f"The job attribute {name} expression '{text}' evaluated to {result}"
