"""What a site's planned downtimes mean at one moment."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from wmcore_lite.config.schema import SiteState
from wmcore_lite.policy.controls import Downtime

# The time left before a site goes Down is taken in steps, since each step has the queued jobs judged again.
STEP_SECONDS = 60
STEPS_IN_A_DOUBLING = 64
# A queued job may start at any moment up to the next cycle, so a poll interval is kept free: at most this share.
LARGEST_MARGIN = 0.1


class Phase(NamedTuple):
    """Where a site stands among its downtimes. That stays so until `lasts_until`."""

    current: Downtime | None = None
    next_down: Downtime | None = None
    longest_job: int = 0  # The seconds of wall time that a job may have, and still end before `next_down`.
    lasts_until: float = math.inf


def phase_at(downtimes: Iterable[Downtime], now: float, poll_interval: float) -> Phase:
    planned = [each for each in downtimes if each.still_holds(now)]
    begun = [each for each in planned if each.start <= now]
    coming = [each for each in planned if each.start > now]
    changes = [each.start for each in coming] + [each.end for each in begun if each.end is not None]
    current = max(begun, key=lambda each: (each.state is SiteState.DOWN, each.end or math.inf), default=None)
    next_down = next((each for each in coming if each.state is SiteState.DOWN), None)
    if next_down is None:
        return Phase(current, lasts_until=min(changes, default=math.inf))
    left = next_down.start - now
    longest = _rounded_down(left - min(poll_interval, LARGEST_MARGIN * left))
    if longest:
        changes.append(next_down.start - min(longest + poll_interval, longest / (1 - LARGEST_MARGIN)))
    return Phase(current, next_down, longest, min(changes))


def _rounded_down(seconds: float) -> int:
    """To a step below, of at most 1.6% or a minute."""
    steps = max(0, math.ceil(seconds / STEP_SECONDS) - 1)
    size = 1 << max(0, steps.bit_length() - STEPS_IN_A_DOUBLING.bit_length())
    return steps // size * size * STEP_SECONDS
