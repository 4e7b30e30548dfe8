"""One configured backend, as the steps of a cycle see it."""

import contextlib
from dataclasses import dataclass

from wmcore_lite.agent.clock_jumps import timeouts_count_from
from wmcore_lite.clock import Clock
from wmcore_lite.config.schema import Config
from wmcore_lite.locks import file_lock
from wmcore_lite.plugin import Plugin
from wmcore_lite.store import Store


@dataclass(frozen=True)
class Backend:
    """A named plugin, with the store, config and clock of its agent."""

    name: str
    plugin: Plugin
    store: Store
    config: Config
    clock: Clock

    def timeouts_count_from(self) -> float:
        return timeouts_count_from(self.store)

    def locked(self, wait: float) -> contextlib.AbstractContextManager[int]:
        """The lock to hold around every call to the scheduler, so that a stale call cannot land on a newer one."""
        busy = f"backend {self.name} is busy with another command"
        return file_lock(self.config.state / f"backend.{self.name}.lock", wait, busy)
