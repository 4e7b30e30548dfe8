"""Reads what Slurm's commands print."""

import os
import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from wmcore_lite.plugin import Limit, Status, Usage
from wmcore_lite_plugins.batch.commands import Reply, whole_number
from wmcore_lite_plugins.batch.dialect import Entry, Record, Rejection, Why
from wmcore_lite_plugins.batch.names import without_label

# The name comes late, and the free-text reason last, since neither is escaped.
COLUMNS = (
    "ArrayJobID:|,ArrayTaskID:|,State:|,Partition:|,NumCPUs:|,exit_code:|,NodeList:|,TimeUsed:|,TimeLimit:|,"
    "Name:|,Reason:"
)
ACCOUNTING_COLUMNS = "JobID,State,Partition,AllocCPUS,ExitCode,NodeList,Elapsed,Timelimit,JobName"
# Slurm looks at time limits twice a minute, and may signal a job a minute before its own.
EARLIEST_TIMEOUT_SECONDS = 120

# At its MaxJobCount, sbatch says this and then tries again for two minutes.
SLEEPS_AND_RETRIES = "sleeping and retrying"

_ROW = re.compile(r"(\d+)\|(\d+|N/A)" + r"\|([^|]*)" * 8 + r"\|(.*)")
_LIVE = {
    **dict.fromkeys(("PENDING", "REQUEUED", "REQUEUE_FED"), Status.PENDING),
    **dict.fromkeys(("RUNNING", "CONFIGURING", "COMPLETING", "RESIZING", "SIGNALING", "STAGE_OUT"), Status.RUNNING),
    **dict.fromkeys(("SUSPENDED", "STOPPED"), Status.SUSPENDED),
    **dict.fromkeys(("REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"), Status.HELD),
}
_STOPPED = {
    "TIMEOUT": Record(limit=Limit.WALL_TIME),
    "DEADLINE": Record(limit=Limit.WALL_TIME),
    "OUT_OF_MEMORY": Record(limit=Limit.MEMORY),
    "NODE_FAIL": Record(evicted=True),
    "PREEMPTED": Record(evicted=True),
    "BOOT_FAIL": Record(evicted=True),
}
_NO_NODES = ("", "(null)", "None assigned")
# These only say how best to go on. Any other refusal is harmless too.
_REJECTIONS = {
    Why.UNREACHED: "connect failure|Could not establish a configuration source",
    Why.ARRAY_TOO_LARGE: "Invalid job array specification",
    Why.FULL: f"{SLEEPS_AND_RETRIES}|Resource temporarily unavailable",
    Why.AT_LIMIT: "MaxSubmit|GrpSubmit",
    Why.BAD_JOB: "configuration (is )?not available|Invalid generic resource|can not be satisfied|too long"
    r"|time limit is invalid|More processors requested|Max\w+PerJob",
}
_NO_ANSWER = re.compile(
    "Socket timed out|Zero Bytes|Connection (reset|timed out)|Unable to contact|Unexpected message|Communication"
    "|(send|receive) failure|Broken pipe"
)
_ABOUT_JOBS = re.compile(
    "Invalid job id|already finish|already completed|no longer pending|Access/permission denied|not pending|Invalid gen"
    "|not available|time limit is invalid|More processors requested|Invalid partition|Invalid nice|can not be satisfied"
)


class _Facts(NamedTuple):
    """What squeue, sacct and the completion log all say of a job, as they print it."""

    state: str
    queue: str
    cores: str
    exit_code: str
    nodes: str
    time_used: str
    time_limit: str


def rejection(reply: Reply) -> Rejection:
    for why, pattern in _REJECTIONS.items():
        if re.search(pattern, reply.stderr):
            return Rejection(why, reply.message)
    if got_no_answer(reply):
        raise reply.failure()
    return Rejection(Why.UNKNOWN, reply.message)


def got_no_answer(reply: Reply) -> bool:
    return reply.status < 0 or not reply.stderr.strip() or bool(_NO_ANSWER.search(reply.stderr))


def is_about_jobs(reply: Reply) -> bool:
    """Whether the controller answered, and refused for some jobs."""
    return bool(_ABOUT_JOBS.search(reply.stderr + reply.stdout))


def _record(facts: _Facts) -> Record | None:
    """None for a job that has not ended."""
    record = _how_it_ended(facts)
    if record is None:
        return None
    seconds = _seconds(facts.time_used)
    usage = Usage(wall_seconds=seconds) if seconds else None
    return replace(record, queue=facts.queue or None, cores=whole_number(facts.cores), usage=usage)


def _how_it_ended(facts: _Facts) -> Record | None:
    if facts.state == "TIMEOUT" and _had_time_left(facts):
        return Record(evicted=True, reason="Slurm says TIMEOUT before its time limit, as when a reservation ends")
    if facts.state in _STOPPED:
        return replace(_STOPPED[facts.state], reason=f"Slurm says {facts.state}")
    if facts.state == "CANCELLED":
        return Record(cancelled=True, had_node=facts.nodes not in _NO_NODES)
    if facts.state == "COMPLETED":
        return Record(exit_code=0)
    if facts.state != "FAILED":
        return None
    code, signal = _code_and_signal(facts.exit_code)
    if signal:
        return Record(signal=signal)
    return Record(exit_code=code or None)


