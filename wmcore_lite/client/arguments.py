"""Checks the values that a caller gives, and takes one item wherever several may be given."""

import math
from collections.abc import Callable, Iterable
from datetime import timedelta
from enum import StrEnum
from typing import TypeVar

from wmcore_lite.errors import UsageError
from wmcore_lite.jobs import values
from wmcore_lite.jobs.job import MAX_TASK_PRIORITY
from wmcore_lite.jobs.parsing import MAX_CORES, MAX_ID, MAX_PRIORITY
from wmcore_lite.moments import Moment, seconds_of, span_of
from wmcore_lite.units import LEAST_BARE_MEGABYTES, LEAST_BARE_SECONDS, WithUnit
from wmcore_lite.wording import timestamp

E = TypeVar("E", bound=StrEnum)

Ids = int | Iterable[int]
Names = str | Iterable[str]
Stop = Callable[[], bool]
Duration = int | timedelta
Since = Moment | float

# Days that were given as seconds would purge nearly everything.
LEAST_BARE_AGE = 3600

_LARGEST = 10**9
_RANGES = {
    "id": (1, MAX_ID),
    "attempt": (1, _LARGEST),
    "error_code": (-(2**31), 2**31 - 1),
    "limit": (1, _LARGEST),
    "priority": (-MAX_PRIORITY, MAX_PRIORITY),
    "task priority": (-MAX_TASK_PRIORITY, MAX_TASK_PRIORITY),
    "cores": (1, MAX_CORES),
    "slots": (0, _LARGEST),
    "memory": (1, _LARGEST),
    "wall time": (1, _LARGEST),
}


def number(kind: str, value: object, name: str | None = None) -> int:
    """`name` is what the caller knows the value as, if not as its kind."""
    try:
        return values.whole(*_RANGES[kind])(value)
    except ValueError as error:
        raise UsageError(f"{name or kind}: {error}") from None


def optional_number(kind: str, value: object, name: str | None = None) -> int | None:
    if value is None:
        return None
    return number(kind, value, name)


def workflow(value: str) -> str:
    """The name for a workflow that may be new."""
    try:
        name = values.word(value)
    except ValueError as error:
        raise UsageError(f"workflow: {error}") from None
    if not name:
        raise UsageError("workflow: is blank")
    return name


def megabytes(name: str, value: int | None) -> int | None:
    amount = optional_number("memory", value, name)
    if amount and amount < LEAST_BARE_MEGABYTES and not isinstance(value, WithUnit):
        raise UsageError(f"{name}: {amount} MB is too little to be meant; for {amount} GB, give {amount * 1024}")
    return amount


def wall_seconds(name: str, value: Duration | None) -> int | None:
    if isinstance(value, timedelta):
        value = WithUnit(math.ceil(value.total_seconds()))
    amount = optional_number("wall time", value, name)
    if amount and amount < LEAST_BARE_SECONDS and not isinstance(value, WithUnit):
        raise _needs_a_unit(name, amount, "hours")
    return amount


def age(name: str, value: float | timedelta) -> float:
    amount = seconds(name, value)
    if 0 < amount < LEAST_BARE_AGE and not isinstance(value, WithUnit | timedelta):
        raise _needs_a_unit(name, amount, "days")
    return amount


def _needs_a_unit(name: str, amount: float, likely_unit: str) -> UsageError:
    example = f"timedelta({likely_unit}={amount:g})"
    return UsageError(f"{name}: {amount:g} seconds are too few to be meant; give a unit, as in {example}")


def seconds(name: str, value: object) -> float:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, bool) or not isinstance(value, int | float) or math.isnan(value):
        raise wrong(name, "a number of seconds or a timedelta", value)
    if value < 0:
        raise wrong(name, "no less than 0 seconds", value)
    return value


def moment(name: str, value: Moment | None, now: float) -> float | None:
    if value is None:
        return None
    try:
        return seconds_of(value, now)
    except ValueError as error:
        raise UsageError(f"{name}: {error}") from None


def since(value: Since, now: float) -> float:
    """The moment that is given, or that lies so far back."""
    if isinstance(value, int | float | timedelta):
        return max(0, now - seconds("since", value))
    span = span_of(value) if isinstance(value, str) else None
    if span is not None:
        return max(0, now - span)
    try:
        start = seconds_of(value, now)
    except ValueError:
        raise wrong("since", "a time such as 2h, or a moment such as 2027-03-02T20:00", value) from None
    if start > now:
        raise UsageError(f"since: {timestamp(start)} is still to come; it is now {timestamp(now)}")
    return start


def error_codes(given: Ids | None) -> list[int]:
    return [] if given is None else [number("error_code", each) for each in _listed(given)]


def timeout(value: float | timedelta | None) -> float | None:
    if value is None:
        return None
    return seconds("timeout", value)


def wrong(name: str, what: str, value: object) -> UsageError:
    return UsageError(f"{name}: {values.expected(what, value)}")


def _listed(given: object) -> list[object]:
    """Bytes are one wrong item, and not a row of small numbers."""
    if isinstance(given, str | bytes | bytearray) or not isinstance(given, Iterable):
        return [given]
    return list(given)


def ids(given: Ids) -> list[int]:
    return list(dict.fromkeys(number("id", each) for each in _listed(given)))


def optional_ids(given: Ids | None) -> list[int] | None:
    if given is None:
        return None
    return ids(given)


def names(given: Names, name: str) -> list[str]:
    """A string may hold several, with commas. `name` is the argument's."""
    found = []
    for each in _listed(given):
        if not isinstance(each, str):
            raise wrong(name, "a name or several", each)
        found += each.split(",")
    return found


def optional_names(given: Names | None, name: str) -> list[str] | None:
    if given is None:
        return None
    return names(given, name)


def member(kind: type[E], given: str) -> E:
    """Whatever its letter case."""
    for each in kind:
        if each.value.casefold() == str(given).strip().casefold():
            return each
    raise UsageError(f"no state {given!r}; expected one of {', '.join(kind)}")
