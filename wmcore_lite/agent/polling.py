"""The component loop."""

import contextlib
import logging
import signal
import time
from collections.abc import Callable, Iterator

from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.cycle import CycleReport, run_cycle
from wmcore_lite.config.schema import Config
from wmcore_lite.errors import ConfigError, StoreError
from wmcore_lite.locks import file_lock

log = logging.getLogger(__name__)


def only_poller(agent: Agent) -> contextlib.AbstractContextManager[None]:
    return file_lock(agent.config.state / "poller.lock", 0, f"a poller is already running for {agent.config.state}")


@contextlib.contextmanager
def stop_signals() -> Iterator[Callable[[], bool]]:
    """Whether SIGTERM or SIGINT has come. Neither interrupts a step; a second one ends the process at once."""
    received = []

    def note(number: int, _: object) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)

    before = {number: signal.signal(number, note) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def pause(seconds: float, stopping: Callable[[], bool]) -> None:
    deadline = time.monotonic() + seconds
    while not stopping() and (left := deadline - time.monotonic()) > 0:
        time.sleep(min(left, 0.2))


def poll_once(agent: Agent, stopping: Callable[[], bool], patience: float | None = None) -> CycleReport:
    interval = agent.config.agent.poll_interval
    if agent.clock.moves_with_cycles:
        agent.skip(interval, interval)
    started, last_event = time.monotonic(), agent.store.reports.last_event()
    report = run_cycle(agent, stopping=stopping, patience=patience)
    for name, problem in report.problems.items():
        log.warning("%s: %s", name, problem, extra={"facts": {"backend": name}})
    quiet = last_event == agent.store.reports.last_event()
    counts, seconds = agent.store.reports.counts(), round(time.monotonic() - started, 3)
    log.log(
        logging.DEBUG if quiet else logging.INFO,
        "cycle took %.3f s: submitted %d; now %s",
        *(seconds, report.submitted, ", ".join(f"{count} {state}" for state, count in counts.items() if count)),
        extra={"facts": {"seconds": seconds, "submitted": report.submitted, "jobs": counts}},
    )
    return report


def poll_until_stopped(agent: Agent, read_config: Callable[[], Config], stopping: Callable[[], bool]) -> None:
    log.info("agent %s polls every %g s", agent.name, agent.config.agent.poll_interval)
    while not stopping():
        next_cycle = time.monotonic() + agent.config.agent.poll_interval
        try:
            _follow_config(agent, read_config)
            poll_once(agent, stopping, patience=agent.config.agent.poll_interval)
        except StoreError as error:
            log.error("%s", error)
        pause(next_cycle - time.monotonic(), stopping)
    log.info("stopped; jobs in a scheduler go on")


def _follow_config(agent: Agent, read_config: Callable[[], Config]) -> None:
    """Commands read the file afresh, and a poller that did not would undo their edits."""
    try:
        if agent.reconfigure(read_config()):
            log.info("the config has changed, and is now in force")
    except ConfigError as error:
        log.error("%s; going on with the config as it was", error)
