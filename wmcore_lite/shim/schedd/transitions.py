"""What each change of status writes in a job's ad."""

import dataclasses
import signal

from wmcore_lite.shim.common import ads
from wmcore_lite.shim.common.errors import NotSimulatedError
from wmcore_lite.shim.common.hold_codes import HoldCode
from wmcore_lite.shim.common.records import Job, Outcome, Status
from wmcore_lite.shim.schedd import event_log, user_policy
from wmcore_lite.shim.schedd.event_log import Event

_HOLD_ATTRIBUTES = ("HoldReason", "HoldReasonCode", "HoldReasonSubCode")
_ON_A_SLOT = (Status.RUNNING, Status.SUSPENDED)
_MAX_INSTANT_RUNS = 1000
_MEMORY_USAGE = ads.from_expressions({"MemoryUsage": "((ResidentSetSize + 1023) / 1024)"})


def _enter(job: Job, status: Status, now: float) -> None:
    job.set(LastJobStatus=job.status, JobStatus=status.value, EnteredCurrentStatus=int(now))
    if job.claim and not job.claim.stopping and status not in _ON_A_SLOT:
        job.claim = dataclasses.replace(job.claim, stopping=True)
        event_log.evicted(job, now)


def start(job: Job, now: float, machine_ad: ads.Attributes) -> None:
    _enter(job, Status.RUNNING, now)
    if "jobstartdate" not in job.proc_ad:
        job.set(JobStartDate=int(now))
    job.set(JobCurrentStartDate=int(now), JobCurrentStartExecutingDate=int(now), CurrentHosts=1)
    for counter in ("NumJobStarts", "NumShadowStarts", "JobRunCount"):
        job.increment(counter)
    event_log.executing(job, now, machine_ad)


def hold(job: Job, now: float, reason: str, code: int, subcode: int = 0) -> None:
    if job.status == Status.HELD:
        job.set(EnteredCurrentStatus=int(now))
    else:
        _enter(job, Status.HELD, now)
    fields = {"HoldReason": reason, "HoldReasonCode": int(code), "HoldReasonSubCode": subcode}
    job.set(**fields)
    job.move_to_last("ReleaseReason")
    job.increment("NumHolds")
    event_log.record(job, now, Event.HELD, reason or "Reason unspecified", f"Code {code:d} Subcode {subcode}", **fields)


def release(job: Job, now: float, reason: str | None, *, logged: bool = True) -> None:
    _enter(job, Status.IDLE, now)
    job.move_to_last(*_HOLD_ATTRIBUTES)
    if reason is not None:
        job.set(ReleaseReason=reason)
    if logged:
        event_log.record(job, now, Event.RELEASED, reason, Reason=reason)


def remove(job: Job, now: float, reason: str | None) -> None:
    _enter(job, Status.REMOVED, now)
    job.move_to_last(*_HOLD_ATTRIBUTES)
    if reason is not None:
        job.set(RemoveReason=reason)
    event_log.record(job, now, Event.ABORTED, reason, Reason=reason)


def evict(job: Job, now: float) -> None:
    _enter(job, Status.IDLE, now)


def suspend(job: Job, now: float) -> None:
    _enter(job, Status.SUSPENDED, now)
    if job.claim and job.claim.ends_at is not None:
        job.claim = dataclasses.replace(job.claim, ends_at=None, remaining=job.claim.ends_at - now)
    job.set(LastSuspensionTime=int(now))
    job.increment("TotalSuspensions")
    event_log.record(job, now, Event.SUSPENDED, "Number of processes actually suspended: 1", NumberOfPIDs=1)


def unsuspend(job: Job, now: float) -> None:
    _enter(job, Status.RUNNING, now)
    if job.claim and job.claim.remaining is not None:
        job.claim = dataclasses.replace(job.claim, ends_at=now + job.claim.remaining, remaining=None)
    _end_suspension(job, now)
    event_log.record(job, now, Event.UNSUSPENDED)


def _end_suspension(job: Job, now: float) -> None:
    suspended_at = ads.number(job.value("LastSuspensionTime"), int(now))
    job.increment("CumulativeSuspensionTime", int(now) - suspended_at)
    job.set(LastSuspensionTime=0)


