"""The agent of one state folder: its config, store, backends and clock."""

import contextlib
import logging
import math
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from types import TracebackType
from typing import Protocol, Self

from wmcore_lite.agent import config_in_force
from wmcore_lite.agent.backend import Backend
from wmcore_lite.agent.clock_jumps import note_clock
from wmcore_lite.agent.ownership import other_owner
from wmcore_lite.clock import Clock, Deadline
from wmcore_lite.config.loading import plugin_name, plugin_options
from wmcore_lite.config.schema import HOUR, Config, SiteState
from wmcore_lite.discovery import load_plugin
from wmcore_lite.errors import WmliteError
from wmcore_lite.jobs.states import State
from wmcore_lite.plugin import Plugin, PluginContext
from wmcore_lite.policy.controls import SiteChange
from wmcore_lite.policy.sites import Site
from wmcore_lite.policy.steering import Steering
from wmcore_lite.store import Store
from wmcore_lite.store.backends import BackendRecord

log = logging.getLogger(__name__)


class Closeable(Protocol):
    """Anything with a `close`. It stands for the worker pool, which this module may not import."""

    def close(self) -> None: ...


class Agent:
    """One process's view of a state folder. Opening it stores nothing: `begin_writing` does."""

    def __init__(self, config: Config, plugin: str | None = None, *, for_report: bool = False) -> None:
        """`plugin` is the backend for a state folder that has none yet. For any other it must agree."""
        self.store = Store(config.state)
        self.is_poller = False
        # Whether a plugin that can hang or crash the interpreter gets a process of its own.
        self.isolates_plugins = False
        self._plugins: dict[str, Plugin] = {}
        self.workers: Closeable | None = None
        self._steering: dict[int, Steering] = {}
        self.store.on_rollback.append(self._steering.clear)
        self._config_version = self.store.recall("config_version")
        # Whether `config` is a new one, which the first write puts in force.
        self._proposing = False
        try:
            self.config = self._choose_config(config, plugin and plugin_name(plugin), for_report)
        except WmliteError:
            self.store.close()
            raise

    @property
    def name(self) -> str:
        return self.config.agent.name or f"wmlite-{self.store.id}"

    def _choose_config(self, given: Config, plugin: str | None, for_report: bool) -> Config:
        chosen = config_in_force.proposed(self.store, given, plugin)
        if chosen and self._is_outranked(chosen, for_report):
            chosen = None
        self._proposing = chosen is not None
        config = chosen or config_in_force.in_force(self.store, given.state) or given
        config_in_force.check_plugin(config, plugin)
        return config

    def _is_outranked(self, config: Config, for_report: bool) -> bool:
        """Whether the config in force holds against this one. If they differ, the user is told."""
        beside_poller = not self.is_poller and config_in_force.poller_runs(config.state)
        if not (beside_poller or for_report):
            return False
        stored = config_in_force.in_force(self.store, config.state)
        if stored is None:
            return False
        if not beside_poller and config_in_force.same_file(config, stored):
            return False
        if not config_in_force.same_settings(config, stored):
            whose = "the running poller's config holds" if beside_poller else "this report goes by the config in force"
            log.warning("%s is not in force: %s (%s)", _source(config), whose, _source(stored))
        return True

    def begin_writing(self) -> None:
        """Put this process's config in force, or take up a newer one. Call it before any change."""
        self.store.require_writable()
        if self._proposing:
            self._put_config_in_force()
        self.follow_config()
        note_clock(self.store, self.clock)

    def _put_config_in_force(self) -> None:
        if self._is_outranked(self.config, for_report=False):  # A poller has started since this agent was opened.
            self._config_version = None
        elif not config_in_force.is_stored(self.store, self.config):
            with self.store.transaction():
                config_in_force.put_in_force(self.store, self.config)
        self._proposing = False

    def config_is_outdated(self) -> bool:
        return bool(self.store.recall("config_version") != self._config_version)

    def follow_config(self) -> None:
        """Take up a config that another process has put in force."""
        if self._proposing or not self.config_is_outdated():
            return
        version = self.store.recall("config_version")
        self._use(config_in_force.in_force(self.store, self.config.state) or self.config)
        self._config_version = version

    def put_in_force(self, config: Config) -> None:
        with self.store.transaction():
            config_in_force.put_in_force(self.store, config)
        self.follow_config()

    def _use(self, config: Config) -> None:
        if not config_in_force.same_settings(config, self.config):
            self._close_plugins()
            self._steering.clear()
        self.config = config

    def other_owner(self) -> str | None:
        """The user who alone may talk to the schedulers, if that is not this process's user."""
        return other_owner(self.store, self.config.state)

    def backend_records(self) -> dict[str, BackendRecord]:
        """A record for each backend, also while the config is not in force yet."""
        stored = self.store.backends.all()
        return {name: stored.get(name) or BackendRecord(name, table) for name, table in self.config.backends.items()}

    def _plugin(self, name: str) -> Plugin:
        if name not in self._plugins:
            table = self.config.backends[name]
            context = PluginContext(
                backend=name,
                options=plugin_options(name, table),
                agent_name=self.name,
                store_id=self.store.id,
                folder=self.config.state / "backends" / name / table["plugin"],
                shared_folder=Path(self.config.jobs_folder, "runs", self.store.id),
                submit=self.config.submit,
                notes=self.store.notes(name),
            )
            self._plugins[name] = load_plugin(table["plugin"])(context)
        return self._plugins[name]

    @property
    def clock(self) -> Clock:
        first_backend = next(iter(self.config.backends))
        return self._plugin(first_backend).clock

    def deadline(self, timeout: float | None) -> Deadline:
        # The clock is looked up each time, since a new config closes the plugin that it came from.
        return Deadline(lambda: self.clock.monotonic(), timeout)

    def backend(self, name: str) -> Backend:
        return Backend(name, self._plugin(name), self.store, self.config, self.clock)

    def backends(self) -> list[Backend]:
        return [self.backend(name) for name in self.config.backends]

    def steering(self) -> Steering:
        """The steering for the stored controls. It is built again when they change, or a downtime moves on."""
        steering = self._steering.get(self.store.controls.version())
        if steering is None or self._has_lapsed(steering):
            controls = self.store.controls.load()
            # Asking the clock means loading a plugin, which most reports need not.
            steering = Steering(self.config, controls, self.clock.now() if controls.downtimes else 0)
            self._steering.clear()
            self._steering[controls.version] = steering
        return steering

    def _has_lapsed(self, steering: Steering) -> bool:
        return bool(steering.controls.downtimes) and not steering.made_at <= self.clock.now() < steering.lasts_until

    def seconds_to_next_downtime_step(self) -> float:
        """A wait between two cycles should end by then."""
        lasts_until = self.steering().lasts_until
        return math.inf if lasts_until == math.inf else max(1, math.ceil(lasts_until - self.clock.now()))

    def known_sites(self) -> set[str]:
        """The sites that a job, a backend, the config or an operator names, and those where jobs have run."""
        return {*self.steering().named_sites(), *self.store.jobs.named_sites(), *self.store.reports.counted_sites()}

    def note_site_changes(self, opened: Collection[str] = ()) -> None:
        """Record when each state in force began. `opened` are sites that were just told to be Normal."""
        if not self._changed_sites(opened):  # Looked at first, since a quiet cycle should take no write lock.
            return
        with self.store.transaction():
            for site in self._changed_sites(opened):
                since = site.change.since
                if site.state is not site.change.state:
                    since = self.clock.now()
                opened_version = site.change.opened
                if site.state is SiteState.NORMAL:
                    opened_version = self.store.controls.advance()
                self.store.controls.put("site_changes", site.name, SiteChange(site.state, since, opened_version))

    def forget_past_downtimes(self) -> None:
        if (
            not self._sites_with_only_past_downtimes()
        ):  # Looked at first, since a quiet cycle should take no write lock.
            return
        with self.store.transaction():
            for site in self._sites_with_only_past_downtimes():
                self.store.controls.put("downtimes", site, None)

    def _sites_with_only_past_downtimes(self) -> list[str]:
        steering = self.steering()
        downtimes = steering.controls.downtimes.items()
        return [site for site, its_own in downtimes if all(each.is_over(steering.made_at) for each in its_own)]

    def _changed_sites(self, opened: Collection[str]) -> list[Site]:
        sites = self.steering().sites.values()
        return [site for site in sites if site.state is not site.change.state or site.name in opened]

    def start_cycle(self) -> None:
        with self._clocks_in_step():
            self.clock.start_cycle(self.config.agent.poll_interval)

    def wait_for_jobs(self, seconds: float, stopping: Callable[[], bool], at_most: float) -> None:
        next_step = self.seconds_to_next_downtime_step()
        interval = self.config.agent.poll_interval
        if next_step != math.inf and not self._any_job_moves():  # A simulation need not cycle through a downtime.
            interval = max(interval, min(next_step, HOUR))
        with self._clocks_in_step():
            self.clock.wait_for_jobs(seconds, interval, stopping, min(at_most, next_step))

    def _any_job_moves(self) -> bool:
        counts = self.store.reports.counts()
        return bool(counts[State.PENDING] or counts[State.RUNNING] or self.store.jobs.any_cooling())

    @contextlib.contextmanager
    def _clocks_in_step(self) -> Iterator[None]:
        """Move the other backends' clocks on by as much as the first one's, which is the agent's."""
        clock = self.clock
        before = clock.now()
        yield
        for backend in self.backends()[1:]:
            if backend.plugin.clock is not clock:
                backend.plugin.clock.keep_up(clock.now() - before)

    def _close_plugins(self) -> None:
        if self.workers:
            self.workers.close()
            self.workers = None
        while self._plugins:
            _, plugin = self._plugins.popitem()
            plugin.close()

    def close(self) -> None:
        self._close_plugins()
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.close()


def _source(config: Config) -> str:
    return config.origin.file or "a program's config"
