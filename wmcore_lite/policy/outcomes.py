"""What the end of an attempt means for its job."""

from enum import StrEnum

import msgspec

from wmcore_lite.jobs import codes
from wmcore_lite.plugin import Limit, Observation, Status


class OutcomeKind(StrEnum):
    """What an outcome does to its job."""

    SUCCEED = "succeed"
    RETRY = "retry"  # The job's own failure: it spends a retry, and fails if it has none.
    REQUEUE = "requeue"  # Not the job's fault: it waits again, and spends nothing.
    FAIL = "fail"
    KILL = "kill"


class Outcome(msgspec.Struct, frozen=True):
    """How an attempt ended, or is ordered to end."""

    kind: OutcomeKind
    reason: str
    code: int | None = None
    limit: Limit | None = None  # What a retry needs more of.
    if_pending: bool = False  # The order must spare a job that has started.
    site_fault: bool = False  # The job waits a while, since the next try would most likely meet the same.


_OVER_LIMIT = {
    Limit.MEMORY: ("It used more memory than it asked for", codes.OVER_MEMORY),
    Limit.WALL_TIME: ("It ran past its wall time", codes.OVER_WALL_TIME),
}
_LIMIT_BY_EXIT_CODE = {code: limit for limit, (_, code) in _OVER_LIMIT.items()}
_WITHDRAWN = Outcome(OutcomeKind.REQUEUE, "It was withdrawn")


def outcome_of(seen: Observation, ordered: Outcome | None) -> Outcome:
    """`ordered` is the outcome that we meant when we asked for its removal, if we did."""
    exited = seen.status is Status.EXITED
    if exited and seen.exit_code == 0 and not (seen.limit or seen.lacks_output or seen.site_fault):
        return Outcome(OutcomeKind.SUCCEED, "It exited with code 0")
    if ordered and (ordered.kind is not OutcomeKind.REQUEUE or _may_be_our_doing(seen, ordered)):
        return ordered
    if seen.by_agent:
        return _WITHDRAWN
    detail = f": {seen.reason}" if seen.reason else ""
    if seen.evicted:
        return Outcome(OutcomeKind.REQUEUE, f"It was evicted{detail}")
    if seen.site_fault:
        return site_fault_outcome(seen.reason)
    if seen.limit:
        reason, code = _OVER_LIMIT[seen.limit]
        return Outcome(OutcomeKind.RETRY, reason + detail, code, seen.limit)
    if seen.lacks_output and seen.exit_code == 0:
        return _lacking_output(detail)
    if exited:
        return _failure(seen, detail)
    if seen.by_person:
        return Outcome(OutcomeKind.KILL, f"It was removed by hand{detail}", codes.REMOVED_BY_PERSON)
    return Outcome(OutcomeKind.RETRY, f"The scheduler removed it{detail}", codes.REMOVED_BY_SYSTEM)


def site_fault_outcome(cause: str | None) -> Outcome:
    return Outcome(OutcomeKind.REQUEUE, f"It met trouble at the site, and spends no retry. {cause}", site_fault=True)


def _may_be_our_doing(seen: Observation, ordered: Outcome) -> bool:
    """A job that ended by itself before our withdrawal landed has still ended so."""
    if seen.status is Status.EXITED:
        return seen.signal is not None and seen.limit is None and not ordered.if_pending
    return seen.by_agent is not False


def _lacking_output(detail: str) -> Outcome:
    return Outcome(OutcomeKind.RETRY, f"It exited with code 0, but lacks an output{detail}", codes.HELD_TIMEOUT)


def _failure(seen: Observation, detail: str) -> Outcome:
    if seen.signal is not None:
        return Outcome(OutcomeKind.RETRY, f"It died of signal {seen.signal}{detail}", 128 + seen.signal)
    code = seen.exit_code
    if code is None:
        return Outcome(OutcomeKind.RETRY, f"It failed{detail or ', with no exit code'}", codes.REMOVED_BY_SYSTEM)
    return Outcome(OutcomeKind.RETRY, f"It exited with code {code}{detail}", code, _LIMIT_BY_EXIT_CODE.get(code))


def outcome_in_hold(seen: Observation) -> Outcome | None:
    """For a held job that need not wait for the held timeout, since its payload has ended."""
    if seen.by_person or seen.site_fault or (seen.exit_code is None and seen.signal is None):
        return None
    if seen.exit_code == 0:
        return _lacking_output(f". {seen.reason}")
    return _failure(seen, "")


def lost_outcome(retry_lost: bool, *, confirmed: bool) -> Outcome:
    if confirmed:
        reason = "It is lost: the scheduler has no record of it, so it may have succeeded"
    else:
        reason = "Its submission got no answer, and the scheduler's records do not reach back that far: it may have run"
    kind = OutcomeKind.RETRY if retry_lost else OutcomeKind.FAIL
    return Outcome(kind, reason, codes.LOST)


def after_script(kind: str, exit_code: int, detail: str, of_attempt: Outcome | None) -> Outcome:
    """What a `pre` command's failure means, or what a `post` command makes of its attempt's outcome."""
    if exit_code == 0:
        return Outcome(OutcomeKind.SUCCEED, f"Its {kind} command accepted it")
    limit = of_attempt.limit if of_attempt else None
    reason = f"Its {kind} command {detail}"
    if of_attempt and of_attempt.kind is not OutcomeKind.SUCCEED:
        reason = f"{of_attempt.reason}. {reason}"
    return Outcome(OutcomeKind.RETRY, reason, exit_code, limit)
