"""Ranges of estimates, by which the jobs of a profile are judged many at a time."""

import bisect
from collections.abc import Callable, Iterator
from typing import NamedTuple

from wmcore_lite.parameters.resources import Estimates

# What follows from a job's estimates. If it is the same for two jobs, it must be so for every job between them.
Verdict = Callable[[Estimates], object]


class EstimateRange(NamedTuple):
    """The estimates whose memory and whose wall time both lie between those of `lowest` and `highest`."""

    lowest: Estimates
    highest: Estimates

    def split(self, verdict: Verdict) -> Iterator["EstimateRange"]:
        """Parts that cover the range. The verdict is the same throughout each."""
        to_split = [self]
        while to_split:
            lowest, highest = to_split.pop()
            last = EstimateRange(lowest, highest).last_alike(verdict)
            if last.memory_mb < highest.memory_mb:
                to_split.append(EstimateRange(lowest._replace(memory_mb=last.memory_mb + 1), highest))
            if last.wall_minutes < highest.wall_minutes:
                longer = lowest._replace(wall_minutes=last.wall_minutes + 1)
                to_split.append(EstimateRange(longer, highest._replace(memory_mb=last.memory_mb)))
            yield EstimateRange(lowest, last)

    def last_alike(self, verdict: Verdict) -> Estimates:
        """The most memory, and with that the most time, that still get the verdict of `lowest`."""
        lowest, highest = self
        first = verdict(lowest)
        if verdict(highest) == first:
            return highest
        memory = _last(lowest.memory_mb, highest.memory_mb, lambda mb: verdict(lowest._replace(memory_mb=mb)) == first)
        minutes = _last(
            lowest.wall_minutes, highest.wall_minutes, lambda time: verdict(Estimates(memory, time)) == first
        )
        return Estimates(memory, minutes)


def _last(low: int, high: int, holds: Callable[[int], bool]) -> int:
    """The last number up to `high` for which it holds. It holds for `low`, and never again once it has failed."""
    if holds(high):
        return high
    return low - 1 + bisect.bisect_left(range(low, high), True, key=lambda number: not holds(number))
