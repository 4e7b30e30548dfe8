"""A simulated pool's virtual time, as a clock that an agent can be given."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from wmcore_lite.clock import Clock, Uptime

if TYPE_CHECKING:
    from wmcore_lite.shim.pool import Pool

LONGEST_STEP = 3600


class PoolClock(Clock):
    """It never sleeps. To wait for jobs is to move the pool on to its next event."""

    def __init__(self, pool: Callable[[], "Pool"]) -> None:
        self._pool = pool

    def now(self) -> float:
        return self._pool().now()

    def monotonic(self) -> float:
        return self.now()

    def uptime(self) -> Uptime | None:
        return Uptime("virtual", self._pool().now())

    def back_off(self, seconds: float) -> bool:
        return False

    def wait_for_jobs(self, seconds: float, poll_interval: float, stopping: Callable[[], bool], at_most: float) -> None:
        shortest = min(poll_interval, at_most)
        longest = min(LONGEST_STEP, at_most)
        self.advance(at_least=shortest, at_most=longest)

    def keep_up(self, seconds: float) -> None:
        if seconds > 0:
            self.advance(at_least=seconds, at_most=seconds)

    def advance(self, *, at_least: float, at_most: float) -> None:
        pool = self._pool()
        pool.advance(0)
        until_next_event = pool.next_event() or 0
        pool.advance(max(at_least, min(until_next_event, at_most)))
