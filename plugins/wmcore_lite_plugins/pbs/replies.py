"""Reads what the commands of PBS print."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec

from wmcore_lite.plugin import Limit, Status
from wmcore_lite_plugins.batch.commands import Reply
from wmcore_lite_plugins.batch.dialect import Entry, Record, Rejection, Why
from wmcore_lite_plugins.batch.names import without_label
from wmcore_lite_plugins.pbs.usage import usage_of

T = TypeVar("T")

# The index is None for a single job (12.server), empty for an array (12[].server), and a number for a subjob.
_ID = re.compile(r"(?P<number>\d+)(?:\[(?P<index>\d*)\])?(?P<server>\.\S+)?")
_LIVE = {
    **dict.fromkeys("QWT", Status.PENDING),
    **dict.fromkeys("RE", Status.RUNNING),
    **dict.fromkeys("SU", Status.SUSPENDED),
    "H": Status.HELD,
}
_ENDED = ("F", "X")
_DELETED_SUBSTATE = 91
_SIGNAL_BASE = 256
# A negative Exit_status is PBS's own. Any but these means trouble with the node or the launch.
_LIMITS = {-29: Limit.WALL_TIME, -27: Limit.MEMORY, -26: Limit.MEMORY, -31: Limit.MEMORY}
_STOPPED_FOR_ITS_CONDUCT = (-19, -24, -25, -28)  # By a hook, for too many cores, or for too much CPU time.
# These only say how best to go on. Any other refusal is harmless too.
_REJECTIONS = {
    Why.UNREACHED: r"cannot connect to server \S* ?\(errno",
    Why.ARRAY_TOO_LARGE: "Array job exceeds",
    Why.AT_LIMIT: "would exceed |Maximum number of jobs",
    Why.BAD_JOB: "violates queue and/or server resource limits|Unknown resource: ngpus",
}
# How qsub exits when the connection breaks, perhaps after the server took the job.
_PROTOCOL_ERROR = 183
_GONE = re.compile("Unknown Job Id|Job has finished|invalid for finished array subjob")
_NO_HISTORY = "not configured to maintain job history"
_UNREACHED = re.compile("Connection refused|(cannot|Couldn't) connect")


class _Job(msgspec.Struct):
    """A job as qstat prints it. PBS prints as a number whatever looks like one, so most fields take any type."""

    Job_Name: str
    job_state: str
    queue: Any = ""
    substate: Any = None
    Hold_Types: Any = "n"
    Exit_status: Any = None
    comment: Any = ""
    array_index: Any = None
    Resource_List: Any = None
    Variable_List: Any = None
    resources_used: Any = None


class _Named(msgspec.Struct):
    """A job of which only the name is read."""

    Job_Name: Any = ""


class Queue(msgspec.Struct):
    """A queue as qstat prints it. A flag is the text True, or in some versions a boolean."""

    queue_type: Any = ""
    enabled: Any = False
    started: Any = False
    from_route_only: Any = False
    acl_user_enable: Any = False
    acl_group_enable: Any = False

    @property
    def routes(self) -> bool:
        return str(self.queue_type).lower() == "route"

    @property
    def takes_jobs(self) -> bool:
        return _is_set(self.enabled)

    @property
    def runs_anyones_jobs(self) -> bool:
        restrictions = (self.from_route_only, self.acl_user_enable, self.acl_group_enable)
        return _is_set(self.started) and not any(map(_is_set, restrictions))


class Server(msgspec.Struct):
    """The server that the commands reach, and its queues."""

    name: str = msgspec.field(name="pbs_server")
    queues: dict[str, Queue] = msgspec.field(default_factory=dict, name="Queue")


class _Answer(msgspec.Struct):
    """The whole of qstat's output, with each job still undecoded."""

    pbs_version: Any
    Jobs: dict[str, msgspec.Raw] = {}


@dataclass
class Jobs:
    """What qstat said of some jobs."""

    entries: list[Entry] = field(default_factory=list)
    # Subjobs that have ended and of which PBS keeps nothing: they show their array's fields instead.
    blank: set[str] = field(default_factory=set)
    # The numbers of the jobs that it printed, ours or not, and of those that it named as gone.
    accounted_for: set[str] = field(default_factory=set)
    history_is_off: bool = False

    def add(self, other: "Jobs") -> None:
        self.entries += other.entries
        self.blank |= other.blank
        self.accounted_for |= other.accounted_for
        self.history_is_off |= other.history_is_off

    def left_out(self, ids: Collection[str]) -> list[str]:
        return [batch_id for batch_id in ids if number_of(batch_id) not in self.accounted_for]


