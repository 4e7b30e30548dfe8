"""Job event logs, in the text or XML that `htcondor2.JobEventLog` reads.

An event waits on its job until the job is saved, and then in the queue until the transaction commits.
"""

import collections
import contextlib
import enum
import fcntl
import time
from collections.abc import Iterable
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

from wmcore_lite.shim.common import ads, identity
from wmcore_lite.shim.common.records import Job, Outcome
from wmcore_lite.shim.schedd import event_usage


def _address(alias: str) -> str:
    """Readers of logs expect an IP address. Nothing listens on port 0."""
    return f"<127.0.0.1:0?addrs=127.0.0.1-0&alias={alias}>"


_SUBMIT_HOST = _address(identity.SCHEDD_NAME)
_EXECUTE_HOST = _address(f"startd.{identity.DOMAIN}")


class Event(enum.Enum):
    """The kinds of event that the shim logs: each one's number, its MyType, and its title in a text log."""

    SUBMITTED = 0, "SubmitEvent", f"Job submitted from host: {_SUBMIT_HOST}"
    EXECUTING = 1, "ExecuteEvent", f"Job executing on host: {_EXECUTE_HOST}"
    EVICTED = 4, "JobEvictedEvent", "Job was evicted."
    TERMINATED = 5, "JobTerminatedEvent", "Job terminated."
    IMAGE_SIZE = 6, "JobImageSizeEvent", "Image size of job updated: {Size}"
    ABORTED = 9, "JobAbortedEvent", "Job was aborted."
    SUSPENDED = 10, "JobSuspendedEvent", "Job was suspended."
    UNSUSPENDED = 11, "JobUnsuspendedEvent", "Job was unsuspended."
    HELD = 12, "JobHeldEvent", "Job was held."
    RELEASED = 13, "JobReleasedEvent", "Job was released."
    INFORMATION = 28, "JobAdInformationEvent", "Job ad information event triggered."

    def __init__(self, number: int, my_type: str, title: str) -> None:
        self.number = number
        self.my_type = my_type
        self.title = title


def has_log(job: Job) -> bool:
    return job.defines_any(("userlog", "dagmannodeslog"))


def record(job: Job, now: float, event: Event, *details: str | None, **fields: object) -> None:
    """A log in text shows the `details`, and one in XML the `fields`."""
    if not has_log(job):
        return
    stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(now))
    indent = "    " if event is Event.SUBMITTED else "\t"
    text = _text(job, stamp, event, [indent + each for each in details if each is not None], fields)
    mask = ads.string_list(job.value("DAGManNodesMask"))
    if not mask or str(event.number) in mask:
        _append(job, "DAGManNodesLog", text)
    if not job.definition("userlog"):
        return
    fields |= {"MyType": event.my_type, "EventTypeNumber": event.number, "EventTime": stamp}
    fields |= {"Cluster": job.cluster.id, "Proc": job.proc, "Subproc": 0}
    in_xml = ads.is_true(job.value("UserLogUseXML"))
    if in_xml:
        text = _xml(fields)
    information = _information_fields(job, now, event, fields)
    if information and in_xml:
        text += _xml(information)
    elif information:
        text += _text(job, stamp, Event.INFORMATION, ads.from_values(information).values(), information)
    _append(job, "UserLog", text)


def _information_fields(job: Job, now: float, trigger: Event, fields: dict[str, object]) -> dict[str, object]:
    """Those of the job ad information event that follows each other event, if the job asks for it."""
    names = ads.string_list(job.value("JobAdInformationAttrs"))
    if not names:
        return {}
    asked = {name: job.value(name, now) for name in names}
    numbers = {"TriggerEventTypeNumber": trigger.number, "EventTypeNumber": Event.INFORMATION.number}
    return _scalars(fields | asked | numbers)


def _append(job: Job, log_attribute: str, text: str) -> None:
    name = job.value(log_attribute)
    if isinstance(name, str):
        path = Path(str(job.value("Iwd")), name)
        job.events += ((path, text),)


def submitted(job: Job, now: float) -> None:
    notes, user_notes = (_string(job, name) for name in ("SubmitEventNotes", "SubmitEventUserNotes"))
    fields = {"SubmitHost": _SUBMIT_HOST, "LogNotes": notes, "UserNotes": user_notes}
    record(job, now, Event.SUBMITTED, notes, user_notes, **fields)


