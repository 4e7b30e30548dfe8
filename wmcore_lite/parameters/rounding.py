"""Estimates rounded up to steps that jobs share, so that a scheduler can treat those jobs alike.

Each amount goes to the next multiple of the largest unit that adds no more than the allowed fraction.
"""

import bisect
from collections.abc import Sequence

# Each divides an hour or 1,000 MB. So a job never passes such a round limit, which the agent may not know of.
_MINUTES = (1, 2, 3, 5, 10, 15, 20, 30, 60)
_MEGABYTES = (1, 2, 5, 10, 20, 25, 50, 100, 125, 200, 250, 500, 1000)
_MEGABYTES_IN_A_GIB = 1024
_KILOBYTES = tuple(digit * 10**power for power in range(13) for digit in (1, 2, 5))


def round_up_minutes(minutes: int, fraction: float) -> int:
    return _to_step(minutes, fraction, _MINUTES)


def round_up_memory(megabytes: int, fraction: float) -> int:
    return min(_to_step(megabytes, fraction, _MEGABYTES), _next_multiple(megabytes, _MEGABYTES_IN_A_GIB))


def round_up_disk(kilobytes: int, fraction: float) -> int:
    return _to_step(kilobytes, fraction, _KILOBYTES)


def _to_step(amount: int, fraction: float, units: Sequence[int]) -> int:
    small_enough = bisect.bisect_right(units, amount * fraction)
    if not small_enough:
        return amount
    return _next_multiple(amount, units[small_enough - 1])


def _next_multiple(amount: int, unit: int) -> int:
    return amount + -amount % unit
