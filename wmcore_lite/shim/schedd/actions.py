"""What the schedd does for `act` and `edit`: hold, release, remove and the rest, and changes to job ads."""

import collections
import dataclasses
from collections.abc import Iterable
from typing import Any

import classad2
import htcondor2
from htcondor2 import JobAction

from wmcore_lite.shim.common import ads, identity
from wmcore_lite.shim.common.errors import NotSimulatedError
from wmcore_lite.shim.common.hold_codes import HoldCode
from wmcore_lite.shim.common.records import Cluster, Factory, Job, JobId, Status, format_job_id
from wmcore_lite.shim.schedd import event_log, periodic, transitions
from wmcore_lite.shim.schedd.constraint import Constraint
from wmcore_lite.shim.schedd.job_queue import JobQueue
from wmcore_lite.shim.submit.job_ads import refuse_unsimulated

_TOTALS = ("Error", "Success", "NotFound", "BadStatus", "AlreadyDone", "PermissionDenied")
_IMMUTABLE = {"clusterid", "procid", "mytype", "targettype", "owner", "user"}
_ALLOWED_FROM = {
    JobAction.Hold: {Status.IDLE, Status.RUNNING, Status.SUSPENDED},
    JobAction.Release: {Status.HELD},
    JobAction.Remove: set(Status) - {Status.REMOVED},
    JobAction.RemoveX: {Status.REMOVED},
    JobAction.Suspend: {Status.RUNNING},
    JobAction.Continue: {Status.SUSPENDED},
    JobAction.Vacate: {Status.RUNNING},
    JobAction.VacateFast: {Status.RUNNING},
}
# Any other refusal counts as BadStatus.
_REFUSALS: dict[tuple[Any, int], str] = {
    (JobAction.Hold, Status.HELD): "AlreadyDone",
    (JobAction.Hold, Status.COMPLETED): "PermissionDenied",
    (JobAction.Hold, Status.REMOVED): "PermissionDenied",
    (JobAction.Remove, Status.REMOVED): "AlreadyDone",
}


@dataclasses.dataclass(frozen=True)
class Request:
    """An action on jobs, with the reason that the schedd records."""

    action: Any
    reason: str | None = None
    subcode: int = 0

    @classmethod
    def parse(cls, action: object, reason: object) -> "Request":
        if not isinstance(action, JobAction):
            raise TypeError("action must be a JobAction")
        if action not in _ALLOWED_FROM:
            raise NotSimulatedError(f"JobAction.{action.name}")
        if reason is None:
            reason = ("Python-initiated action", None)
        # The bindings drop a reason that is a bare string; only (text, code) reaches the schedd.
        if not isinstance(reason, tuple):
            return cls(action)
        text, code = reason
        subcode = int(code) if str(code).removeprefix("-").isdecimal() else 0
        return cls(action, f"{text} (by user {identity.owner()})", subcode)


def act(queue: JobQueue, request: Request, job_spec: list[JobId] | str) -> dict[str, int]:
    if request.action == JobAction.Suspend and queue.wall_clock:
        raise NotSimulatedError("Suspending a real payload")
    if isinstance(job_spec, str):
        results = _act_by_constraint(queue, request, Constraint(job_spec, queue.now()))
    else:
        results = collections.Counter(_act_on_job(queue, request, queue.get(job_id)) for job_id in job_spec)
    totals = {f"Total{name}": results[name] for name in _TOTALS}
    return totals | {"TotalJobAds": queue.size, "TotalChangedAds": min(results["Success"], 1)}


def _act_by_constraint(queue: JobQueue, request: Request, constraint: Constraint) -> collections.Counter[str]:
    jobs = list(filter(constraint.accepts, queue.jobs()))
    results = collections.Counter(_act_on_job(queue, request, job) for job in jobs)
    # The schedd narrows a constraint to the jobs that the action could apply to, but for those held already.
    del results["BadStatus"], results["PermissionDenied"]
    if request.action != JobAction.Hold:
        del results["AlreadyDone"]
    for cluster in list(queue.clusters.values()):
        if cluster.factory and constraint.accepts_cluster(cluster):
            results["Success"] += _act_on_factory(queue, request, cluster, cluster.factory)
    return results


def _act_on_job(queue: JobQueue, request: Request, job: Job | None) -> str:
    """Returns the name of the total under which the job counts."""
    if job is None:
        return "NotFound"
    if not _applies(request.action, job):
        return _REFUSALS.get((request.action, job.status), "BadStatus")
    now = queue.now()
    if request.action == JobAction.RemoveX:
        _force_remove(queue, job, request.reason)
        return "Success"
    if request.action == JobAction.Hold:
        transitions.hold(job, now, request.reason or "", HoldCode.USER_REQUEST, request.subcode)
    elif request.action == JobAction.Release:
        transitions.release(job, now, request.reason)
    elif request.action == JobAction.Remove:
        transitions.remove(job, now, request.reason)
    elif request.action == JobAction.Suspend:
        transitions.suspend(job, now)
    elif request.action == JobAction.Continue:
        transitions.unsuspend(job, now)
    else:
        transitions.evict(job, now)
    queue.save(job)
    return "Success"


