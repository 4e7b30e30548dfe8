"""Learns how jobs ended from Grid Engine's reporting file."""

import contextlib
import os
import re
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from wmcore_lite_plugins.batch.dialect import Record
from wmcore_lite_plugins.batch.following import Follower, rotations_of
from wmcore_lite_plugins.batch.names import without_label
from wmcore_lite_plugins.gridengine.accounts import Account, amount, batch_id_of

# For outcomes that were read before they were asked about. Some never are, such as those of jobs that we removed.
MOST_OUTCOMES_KEPT = 20_000
KEPT_SECONDS = 86_400
# The qmaster writes out what it has every 15 s by default.
LONGEST_SILENCE_SECONDS = 60

_OUTCOMES_KEY = "endings"  # As stored cursors have it.
_ACCT_FIELDS = 47
_JOB_LOG_FIELDS = 20
# An `acct` line from its 42nd field on. Colons in the requests are not escaped, and Univa adds fields at the end.
_ACCT_TAIL = re.compile(r"(?P<requests>.*?):\d+\.\d+:(?P<part>[^:]+):(?P<peak_bytes>[\d.]+):\d+:\d+(:.*)?")
_LATEST_TIME_IN_SECONDS = 10**11
# These log `deleted` as they tidy up after any job.
_DAEMONS = ("scheduler", "execution daemon", "master")


class _LoggedOutcome(msgspec.Struct, array_like=True):
    """What the file has said so far of how one job ended. It is stored in the cursor, in this order."""

    logged_at: int
    record: Record | None = None
    deleted: bool = False

    def final_record(self) -> Record | None:
        # A job that ended by itself, or at a limit, was not stopped by a qdel that came at the same moment.
        if self.deleted and not self._ended_anyway():
            return Record(cancelled=True)
        return self.record

    def _ended_anyway(self) -> bool:
        if self.record is None:
            return False
        exited = self.record.exit_code is not None and self.record.reason is None
        return exited or bool(self.record.limit)


class Followed(NamedTuple):
    """The result of one read of the reporting file."""

    found: dict[str, Record]
    state: Any  # For the next read.
    gap: bool  # Whether lines may have been missed.


def can_be_followed(file: Path) -> bool:
    """Whether we may read the file. Just after a rotation, only the older files exist."""
    try:
        return os.access(file, os.R_OK) or (not file.exists() and bool(rotations_of(file)))
    except OSError:
        return False


def is_replaced_by_json(file: Path) -> bool:
    """Whether there is a JSON file, as Open Cluster Scheduler 9 writes. A classic one beside it is left from before."""
    return file.suffix == ".jsonl" or os.path.exists(f"{file}.jsonl")


def is_silent(file: Path) -> bool:
    """Whether the qmaster may have stopped writing to it."""
    try:
        return time.time() - file.stat().st_mtime > LONGEST_SILENCE_SECONDS
    except OSError:
        return True


def follow(file: Path, prefix: str, batch_ids: Collection[str], state: Any) -> Followed:
    """Read on, and return the records of `batch_ids`, which have left the queue. `state` is the last call's, if any."""
    state = state or {}
    follower = Follower(file, state.get("position"))
    outcomes = msgspec.convert(state.get(_OUTCOMES_KEY, {}), dict[str, _LoggedOutcome])
    for line in follower.lines(prefix):
        # A comment, or a line that cannot be read, must not hide those after it.
        with contextlib.suppress(ValueError):
            _note_line(line.split(":"), prefix, outcomes)
    found = {}
    for batch_id in batch_ids:
        if batch_id not in outcomes:
            continue
        record = outcomes.pop(batch_id).final_record()
        if record:
            found[batch_id] = record
    next_state = {"position": follower.position, _OUTCOMES_KEY: _worth_keeping(outcomes)}
    return Followed(found, msgspec.to_builtins(next_state), follower.gap)


def _worth_keeping(outcomes: dict[str, _LoggedOutcome]) -> dict[str, _LoggedOutcome]:
    """The latest outcomes, within the limits on their number and age."""
    if not outcomes:
        return {}
    latest = sorted(outcomes.items(), key=lambda item: item[1].logged_at)[-MOST_OUTCOMES_KEPT:]
    _, newest = latest[-1]
    cutoff = newest.logged_at - KEPT_SECONDS
    return {batch_id: outcome for batch_id, outcome in latest if outcome.logged_at >= cutoff}


def _note_line(fields: list[str], prefix: str, outcomes: dict[str, _LoggedOutcome]) -> None:
    logged_at = _in_seconds(int(fields[0]))
    kind = fields[1]
    if kind == "acct" and len(fields) >= _ACCT_FIELDS:
        _note_acct(fields, prefix, logged_at, outcomes)
    elif kind == "job_log" and len(fields) >= _JOB_LOG_FIELDS:
        _note_job_log(fields, prefix, logged_at, outcomes)


def _note_acct(fields: list[str], prefix: str, logged_at: int, outcomes: dict[str, _LoggedOutcome]) -> None:
    """Note the account of a finished run."""
    job_name = without_label(fields[6])
    if not job_name.startswith(prefix):
        return
    tail = _ACCT_TAIL.fullmatch(":".join(fields[41:]))
    # The parts of a parallel job can have lines of their own.
    if not tail or tail["part"] != "NONE":
        return
    batch_id = batch_id_of(job=int(fields[7]), task=int(fields[37]))
    record = _account(fields, tail).record()
    outcome = outcomes.setdefault(batch_id, _LoggedOutcome(logged_at))
    outcome.record = record
    outcome.logged_at = logged_at


def _note_job_log(fields: list[str], prefix: str, logged_at: int, outcomes: dict[str, _LoggedOutcome]) -> None:
    """Note that a job was deleted, or restarted."""
    job_name = without_label(fields[13])
    if not job_name.startswith(prefix):
        return
    event = fields[3]
    user = fields[8]
    batch_id = batch_id_of(job=int(fields[4]), task=int(fields[5]))
    if event == "deleted" and user not in _DAEMONS:
        outcome = outcomes.setdefault(batch_id, _LoggedOutcome(logged_at))
        outcome.deleted = True
        outcome.logged_at = logged_at
    elif event == "restart" and batch_id in outcomes:
        outcomes[batch_id].record = None


def _in_seconds(moment: int) -> int:
    """A logged time in seconds. Some versions count in milliseconds or microseconds."""
    while moment > _LATEST_TIME_IN_SECONDS:
        moment //= 1000
    return moment


def _account(fields: list[str], tail: re.Match[str]) -> Account:
    return Account(
        queue=fields[2],
        slots=int(fields[36]),
        started=int(fields[11]) > 0,
        failed=int(fields[13]),
        exit_status=int(fields[14]),
        seconds=float(fields[15]),
        peak_bytes=float(tail["peak_bytes"]),
        requests=tail["requests"],
        cpu_seconds=amount(fields[38]),
        resident_kb=amount(fields[18]),
    )
