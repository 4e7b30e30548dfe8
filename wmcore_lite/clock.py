"""Where the agent gets the time."""

import time


class Clock:
    """The wall clock. A simulated backend brings a subclass, which the agent then shares."""

    virtual = False
    # False where a test moves the clock, and a single cycle only follows it.
    moves_with_cycles = False

    def now(self) -> float:
        return time.time()

    def back_off(self, seconds: float) -> None:
        """Wait before a call is tried again. There is nothing to wait for on a virtual clock."""
        if not self.virtual:
            time.sleep(seconds)

    def skip(self, at_least: float, at_most: float) -> None:
        """Move a virtual clock on to its next event, within these bounds in seconds."""
