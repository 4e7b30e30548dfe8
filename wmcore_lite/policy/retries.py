"""Where a job goes once an attempt has ended."""

import math
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from wmcore_lite.config.schema import Backoff, Config, RetryOptions, TaskTypeOptions
from wmcore_lite.jobs.states import State
from wmcore_lite.parameters.resources import Estimates, Resources
from wmcore_lite.parameters.rounding import round_up_memory, round_up_minutes
from wmcore_lite.plugin import Limit
from wmcore_lite.policy.outcomes import Outcome, OutcomeKind
from wmcore_lite.policy.profile import Profile

# The kinds that say nothing of whether the job can work.
_STATES = {
    OutcomeKind.REQUEUE: State.WAITING,
    OutcomeKind.FAIL: State.FAILED,
    OutcomeKind.KILL: State.KILLED,
}
FIRST_PAUSE_AFTER_SITE_FAULT = 30
LONGEST_PAUSE_AFTER_SITE_FAULT = 1800


class Failures(NamedTuple):
    """What a job has been through."""

    retries_spent: int = 0
    site_faults: int = 0  # Of its latest attempts, in a row.


class NextState(msgspec.Struct, frozen=True):
    """The state that a job goes to when its attempt ends, and what changes with it."""

    state: State
    reason: str
    code: int | None = None
    spends_retry: bool = False
    cool_off: float = 0
    profile: Profile | None = None  # Set where the retry needs more than the job had.
    failed: bool | None = None  # For the site's health. None if the job had no say.
    site_faults: int | None = None  # The job's new count of those, where it changes.


class Size(NamedTuple):
    """What an attempt had, and its job's own estimates."""

    had: Resources
    own: Estimates


def next_state_of(outcome: Outcome, profile: Profile, size: Size, so_far: Failures, config: Config) -> NextState:
    if outcome.site_fault:
        doubled = FIRST_PAUSE_AFTER_SITE_FAULT * 2 ** min(so_far.site_faults, 20)
        pause = min(doubled, LONGEST_PAUSE_AFTER_SITE_FAULT)
        return NextState(State.WAITING, outcome.reason, cool_off=pause, site_faults=so_far.site_faults + 1)
    if outcome.kind is OutcomeKind.SUCCEED:
        return NextState(State.SUCCEEDED, outcome.reason, outcome.code, failed=False)
    if outcome.kind is OutcomeKind.RETRY:
        return _after_own_failure(outcome, profile, size, so_far.retries_spent, config)
    return NextState(_STATES[outcome.kind], outcome.reason, outcome.code)


def _after_own_failure(outcome: Outcome, profile: Profile, size: Size, spent: int, config: Config) -> NextState:
    options = config.retry
    max_retries = max_retries_of(profile, config)
    if profile.by_caller or spent >= max_retries:
        return NextState(State.FAILED, outcome.reason, outcome.code, failed=True)
    if outcome.code in options.never_retry or outcome.code in profile.never_retry:
        return NextState(State.FAILED, f"{outcome.reason}; that code is never retried", outcome.code, failed=True)
    grown, growth = _grown(profile, size, outcome.limit, config)
    return NextState(
        State.WAITING,
        reason=f"{outcome.reason}; retry {spent + 1} of {max_retries}{growth}",
        code=outcome.code,
        spends_retry=True,
        cool_off=cool_off_after(options, spent),
        profile=grown,
        failed=True,
        site_faults=0,
    )


def max_retries_of(profile: Profile, config: Config) -> int:
    of_its_type = config.task_types.get(profile.task.type, TaskTypeOptions()).max_retries
    return next(most for most in (profile.max_retries, of_its_type, config.retry.max_retries) if most is not None)


def cool_off_after(options: RetryOptions, retries_spent: int) -> float:
    steps = {
        Backoff.FIXED: 1,
        Backoff.LINEAR: retries_spent,
        Backoff.SQUARED: retries_spent**2,
        Backoff.EXPONENTIAL: 2 ** min(retries_spent, 64),
    }
    return min(options.cool_off * steps[options.backoff], options.max_cool_off)


def _grown(profile: Profile, size: Size, limit: Limit | None, config: Config) -> tuple[Profile | None, str]:
    """The profile with more of what it ran out of, if it may have more, and the words that say so."""
    options = config.retry
    had, own = size
    if limit is Limit.MEMORY:
        rounded = round_up_memory(own.memory_mb, config.submit.round_up)
        more = _more(had.memory_mb, own.memory_mb, rounded, options.memory_factor)
        memory = min(more, options.max_memory)
        if memory > had.memory_mb:
            return replace(profile, least_memory_mb=memory), f", with {memory:,} MB"
    if limit is Limit.WALL_TIME:
        rounded = round_up_minutes(own.wall_minutes, config.submit.round_up)
        more = _more(had.wall_minutes, own.wall_minutes, rounded, options.time_factor)
        minutes = min(more, options.max_wall_time // 60)
        if minutes > had.wall_minutes:
            return replace(profile, least_wall_minutes=minutes), f", with {minutes:,} minutes"
    return None, ""


def _more(had: int, own: int, own_rounded: int, factor: float) -> int:
    """The amount for a retry. What rounding added is not multiplied, or it could cost the retry a site."""
    if own <= had <= own_rounded and own * factor > own_rounded:
        return math.ceil(own * factor)
    return math.ceil(had * factor)