def remove_dependants(queue: JobQueue, job: Job) -> None:
    """Those that a removed job names, as DAGMan's job names its nodes."""
    text = job.value("OtherJobRemoveRequirements")
    constraint = ads.parse(text) if isinstance(text, str) else None
    if constraint:
        cause = f"<OtherJobRemoveRequirements = {text}> fired when job ({format_job_id(job.id)}) was removed"
        act(queue, Request(JobAction.Remove, f"removed because {cause}"), constraint)


def _applies(action: Any, job: Job) -> bool:
    if action == JobAction.Hold and job.status == Status.HELD:
        # The user's hold replaces one for any other cause, and so keeps PeriodicRelease from lifting it.
        return bool(job.value("HoldReasonCode") != HoldCode.USER_REQUEST)
    if action == JobAction.Release and job.value("HoldReasonCode") == HoldCode.SPOOLING_INPUT:
        return False
    return job.status in _ALLOWED_FROM[action]


def _force_remove(queue: JobQueue, job: Job, reason: str | None) -> None:
    if reason is not None:
        job.set(RemoveReason=reason)
    reason = job.value("RemoveReason")
    event_log.record(job, queue.now(), event_log.Event.ABORTED, reason, Reason=reason)
    if job.claim and queue.wall_clock:
        # The claim is the only trace of a payload that may still be alive, so the job stays until it is gone.
        if not periodic.may_leave(job, queue.now()):
            job.set(LeaveJobInQueue=False)
        queue.save(job)
    else:
        queue.archive(job)


def _act_on_factory(queue: JobQueue, request: Request, cluster: Cluster, factory: Factory) -> bool:
    """A constraint that fits the cluster ad, which has the first job's attributes, acts on all jobs to come."""
    if factory.removed:
        return False
    if request.action == JobAction.Remove:
        factory.removed = True
        queue.database.take_unmaterialized(cluster.id, below=factory.total)
    elif request.action == JobAction.Hold and not factory.paused:
        factory.paused = True
    elif request.action == JobAction.Release and factory.paused:
        factory.paused = False
    else:
        return False
    queue.save_cluster(cluster)
    return True


def edit(queue: JobQueue, job_spec: list[JobId] | str, name: str, text: str) -> int:
    if isinstance(job_spec, str):
        return _edit_by_constraint(queue, Constraint(job_spec, queue.now()), name, text)
    return _edit_by_ids(queue, job_spec, name, text)


def _edit_by_constraint(queue: JobQueue, constraint: Constraint, name: str, text: str) -> int:
    jobs = list(filter(constraint.accepts, queue.jobs()))
    if not jobs or not _is_writable(name):
        raise htcondor2.HTCondorException("Unable to edit jobs matching constraint")
    _set_attribute(queue, jobs, name, text)
    return len(jobs)


def _edit_by_ids(queue: JobQueue, job_ids: list[JobId], name: str, text: str) -> int:
    """Where the schedd does not report a problem, it counts every id as edited."""
    problems = (_edit_problem(queue, job_id, name) for job_id in job_ids)
    first_problem = next(filter(None, problems), None)
    if first_problem and queue.reports_edit_error():
        raise htcondor2.HTCondorException(f"Unable to commit transaction:{first_problem}")
    if _is_writable(name):
        jobs = filter(None, map(queue.get, job_ids))
        _set_attribute(queue, jobs, name, text)
    return len(job_ids)


def _is_writable(name: str) -> bool:
    return bool(ads.is_attribute_name(name)) and name.lower() not in _IMMUTABLE


def _set_attribute(queue: JobQueue, jobs: Iterable[Job], name: str, text: str) -> None:
    change = ads.from_expressions({name: text})
    for job in jobs:
        job.proc_ad.update(change)
        queue.save(job)


def _edit_problem(queue: JobQueue, job_id: JobId, name: str) -> str | None:
    if queue.get(job_id) is None:
        return f"Modifying attribute {name} in nonexistent job {format_job_id(job_id)}"
    if not ads.is_attribute_name(name):
        return f"Got invalid attribute named {name} for job {format_job_id(job_id)}"
    if name.lower() in _IMMUTABLE:
        return f"Attempt to edit immutable attribute {name} in job {format_job_id(job_id)}"
    return None


def edited_text(name: str, value: object) -> str:
    """The schedd takes any text, and what does not parse reads back as undefined."""
    if isinstance(value, classad2.ExprTree):
        value = repr(value)
    text = ads.parse(str(value)) or "undefined"
    if name.lower() == "jobstatus":
        raise NotSimulatedError("Editing JobStatus")
    refuse_unsimulated(name, text)
    return text
