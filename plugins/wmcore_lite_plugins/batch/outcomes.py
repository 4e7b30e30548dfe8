"""What became of a job that has left the queue, from the scheduler's record and the wrapper's."""

from typing import Any

from wmcore_lite.plugin import Status
from wmcore_lite_plugins.batch.dialect import Record
from wmcore_lite_plugins.batch.ledger import Run


def outcome(record: Record | None, run: Run | None, *, removed_by_us: bool) -> dict[str, Any]:
    """The fields of an Observation. A verdict of the scheduler outranks what the wrapper wrote."""
    if record and record.limit:
        return {"status": Status.REMOVED, "limit": record.limit, "reason": record.reason, "by_agent": False}
    if record and record.evicted:
        return {"status": Status.REMOVED, "evicted": True, "reason": record.reason}
    if record and record.cancelled:
        return _removal(record.reason, removed_by_us)
    if run and run.ended:
        return {"status": Status.EXITED, "exit_code": run.exit_code, "reason": run.fault}
    if removed_by_us and not (record and record.exit_code == 0):
        return _removal(None, by_us=True)
    if record:
        return {
            "status": Status.EXITED,
            "exit_code": record.exit_code,
            "signal": record.signal,
            "reason": record.reason,
        }
    return {"status": Status.ABSENT}


def _removal(reason: str | None, by_us: bool) -> dict[str, Any]:
    return {"status": Status.REMOVED, "by_agent": by_us, "by_person": not by_us, "reason": reason}