def _had_time_left(facts: _Facts) -> bool:
    used = _seconds(facts.time_used)
    limit = _seconds(facts.time_limit)
    if used is None or limit is None:
        return False
    return used < limit - EARLIEST_TIMEOUT_SECONDS


def _seconds(duration: str) -> int | None:
    """Slurm prints [[days-]hours:]minutes:seconds, or a word such as UNLIMITED."""
    parts = re.fullmatch(r"(?:(?:(\d+)-)?(\d+):)?(\d+):(\d+)", duration)
    if not parts:
        return None
    days, hours, minutes, seconds = map(int, parts.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def listing(reply: Reply, prefix: str) -> list[Entry]:
    header, *lines = reply.stdout.split("\n")
    if not header.startswith("ARRAY_JOB_ID|") or lines[-1:] != [""]:
        raise reply.garbled()
    entries = []
    for line in lines:
        if f"|{prefix}" not in line and f".{prefix}" not in line:
            continue
        row = _ROW.fullmatch(line)
        if not row:
            raise reply.garbled()
        job, task, *facts, full_name, reason = row.groups()
        name = without_label(full_name)
        if name.startswith(prefix):
            entries.append(_entry(job, task, _Facts(*facts), name, reason.strip()))
    return entries


def _entry(job: str, task: str, facts: _Facts, name: str, reason: str) -> Entry:
    status = _LIVE.get(facts.state, Status.UNKNOWN)
    by_person = status is Status.PENDING and reason in ("JobHeldUser", "JobHeldAdmin")
    if status is Status.PENDING and ("held" in reason.lower() or "hold" in reason.lower()):
        status = Status.HELD
    has_reason = status is Status.HELD or (status is Status.PENDING and reason != "None")
    position = whole_number(task)
    return Entry(
        batch_id=job if position is None else f"{job}_{position}",
        name=name,
        position=position,
        status=status,
        queue=None if "," in facts.queue else facts.queue,
        cores=whole_number(facts.cores),
        reason=f"Slurm says {reason}" if has_reason else None,
        by_person=by_person,
        record=_record(facts) if status is Status.UNKNOWN else None,
    )


def _code_and_signal(text: str) -> tuple[int, int]:
    """Slurm prints such as 3:0. Before 23.02, squeue printed a wait status. Any other text says neither."""
    pair = re.fullmatch(r"(\d+):(\d+)", text)
    if pair:
        return int(pair[1]), int(pair[2])
    wait_status = whole_number(text) or 0
    return wait_status >> 8 & 0xFF, os.WTERMSIG(wait_status & 0xFF)


def settings(reply: Reply) -> dict[str, str]:
    return dict(re.findall(r"^(\w+) += (.*)$", reply.stdout, re.MULTILINE))


def completion(line: str) -> tuple[str, Record] | None:
    """The batch id and the record in a line of the completion log."""
    fields: dict[str, str] = dict(re.findall(r"(\w+)=(\S*)", line))
    batch_id = fields.get("JobId")
    if "ArrayJobId" in fields:
        batch_id = f"{fields['ArrayJobId']}_{fields.get('ArrayTaskId')}"
    facts = _Facts(
        state=fields.get("JobState", ""),
        queue=fields.get("Partition", ""),
        cores=fields.get("ProcCnt", ""),
        exit_code=fields.get("ExitCode", ""),
        nodes=fields.get("NodeList", ""),
        time_used=_duration(fields.get("StartTime", ""), fields.get("EndTime", "")),
        time_limit=fields.get("TimeLimit", "") + ":00",
    )
    record = _record(facts)
    if not (batch_id and record):
        return None
    return batch_id, record


def _duration(start: str, end: str) -> str:
    try:
        elapsed = datetime.fromisoformat(end) - datetime.fromisoformat(start)
    except ValueError:
        return "INVALID"
    return f"0:{elapsed.total_seconds():.0f}"


def accounting(reply: Reply, prefix: str) -> dict[str, Record]:
    """By batch id, the records that sacct printed of our jobs that have ended."""
    columns = len(ACCOUNTING_COLUMNS.split(","))
    found: dict[str, Record] = {}
    for line in filter(str.strip, reply.stdout.splitlines()):
        fields = line.split("|", columns - 1)
        if len(fields) < columns:
            raise reply.garbled()
        batch_id, state, *others, name = fields
        state = state.partition(" ")[0]  # That of a cancelled job reads "CANCELLED by 1000".
        record = _record(_Facts(state, *others))
        if record and without_label(name).startswith(prefix):
            found |= dict.fromkeys(_each_task(batch_id), record)
    return found


def _each_task(batch_id: str) -> Iterator[str]:
    """Tasks that never started share one row, such as 7_[2-4,9] or 7_[0-8:2%5]."""
    job, is_list, tasks = batch_id.partition("_[")
    if not is_list:
        yield batch_id
    for first, last, step in re.findall(r"(\d+)(?:-(\d+)(?::(\d+))?)?(?=[,%\]])", tasks.partition("%")[0] + "]"):
        yield from (f"{job}_{index}" for index in range(int(first), int(last or first) + 1, int(step or 1)))
