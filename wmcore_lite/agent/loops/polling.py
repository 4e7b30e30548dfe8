"""The poller: a cycle at each interval, until it is stopped."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator

from wmcore_lite.agent import config_in_force, proxy
from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.cycle.turn import CycleReport
from wmcore_lite.agent.loops.cycles import run_cycle
from wmcore_lite.clock import pause
from wmcore_lite.config.schema import Config
from wmcore_lite.errors import ConfigError, StoreError, UsageError
from wmcore_lite.locks import POLLER_LOCK, file_lock

log = logging.getLogger(__name__)


@contextlib.contextmanager
def only_poller(agent: Agent) -> Iterator[None]:
    """Hold the lock that makes this process the state folder's one poller."""
    state = agent.config.state
    owner = agent.other_owner()
    if owner:
        raise UsageError(f"the jobs in {state} belong to the user {owner}, and only that user may poll or run them")
    # Another command holds the lock for an instant, to see whether a poller runs.
    with file_lock(state / POLLER_LOCK, 0.3, f"a poller is already running for {state}"):
        agent.is_poller = True
        try:
            yield
        finally:
            agent.is_poller = False


def poll_once(agent: Agent, stopping: Callable[[], bool], patience: float | None = None) -> CycleReport:
    agent.begin_writing()
    agent.start_cycle()
    started = time.monotonic()
    last_event = agent.store.reports.last_event()
    report = run_cycle(agent, stopping=stopping, patience=patience)
    for name, problem in report.problems.items():
        log.warning("%s: %s", name, problem, extra={"facts": {"backend": name}})
    for warning in proxy.warnings(agent.config):
        log.warning("%s", warning)
    quiet = last_event == agent.store.reports.last_event()
    counts = agent.store.reports.counts()
    seconds = round(time.monotonic() - started, 3)
    counts_in_words = ", ".join(f"{count} {state}" for state, count in counts.items() if count)
    log.log(
        logging.DEBUG if quiet else logging.INFO,
        "cycle took %.3f s: submitted %d; now %s",
        seconds,
        report.submitted,
        counts_in_words,
        extra={"facts": {"seconds": seconds, "submitted": report.submitted, "jobs": counts}},
    )
    return report


def poll_until_stopped(agent: Agent, read_config: Callable[[], Config], stopping: Callable[[], bool]) -> None:
    log.info("agent %s polls every %g s", agent.name, agent.config.agent.poll_interval)
    follower = _ConfigFollower(agent, read_config)
    alarm = _Alarm(agent)
    while not stopping():
        next_cycle = time.monotonic() + agent.config.agent.poll_interval
        alarm.reset()
        try:
            follower.check()
            poll_once(agent, stopping, patience=agent.config.agent.poll_interval)
            next_cycle = min(next_cycle, time.monotonic() + agent.seconds_to_next_downtime_step())
        except StoreError as error:
            log.error("%s", error)
        pause(next_cycle - time.monotonic(), lambda: stopping() or alarm.rings())
    log.info("stopped; jobs in a scheduler go on")


class _Alarm:
    """The poller's end of `Store.wake_poller`."""

    def __init__(self, agent: Agent) -> None:
        self._store = agent.store
        self._answered = self._asked()

    def _asked(self) -> object:
        with contextlib.suppress(StoreError):
            return self._store.recall("wake_up_call")
        return None

    def reset(self) -> None:
        self._answered = self._asked()

    def rings(self) -> bool:
        return self._asked() != self._answered


class _ConfigFollower:
    """The poller's watch on its config file."""

    def __init__(self, agent: Agent, read_config: Callable[[], Config]) -> None:
        self._agent = agent
        self._read_config = read_config
        self._last_read: Config | None = None

    def check(self) -> None:
        """Put a changed config in force once two cycles have read it alike, since it may be half written."""
        agent = self._agent
        agent.begin_writing()
        before = self._last_read
        self._last_read = None
        try:
            config = config_in_force.proposed(agent.store, self._read_config(), None)
            self._last_read = config
            if config and config == before and not config_in_force.same_settings(config, agent.config):
                agent.put_in_force(config)
                log.info("the config has changed, and is now in force")
        except ConfigError as error:
            log.error("%s; going on with the config as it was", error)