def apply_policy(job: Job, now: float, action: user_policy.PolicyAction) -> None:
    if job.claim:
        # Stopped here, since a run that the job's own policy ends is not logged as an eviction.
        job.claim = dataclasses.replace(job.claim, stopping=True)
    if action.status == Status.HELD:
        hold(job, now, action.reason, HoldCode.JOB_POLICY, action.subcode)
    elif action.status == Status.REMOVED:
        remove(job, now, action.reason)
    else:
        release(job, now, action.reason)


def end_run(job: Job, now: float, outcome: Outcome) -> None:
    """A payload that reached its own end completes its job, even if someone asked to stop it meanwhile."""
    virtual = job.claim is not None and job.claim.ends_at is not None
    _record_usage(job, now, outcome)
    _leave_slot(job, now, outcome.wall_seconds)
    if outcome.signal is not None:
        job.proc_ad.pop("exitcode", None)
        job.set(ExitBySignal=True, ExitSignal=outcome.signal)
    elif outcome.exit_code is not None:
        job.proc_ad.pop("exitsignal", None)
        job.set(ExitBySignal=False, ExitCode=outcome.exit_code)
    if outcome.hold_reason is not None:
        _hold_after_run(job, now, outcome.hold_reason, outcome)
    elif outcome.exited:
        _exit(job, now, outcome, virtual)
    else:
        # What a payload that does not handle the request to stop dies of.
        job.set(LastVacateTime=int(now), ExitBySignal=True, ExitSignal=signal.SIGTERM.value)


def _record_usage(job: Job, now: float, outcome: Outcome) -> None:
    if outcome.peak_memory_kb is None or not job.needs_match:
        return
    job.set(ResidentSetSize=outcome.peak_memory_kb, ImageSize=outcome.peak_memory_kb)
    job.proc_ad.update(_MEMORY_USAGE)
    for name, seconds in (("RemoteUserCpu", outcome.user_seconds), ("RemoteSysCpu", outcome.system_seconds)):
        job.set(**{name: seconds})
        job.increment(f"Cumulative{name}", seconds or 0)
    if outcome.exited:
        event_log.image_size(job, now)


def _leave_slot(job: Job, now: float, measured_seconds: float | None = None) -> None:
    """A real run is measured, since a pool with no daemon may look long after its end."""
    started_at = ads.number(ads.value(job.proc_ad, "JobCurrentStartDate"), int(now))
    seconds = float(int(now) - started_at) if measured_seconds is None else measured_seconds
    if job.claim and job.claim.remaining is not None:
        _end_suspension(job, now)
    job.claim = None
    job.move_to_last("RemoteHost")
    job.set(CurrentHosts=0, LastRemoteWallClockTime=seconds)
    job.increment("RemoteWallClockTime", seconds)


def _hold_after_run(job: Job, now: float, reason: str, outcome: Outcome) -> None:
    if outcome.hold_code == HoldCode.TRANSFER_INPUT_ERROR:
        job.increment("NumJobStarts", -1)
    if job.status == Status.RUNNING:
        hold(job, now, reason, outcome.hold_code, outcome.hold_subcode)


def _exit(job: Job, now: float, outcome: Outcome, virtual: bool) -> None:
    job.increment("NumJobCompletions")
    action = user_policy.at_exit(job, now)
    if action is None:
        _complete(job, now)
        event_log.terminated(job, now, outcome)
    elif job.status != Status.RUNNING:
        # The job has not finished after all, so what was asked meanwhile stands.
        return
    elif action.status == Status.IDLE:
        # The clock would never move again.
        if virtual and not job.value("RemoteWallClockTime") and job.value("NumJobCompletions") > _MAX_INSTANT_RUNS:
            raise NotSimulatedError("A job that takes no time and restarts without end")
        _enter(job, Status.IDLE, now)
        event_log.requeued(job, now, outcome, action.reason)
    else:
        apply_policy(job, now, action)


def _complete(job: Job, now: float) -> None:
    _enter(job, Status.COMPLETED, now)
    job.move_to_last(*_HOLD_ATTRIBUTES)
    job.proc_ad.pop("removereason", None)
    job.set(CompletionDate=int(now), CommittedTime=int(ads.number(job.value("LastRemoteWallClockTime"))))
