"""Reads what Grid Engine's commands print."""

import re
from collections.abc import Collection, Iterable, Mapping
from xml.etree import ElementTree

import msgspec

from wmcore_lite.plugin import Status
from wmcore_lite_plugins.batch.commands import Reply
from wmcore_lite_plugins.batch.dialect import Entry, Record, Rejection, Why
from wmcore_lite_plugins.batch.names import without_label
from wmcore_lite_plugins.gridengine.accounts import Account, amount, batch_id_of

IN_ERROR = "Grid Engine has put it in an error state"
LONGEST_REASON = 300
# What `qsub -terse` prints.
SUBMITTED = re.compile(r"^(\d+)(\.\d+-\d+:\d+)?$", re.MULTILINE)

# The first that matches the whole state. A hold does not stop a job that has started.
_STATES = {
    r"d[EhRqwrtsST]+": Status.LEAVING,
    r"[Eh]+R?qw?": Status.HELD,
    r"R?qw?": Status.PENDING,
    r"h?R?[rt]?[sST]+[rt]?": Status.SUSPENDED,
    r"h?R?[rt]": Status.RUNNING,
}
# These only say how best to go on. Any other refusal is harmless too.
_REJECTIONS = {
    Why.UNREACHED: "unable to send message to qmaster",
    Why.ARRAY_TOO_LARGE: r"more than \d+ tasks",
    Why.FULL: "jobs are allowed per",
}
_GONE = re.compile("does not exist|do not exist|already in deletion")
_DONE = re.compile("has deleted|has registered|modified hold")
_NO_ANSWER = re.compile("unable to (send|contact)|failed receiving|commlib error")
_NO_ACCOUNTS = re.compile("error: job (id|name) .* not found|no jobs running since startup")


def rejection(reply: Reply, gpu_resource: str) -> Rejection:
    """Why qsub queued nothing. It raises if the qmaster fell silent, since that may have queued the job first."""
    # Any other resource is asked for by every job, so the fault is in the config.
    if f'unknown resource "{gpu_resource}"' in reply.stderr:
        return Rejection(Why.BAD_JOB, reply.message)
    for why, pattern in _REJECTIONS.items():
        if re.search(pattern, reply.stderr):
            return Rejection(why, reply.message)
    if _got_no_answer(reply) or SUBMITTED.search(reply.stdout):
        raise reply.failure()
    return Rejection(Why.UNKNOWN, reply.message)


def _got_no_answer(reply: Reply) -> bool:
    output = reply.stdout + reply.stderr
    return reply.status < 0 or not output.strip() or bool(_NO_ANSWER.search(output))


def complaints(reply: Reply, jobs: Collection[str]) -> list[str]:
    """What a command said against single jobs that are still there. It raises for an error that names no job."""
    if not reply.status:
        return []
    lines = filter(str.strip, (reply.stdout + reply.stderr).splitlines())
    remaining = [line for line in lines if not _GONE.search(line) and not _DONE.search(line)]
    each_names_a_job = all(set(re.findall(r"\b\d+\b", line)).intersection(jobs) for line in remaining)
    if _got_no_answer(reply) or not each_names_a_job:
        raise reply.failure()
    return remaining


def is_refusal(reply: Reply) -> bool:
    """Whether an edit was refused. It raises if the qmaster did not answer."""
    if reply.status and _got_no_answer(reply):
        raise reply.failure()
    return bool(reply.status)


def listing(reply: Reply, prefix: str) -> list[Entry]:
    try:
        root = ElementTree.fromstring(reply.stdout)
    except ElementTree.ParseError:
        raise reply.garbled() from None
    if root.tag != "job_info" or root.find("queue_info") is None or root.find("job_info") is None:
        raise reply.garbled()
    entries = []
    for row in root.iter("job_list"):
        fields = {child.tag: child.text or "" for child in row}
        try:
            if without_label(fields["JB_name"]).startswith(prefix):
                entries.append(_entry(fields))
        except (KeyError, ValueError):
            raise reply.garbled() from None
    return entries


def _entry(fields: Mapping[str, str]) -> Entry:
    state = fields["state"]
    task = int(fields.get("tasks", 0))
    status = _status_of(state)
    in_error = "E" in state
    reason = None
    if status is Status.HELD:
        reason = IN_ERROR if in_error else "Grid Engine says it is on hold"
    return Entry(
        batch_id=batch_id_of(int(fields["JB_job_number"]), task),
        name=without_label(fields["JB_name"]),
        status=status,
        position=task - 1 if task else None,
        queue=fields.get("queue_name", "").partition("@")[0] or None,
        cores=int(amount(fields.get("slots", ""))) or None,
        reason=reason,
        by_person=status is Status.HELD and not in_error,
    )


