"""The errors that a caller can foresee."""

import difflib
from collections.abc import Iterable


class WmliteError(Exception):
    """The root of every error that this package raises on purpose."""


class UsageError(WmliteError):
    """A wrong request or an unreadable file. Nothing was changed."""


class ConfigError(UsageError):
    """A wrong configuration. Nothing was changed."""


class StoreError(WmliteError):
    """The state database cannot be used. What it had committed is kept."""


class DiskError(StoreError):
    """The state database's disk is full, or fails to write."""


class SchedulerError(WmliteError):
    """A scheduler did not answer, so it is not known whether the call took effect."""


class BusyError(WmliteError):
    """Another process holds a lock that is needed."""


class NotOwnerError(BusyError):
    """Only the user whose jobs these are may talk to the scheduler."""


class WaitTimeoutError(WmliteError, TimeoutError):
    """Jobs had not ended when the time to wait for them was over. They go on."""


class CursorError(UsageError):
    """A purge or a restore has outrun a cursor of `events`, so its consumer would miss some."""


class InvalidJobError(WmliteError):
    """One key of a job dict is wrong."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}")
        self.field = field
        self.problem = problem


def is_outage(error: WmliteError | None) -> bool:
    """Whether a scheduler was out of reach, so that the same request may succeed later."""
    return isinstance(error, SchedulerError | BusyError)


def suggestion(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """The end of a message about a mistyped name; empty when nothing is near."""
    by_folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(word[:200].casefold(), by_folded, n=1, cutoff=cutoff)
    if not nearest:
        return ""
    return f"; did you mean {by_folded[nearest[0]]}?"
