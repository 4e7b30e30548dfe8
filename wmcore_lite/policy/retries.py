"""Where a job goes once an attempt has ended."""

import msgspec

from wmcore_lite.config.schema import RetryOptions
from wmcore_lite.jobs.states import State
from wmcore_lite.policy.endings import Ending, Verdict
from wmcore_lite.policy.profile import Profile

_STATES = {
    Verdict.SUCCEED: State.SUCCEEDED,
    Verdict.REQUEUE: State.WAITING,
    Verdict.FAIL: State.FAILED,
    Verdict.KILL: State.KILLED,
}


class Fate(msgspec.Struct, frozen=True):
    state: State
    reason: str
    code: int | None = None
    spends_retry: bool = False
    cool_off: float = 0


def fate_of(ending: Ending, profile: Profile, retries_spent: int, options: RetryOptions) -> Fate:
    if ending.verdict is not Verdict.RETRY:
        return Fate(_STATES[ending.verdict], ending.reason, ending.code)
    if profile.by_caller or retries_spent >= options.max_retries:
        return Fate(State.FAILED, ending.reason, ending.code)
    reason = f"{ending.reason}; retry {retries_spent + 1} of {options.max_retries}"
    return Fate(State.WAITING, reason, ending.code, spends_retry=True)