def _is_set(flag: Any) -> bool:
    return str(flag) == "True"


def _decoded(reply: Reply, text: str | msgspec.Raw, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=shape)
    except msgspec.DecodeError:
        raise reply.garbled() from None


def _errors(reply: Reply) -> list[str]:
    """The error lines of a reply. Each counts, since only the last error sets the exit code, and some set none."""
    lines = list(filter(None, reply.stderr.splitlines()))
    errors = [line for line in lines if reply.status or line.startswith(f"{reply.command}:")]
    failed_silently = reply.status and not errors
    if reply.status < 0 or failed_silently or _UNREACHED.search(reply.stderr):
        raise reply.failure()
    return errors


def number_of(batch_id: str) -> str:
    """An id without its server, whose name PBS may print in a longer form than it was given."""
    return batch_id.partition(".")[0]


def _numbers_in(line: str) -> set[str]:
    return {number_of(word) for word in line.split() if _ID.fullmatch(word)}


def array_of(batch_id: str) -> str | None:
    """The id of a subjob's array. None for any other id."""
    parts = _ID.fullmatch(batch_id)
    if not parts or not parts["index"]:
        return None
    return f"{parts['number']}[]{parts['server'] or ''}"


def server(reply: Reply) -> Server:
    """The server and its queues, from `qstat -Q`."""
    return _decoded(reply, reply.checked().stdout, Server)


def default_queue(reply: Reply) -> str | None:
    """The default queue, from a list of the server's settings."""
    found = re.search(r"^\s+default_queue = (\S+)", reply.checked().stdout, re.MULTILINE)
    return found[1] if found else None


def selected(reply: Reply) -> list[str]:
    ids = reply.checked().stdout.split()
    if not all(map(_ID.fullmatch, ids)):
        raise reply.garbled()
    return ids


def submitted(reply: Reply, count: int) -> list[str] | Rejection:
    """From qsub: a batch id for each position, or why it queued nothing."""
    matches = (_ID.fullmatch(line.strip()) for line in reply.stdout.splitlines())
    ids = [match for match in matches if match]
    if reply.status and ids:  # The job may be queued, whatever else was said.
        raise reply.failure()
    if reply.status:
        return _rejection(reply)
    expected_index = "" if count > 1 else None
    if len(ids) != 1 or ids[0]["index"] != expected_index:
        raise reply.garbled()
    job_id = ids[0].group()
    return [job_id.replace("[]", f"[{index}]") for index in range(count)]


def _rejection(reply: Reply) -> Rejection:
    broken_off = reply.status < 0 or reply.status == _PROTOCOL_ERROR or "End of File" in reply.stderr
    if broken_off or not reply.message:
        raise reply.failure()
    for why, pattern in _REJECTIONS.items():
        if re.search(pattern, reply.stderr):
            return Rejection(why, reply.message)
    return Rejection(Why.UNKNOWN, reply.message)


def complaints(reply: Reply, ids: Collection[str]) -> list[str]:
    """What a command said against single jobs that are still there. It raises for an error that names no job."""
    numbers = set(map(number_of, ids))
    remaining = [line for line in _errors(reply) if not _GONE.search(line)]
    if not all(numbers & _numbers_in(line) for line in remaining):
        raise reply.failure()
    return remaining


def refused(reply: Reply, ids: Collection[str]) -> set[str]:
    """Which of these a command left as they were, other than by their having gone."""
    failed_silently = reply.status and not reply.stderr.strip()
    if reply.status < 0 or failed_silently or _UNREACHED.search(reply.stderr):
        raise reply.failure()
    if not reply.status:
        return set()
    refused_ids: set[str] = set()
    for line in reply.stderr.splitlines():
        if line and not _GONE.search(line):
            named = {word for word in line.split() if word in ids}
            refused_ids.update(named or ids)  # An error that names no job counts against all.
    return refused_ids


