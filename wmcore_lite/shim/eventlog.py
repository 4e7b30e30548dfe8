"""Job event logs, in the text that `htcondor2.JobEventLog` reads.

An event waits on its job until the job is saved, and then in the queue until the transaction commits.
"""

import collections
import contextlib
import enum
import fcntl
import time
from collections.abc import Iterable
from pathlib import Path

from wmcore_lite.shim import identity
from wmcore_lite.shim.records import Job, Outcome

_USAGE = "\tUsr 0 00:00:00, Sys 0 00:00:00  -  {} {} Usage"
_BYTES = "0  -  {} Bytes {} By Job"


class Event(enum.Enum):
    SUBMITTED = 0, f"Job submitted from host: {identity.SCHEDD_ADDRESS}"
    EXECUTING = 1, f"Job executing on host: <startd.{identity.DOMAIN}:9618>"
    EVICTED = 4, "Job was evicted."
    TERMINATED = 5, "Job terminated."
    ABORTED = 9, "Job was aborted."
    SUSPENDED = 10, "Job was suspended."
    UNSUSPENDED = 11, "Job was unsuspended."
    HELD = 12, "Job was held."
    RELEASED = 13, "Job was released."


def wanted(job: Job) -> bool:
    return job.definition("userlog") is not None


def note(job: Job, now: float, event: Event, *details: str | None) -> None:
    if not wanted(job) or not isinstance(path := job.value("UserLog"), str):
        return
    number, title = event.value
    stamp = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(now))
    # A line break in a reason would end the detail early, or forge an event.
    body = "".join("\t" + detail.replace("\n", " ") + "\n" for detail in details if detail is not None)
    text = f"{number:03} ({job.cluster.id:03}.{job.proc:03}.000) {stamp} {title}\n{body}...\n"
    job.events += ((Path(str(job.value("Iwd")), path), text),)


def evicted(job: Job, now: float) -> None:
    if wanted(job):
        note(job, now, Event.EVICTED, "(0) CPU times", *_usage("Run"))


def requeued(job: Job, now: float, outcome: Outcome, reason: str) -> None:
    if wanted(job):
        note(job, now, Event.EVICTED, "(0) Job terminated and was requeued", *_usage("Run"), *_exit(outcome), reason)


def terminated(job: Job, now: float, outcome: Outcome) -> None:
    if wanted(job):
        note(job, now, Event.TERMINATED, *_exit(outcome), *_usage("Run", "Total"))


def _exit(outcome: Outcome) -> list[str]:
    if outcome.signal is None:
        return [f"(1) Normal termination (return value {outcome.exit_code})"]
    return [f"(0) Abnormal termination (signal {outcome.signal})", "(0) No core file"]


def _usage(*spans: str) -> list[str]:
    times = [_USAGE.format(span, side) for span in spans for side in ("Remote", "Local")]
    return times + [_BYTES.format(span, way) for span in spans for way in ("Sent", "Received")]


def write(events: Iterable[tuple[Path, str]]) -> None:
    texts = collections.defaultdict(list)
    for path, text in events:
        texts[path].append(text)
    for path, parts in texts.items():
        # As on a real schedd, a log that cannot be written does not fail the call.
        with contextlib.suppress(OSError), path.open("a", encoding="utf-8") as log:
            fcntl.flock(log, fcntl.LOCK_EX)
            log.write("".join(parts))