def _string(job: Job, name: str) -> str | None:
    value = job.value(name)
    if isinstance(value, str):
        return value
    return None


def executing(job: Job, now: float, machine_ad: ads.Attributes) -> None:
    if not has_log(job):
        return
    names = ["Cpus", "Disk", "Memory", *ads.string_list(job.value("UserLogExecuteEventAttrs"))]
    details = list(ads.definitions(map(str.lower, names), machine_ad))
    slot = _string(job, "RemoteHost")
    if slot:
        details.insert(0, f"SlotName: {slot}")
    record(job, now, Event.EXECUTING, *details, ExecuteHost=_EXECUTE_HOST, SlotName=slot)


def image_size(job: Job, now: float) -> None:
    if not has_log(job):
        return
    memory, resident = job.value("MemoryUsage"), job.value("ResidentSetSize")
    details = f"{memory}  -  MemoryUsage of job (MB)", f"{resident}  -  ResidentSetSize of job (KB)"
    fields = {"Size": job.value("ImageSize"), "MemoryUsage": memory, "ResidentSetSize": resident}
    record(job, now, Event.IMAGE_SIZE, *details, **fields)


def evicted(job: Job, now: float) -> None:
    if has_log(job):
        record(job, now, Event.EVICTED, "(0) CPU times", *event_usage.totals(job, "Run"))


def requeued(job: Job, now: float, outcome: Outcome, reason: str) -> None:
    if not has_log(job):
        return
    usage = event_usage.totals(job, "Run")
    details = "(0) Job terminated and was requeued", *usage, *_exit_details(outcome), reason
    record(job, now, Event.EVICTED, *details, TerminatedAndRequeued=True, Reason=reason, **_exit_fields(outcome))


def terminated(job: Job, now: float, outcome: Outcome) -> None:
    if not has_log(job):
        return
    usage = *event_usage.totals(job, "Run", "Total"), *event_usage.resources(job)
    record(job, now, Event.TERMINATED, *_exit_details(outcome), *usage, **_exit_fields(outcome))


def _exit_fields(outcome: Outcome) -> dict[str, object]:
    if outcome.signal is None:
        return {"TerminatedNormally": True, "ReturnValue": outcome.exit_code}
    return {"TerminatedNormally": False, "TerminatedBySignal": outcome.signal}


def _exit_details(outcome: Outcome) -> list[str]:
    if outcome.signal is None:
        return [f"(1) Normal termination (return value {outcome.exit_code})"]
    return [f"(0) Abnormal termination (signal {outcome.signal})", "(0) No core file"]


def _text(job: Job, stamp: str, event: Event, lines: Iterable[str], fields: dict[str, object]) -> str:
    # A line break in a reason would end the detail early, or forge an event.
    body = "".join(line.replace("\n", " ") + "\n" for line in lines)
    job_id = f"{job.cluster.id:03}.{job.proc:03}.000"
    return f"{event.number:03} ({job_id}) {stamp.replace('T', ' ')} {event.title.format_map(fields)}\n{body}...\n"


def _scalars(fields: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if isinstance(value, str | int | float)}


def _xml(fields: dict[str, object]) -> str:
    lines = [f"    <a n={quoteattr(name)}>{_xml_value(value)}</a>\n" for name, value in _scalars(fields).items()]
    return f"<c>\n{''.join(lines)}</c>\n"


def _xml_value(value: object) -> str:
    if value is True:
        return '<b v="t"/>'
    if value is False:
        return '<b v="f"/>'
    if isinstance(value, str):
        return f"<s>{escape(value)}</s>"
    if isinstance(value, int):
        return f"<i>{value}</i>"
    return f"<r>{value}</r>"


def write(events: Iterable[tuple[Path, str]]) -> None:
    texts = collections.defaultdict(list)
    for path, text in events:
        texts[path].append(text)
    for path, parts in texts.items():
        # As on a real schedd, a log that cannot be written does not fail the call.
        with contextlib.suppress(OSError), path.open("a", encoding="utf-8") as log:
            fcntl.flock(log, fcntl.LOCK_EX)
            log.write("".join(parts))
