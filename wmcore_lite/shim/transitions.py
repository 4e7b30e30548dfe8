"""What each change of status writes in a job's ad."""

import dataclasses

from wmcore_lite.shim import ads
from wmcore_lite.shim.records import HoldCode, Job, Outcome, Status

_HOLD_ATTRIBUTES = ("HoldReason", "HoldReasonCode", "HoldReasonSubCode")


def _enter(job: Job, status: Status, now: float) -> None:
    job.set(LastJobStatus=job.status, JobStatus=status.value, EnteredCurrentStatus=int(now))
    if job.claim and status != Status.RUNNING:
        job.claim = dataclasses.replace(job.claim, stopping=True)


def start(job: Job, now: float) -> None:
    _enter(job, Status.RUNNING, now)
    if "jobstartdate" not in job.own:
        job.set(JobStartDate=int(now))
    job.set(JobCurrentStartDate=int(now), JobCurrentStartExecutingDate=int(now), CurrentHosts=1)
    for counter in ("NumJobStarts", "NumShadowStarts", "JobRunCount"):
        job.add(counter)


def hold(job: Job, now: float, reason: str, code: int, subcode: int = 0) -> None:
    _enter(job, Status.HELD, now)
    job.set(HoldReason=reason, HoldReasonCode=int(code), HoldReasonSubCode=subcode)
    job.retire("ReleaseReason")
    job.add("NumHolds")


def release(job: Job, now: float, reason: str | None) -> None:
    _enter(job, Status.IDLE, now)
    job.retire(*_HOLD_ATTRIBUTES)
    if reason is not None:
        job.set(ReleaseReason=reason)


def remove(job: Job, now: float, reason: str | None) -> None:
    _enter(job, Status.REMOVED, now)
    job.retire(*_HOLD_ATTRIBUTES)
    if reason is not None:
        job.set(RemoveReason=reason)


def evict(job: Job, now: float) -> None:
    _enter(job, Status.IDLE, now)


def end_run(job: Job, now: float, outcome: Outcome) -> None:
    """A payload that reached its own end completes its job, even if someone asked to stop it meanwhile."""
    _leave_slot(job, now)
    if outcome.signal is not None:
        job.own.pop("exitcode", None)
        job.set(ExitBySignal=True, ExitSignal=outcome.signal)
    elif outcome.exit_code is not None:
        job.own.pop("exitsignal", None)
        job.set(ExitBySignal=False, ExitCode=outcome.exit_code)
    if outcome.hold_reason is not None:
        _fail(job, now, outcome.hold_reason, outcome)
    elif outcome.exited:
        _complete(job, now)
    else:
        job.set(LastVacateTime=int(now))


def _leave_slot(job: Job, now: float) -> None:
    seconds = float(int(now) - ads.number(ads.value(job.own, "JobCurrentStartDate"), int(now)))
    job.claim = None
    job.retire("RemoteHost")
    job.set(CurrentHosts=0, LastRemoteWallClockTime=seconds)
    job.add("RemoteWallClockTime", seconds)


def _fail(job: Job, now: float, reason: str, outcome: Outcome) -> None:
    if outcome.hold_code == HoldCode.TRANSFER_INPUT_ERROR:
        job.add("NumJobStarts", -1)
    if job.status == Status.RUNNING:
        hold(job, now, reason, outcome.hold_code, outcome.hold_subcode)


def _complete(job: Job, now: float) -> None:
    _enter(job, Status.COMPLETED, now)
    job.retire(*_HOLD_ATTRIBUTES)
    job.own.pop("removereason", None)
    job.set(CompletionDate=int(now))
    job.add("NumJobCompletions")