def _status_of(state: str) -> Status:
    for pattern, status in _STATES.items():
        if re.fullmatch(pattern, state):
            return status
    return Status.UNKNOWN


def _blocks(text: str) -> list[str]:
    return re.split(r"^={20,}\n", text, flags=re.MULTILINE)[1:]


def details(reply: Reply) -> dict[str, dict[str, str]]:
    """What `qstat -j` says, by job number. Its XML form would hide an outage behind exit status 0."""
    if reply.status and _GONE.search(reply.stderr):
        return {}
    found = {}
    for block in _blocks(reply.checked().stdout):
        pairs = re.findall(r"^(\w[^:\n]*):(.*(?:\n[ \t].*)*)", block, re.MULTILINE)
        # Versions differ in whether they join a key's words with spaces or underscores.
        fields = {"_".join(key.split()): value.strip() for key, value in pairs}
        found[fields.get("job_number", "")] = fields
    if not found or "" in found:
        raise reply.garbled()
    return found


def _in_brief(lines: Iterable[str]) -> str:
    """The lines as one short line, without blanks and repeats."""
    stripped = (line.strip() for line in lines)
    distinct = dict.fromkeys(line for line in stripped if line)
    return "; ".join(distinct)[:LONGEST_REASON]


def with_error_reason(entry: Entry, fields: Mapping[str, str]) -> Entry:
    """The entry, with the cause of its error state if the details from `qstat -j` give one."""
    if entry.reason != IN_ERROR:
        return entry
    task = (entry.position or 0) + 1
    reason = fields.get(f"error_reason_{task}")
    if not reason:
        return entry
    # Without its time and process id, so that jobs with one fault have one reason.
    reason = re.sub(r"[\d/]+ [\d:]+ \[\d+:\d+\]: (error: )?", "", reason)
    return msgspec.structs.replace(entry, reason=f"{IN_ERROR}: {_in_brief(reason.splitlines())}")


def why_waiting(fields: Mapping[str, str]) -> str:
    lines = fields.get("scheduling_info", "").splitlines()
    return _in_brief(line for line in lines if "information is turned off" not in line)


def why_never(reply: Reply) -> str:
    """Why the job can never run, from `qalter -w v`, which tries it on an empty cluster. Empty if it could run."""
    reasons, failed, _ = reply.stdout.partition("verification: no suitable queues")
    if not failed:
        return ""
    lines = re.sub(r"(?m)^Job \d+ ", "", reasons).splitlines()
    return _in_brief(lines or ["no suitable queues"])


def switches(reply: Reply) -> dict[str, bool]:
    """From `qconf -sconf`: the parameters that are true or false, such as `reporting`."""
    pairs = re.findall(r"\b(\w+)=(true|false|1|0)\b", reply.stdout.lower())
    return {name: value in ("true", "1") for name, value in pairs}


def accounting(reply: Reply, prefix: str) -> dict[str, Record]:
    """The records that qacct printed for our jobs, by batch id."""
    if reply.status and _NO_ACCOUNTS.search(reply.stderr + reply.stdout):
        return {}
    blocks = _blocks(reply.checked().stdout)
    if not blocks:
        raise reply.garbled()
    found: dict[str, Record | None] = {}
    for block in blocks:
        fields = dict(re.findall(r"^(\w+) +(.*?) *$", block, re.MULTILINE))
        try:
            if without_label(fields["jobname"]).startswith(prefix) and fields.get("pe_taskid", "NONE") == "NONE":
                task = 0 if fields["taskid"] == "undefined" else int(fields["taskid"])
                found[batch_id_of(int(fields["jobnumber"]), task)] = _account(fields).record()
        except (KeyError, ValueError):
            raise reply.garbled() from None
    return {batch_id: record for batch_id, record in found.items() if record}


def _account(fields: Mapping[str, str]) -> Account:
    """One block of qacct. Only `failed` and `exit_status` must be there: the other fields differ by version."""
    return Account(
        queue=fields.get("qname", "").partition("@")[0],
        slots=int(amount(fields.get("slots", ""))) or 1,
        started=fields.get("start_time") != "-/-",
        failed=int(fields["failed"].partition(" ")[0]),
        exit_status=int(fields["exit_status"].partition(" ")[0]),
        seconds=amount(fields.get("ru_wallclock", "")),
        peak_bytes=amount(fields.get("maxvmem", "")),
        requests=fields.get("category", ""),
        cpu_seconds=amount(fields.get("cpu", "")),
        resident_kb=_kilobytes(fields.get("ru_maxrss", "")),
    )


def _kilobytes(text: str) -> float:
    """Some versions print a bare number of KB, and others a number with a unit."""
    return amount(text) / 1024 if text.rstrip("B")[-1:].isalpha() else amount(text)