def jobs(reply: Reply, prefix: str, routing_queues: Collection[str] = ()) -> Jobs:
    """The jobs that qstat printed. An array has no entry of its own, nor has a job whose name lacks the prefix."""
    found = _said_in_errors(reply)
    for batch_id, text in _decoded(reply, reply.stdout, _Answer).Jobs.items():
        found.accounted_for.add(number_of(batch_id))
        # The name is read alone first, so that an oddity in another person's job stops nothing.
        name = without_label(str(_decoded(reply, text, _Named).Job_Name))
        if not name.startswith(prefix):
            continue
        parts = _ID.fullmatch(batch_id)
        if not parts:
            raise reply.garbled()
        job = _decoded(reply, text, _Job)
        index = parts["index"]
        if index == "":  # The array itself.
            continue
        if index and job.job_state in _ENDED and job.array_index is None:
            found.blank.add(batch_id)
        else:
            position = int(index) if index else None
            found.entries.append(_entry(batch_id, position, job, routing_queues))
    return found


def _said_in_errors(reply: Reply) -> Jobs:
    found = Jobs()
    for line in _errors(reply):
        if _NO_HISTORY in line:
            found.history_is_off = True
        elif _GONE.search(line):
            found.accounted_for |= _numbers_in(line)
        else:
            raise reply.failure()
    return found


def _integer(value: Any) -> int | None:
    return int(value) if re.fullmatch(r"-?\d+", str(value)) else None


def _member(table: Any, key: str) -> Any:
    return table.get(key) if isinstance(table, dict) else None


def _site_queue(job: _Job, routing_queues: Collection[str]) -> str:
    """The queue that is the job's site. For one sent to a routing queue it is that, wherever the job is now."""
    sent_to = str(_member(job.Variable_List, "PBS_O_QUEUE"))
    return sent_to if sent_to in routing_queues else str(job.queue)


def _entry(batch_id: str, position: int | None, job: _Job, routing_queues: Collection[str]) -> Entry:
    status = _LIVE.get(job.job_state, Status.UNKNOWN)
    # A queued subjob shows the holds of its array.
    if status is Status.PENDING and job.Hold_Types != "n":
        status = Status.HELD
    queue = _site_queue(job, routing_queues)
    cores = _integer(_member(job.Resource_List, "ncpus"))
    held_by_user_or_operator = not set(str(job.Hold_Types)).isdisjoint("uo")
    return Entry(
        batch_id=batch_id,
        name=without_label(job.Job_Name),
        position=position,
        status=status,
        queue=queue,
        cores=cores,
        reason=_reason(status, str(job.comment)),
        by_person=status is Status.HELD and held_by_user_or_operator,
        record=_record(job, queue, cores) if job.job_state in _ENDED else None,
    )


def _reason(status: Status, comment: str) -> str | None:
    if comment.startswith(("Job Array Began", "Job run at")):
        comment = ""
    elif comment.startswith("Not Running"):
        # What is free changes from cycle to cycle, and each new reason would be written to the job's history.
        comment = re.sub(r"\s*\(R: [^)]*\)", "", comment)
    if status is Status.HELD:
        return f"PBS says {comment or 'it is held'}"
    if status is not Status.PENDING or not comment:
        return None
    if comment.lower().startswith("job held"):  # The comment of a hold outlasts its release.
        return None
    return f"PBS says {comment}"


def _record(job: _Job, queue: str, cores: int | None) -> Record:
    place: dict[str, Any] = {"queue": queue, "cores": cores, "usage": usage_of(job.resources_used)}
    code = _integer(job.Exit_status)
    comment = str(job.comment)
    if code is not None and code in _LIMITS:
        last_clause = comment.rpartition(" and ")[2]
        return Record(limit=_LIMITS[code], reason=f"PBS says it {last_clause or code}", **place)
    if _integer(job.substate) == _DELETED_SUBSTATE:
        return Record(cancelled=True, **place)
    if code is None or code < 0:
        reason = f"PBS could not run it to its end (Exit_status {code}): {comment}"
        return Record(site_fault=code not in _STOPPED_FOR_ITS_CONDUCT, reason=reason, **place)
    if code > _SIGNAL_BASE:
        return Record(signal=code - _SIGNAL_BASE, **place)
    return Record(exit_code=code, **place)
