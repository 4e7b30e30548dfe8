"""What the end of an attempt means for its job."""

from enum import StrEnum

import msgspec

from wmcore_lite.jobs import codes
from wmcore_lite.plugin import Limit, Observation, Status


class Verdict(StrEnum):
    SUCCEED = "succeed"
    RETRY = "retry"  # The job's own failure: it spends a retry, and fails if it has none.
    REQUEUE = "requeue"  # Not the job's fault: it waits again, and spends nothing.
    FAIL = "fail"
    KILL = "kill"


class Ending(msgspec.Struct, frozen=True, omit_defaults=True):
    verdict: Verdict
    reason: str
    code: int | None = None


_OVER_LIMIT = {
    Limit.MEMORY: ("It used more memory than it asked for", codes.OVER_MEMORY),
    Limit.WALL_TIME: ("It ran past its wall time", codes.OVER_WALL_TIME),
}


def ending_of(seen: Observation, ordered: Ending | None) -> Ending:
    """`ordered` is the ending that we meant when we asked for its removal, if we did."""
    exited = seen.status is Status.EXITED
    if exited and seen.exit_code == 0 and seen.limit is None:
        return Ending(Verdict.SUCCEED, "It exited with code 0")
    # A job that failed by itself before our removal landed has still failed.
    if ordered and not (exited and ordered.verdict is Verdict.REQUEUE and seen.signal is None):
        return ordered
    detail = f": {seen.reason}" if seen.reason else ""
    if seen.limit:
        reason, code = _OVER_LIMIT[seen.limit]
        return Ending(Verdict.RETRY, reason + detail, code)
    if not exited:
        if seen.by_person:
            return Ending(Verdict.KILL, f"It was removed by hand{detail}", codes.REMOVED_BY_PERSON)
        return Ending(Verdict.RETRY, f"The scheduler removed it{detail}", codes.REMOVED_BY_SYSTEM)
    if seen.signal is not None:
        return Ending(Verdict.RETRY, f"It died of signal {seen.signal}{detail}", 128 + seen.signal)
    if seen.exit_code is None:
        return Ending(Verdict.RETRY, f"It ended with no exit code{detail}", codes.REMOVED_BY_SYSTEM)
    return Ending(Verdict.RETRY, f"It exited with code {seen.exit_code}{detail}", seen.exit_code)


def lost_ending(retry_lost: bool) -> Ending:
    reason = "It is lost: the scheduler has no record of it, so it may have succeeded"
    return Ending(Verdict.RETRY if retry_lost else Verdict.FAIL, reason, codes.LOST)
