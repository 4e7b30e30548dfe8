"""The agent of one state folder: its config, store, backends and clock."""

from collections.abc import Collection
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from msgspec.structs import replace

from wmcore_lite.agent.backend import Backend
from wmcore_lite.clock import Clock
from wmcore_lite.config.loading import plugin_name, plugin_options
from wmcore_lite.config.schema import DEFAULT_BACKEND, Config, SiteState
from wmcore_lite.discovery import load_plugin
from wmcore_lite.errors import ConfigError
from wmcore_lite.plugin import Plugin, PluginContext
from wmcore_lite.policy.controls import SiteChange
from wmcore_lite.policy.sites import Site
from wmcore_lite.policy.steering import Steering
from wmcore_lite.store import Store

if TYPE_CHECKING:
    from wmcore_lite.agent.crew import Crew

DEFAULT_PLUGIN = "local"


class Agent:
    def __init__(self, config: Config, plugin: str | None = None) -> None:
        """`plugin` is the backend for a state folder that has none yet. For any other it must agree."""
        self.store = Store(config.state)
        self._plugins: dict[str, Plugin] = {}
        self._crew: Crew | None = None
        try:
            self.config = replace(config, backends=self._agreed_backends(config, plugin and plugin_name(plugin)))
        except ConfigError:
            self.store.close()
            raise
        self._steering: dict[int, Steering] = {}
        # For each backend: the steering under which it has nothing to steer, and until when.
        self.calm: dict[str, tuple[Steering, float]] = {}
        self.store.on_rollback.append(self._steering.clear)

    @property
    def name(self) -> str:
        return self.config.agent.name or f"wmlite-{self.store.id}"

    def reconfigure(self, config: Config) -> bool:
        """Whether anything differs. The state folder stays the same."""
        config = replace(config, backends=self._agreed_backends(config, None), state=self.config.state)
        if config == self.config:
            return False
        self._close_plugins()
        self._steering.clear()
        self.config = config
        return True

    def _agreed_backends(self, config: Config, asked: str | None) -> dict[str, dict[str, Any]]:
        """A config that names no backend means those of the last one that did, never a switch to the default."""
        remembered = {name: record.config for name, record in self.store.backends.all().items()}
        backends = config.backends or remembered or {DEFAULT_BACKEND: {"plugin": asked or DEFAULT_PLUGIN}}
        plugins = [table["plugin"] for table in backends.values()]
        if asked and asked not in plugins:
            raise ConfigError(
                f"{config.state} uses {' and '.join(plugins)}, not {asked}; change its config, or use another --state"
            )
        if "sim" in plugins and set(plugins) != {"sim"}:
            raise ConfigError("sim runs on a virtual clock, so it cannot share an agent with other plugins")
        if list(backends.items()) != list(remembered.items()):
            with self.store.transaction():
                for name, table in remembered.items():
                    self._check_not_orphaned(name, table, backends.get(name, {}))
                self.store.backends.remember(backends)
        return backends

    def _check_not_orphaned(self, name: str, before: dict[str, Any], after: dict[str, Any]) -> None:
        moved = any(before.get(key) != after.get(key) for key in ("plugin", "schedd"))
        if moved and self.store.backends.in_use(name):
            scheduler = " ".join(str(before[key]) for key in ("plugin", "schedd") if key in before)
            raise ConfigError(
                f"backend {name} ({scheduler}) still has jobs, which this config would lose sight of; "
                "keep it until they have ended, and give the new one another name"
            )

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
            )
            self._plugins[name] = load_plugin(table["plugin"])(context)
        return self._plugins[name]

    @property
    def clock(self) -> Clock:
        return self._plugin(next(iter(self.config.backends))).clock

    def backend(self, name: str) -> Backend:
        return Backend(name, self._plugin(name), self.store, self.config, self.clock)

    def backends(self) -> list[Backend]:
        return [self.backend(name) for name in self.config.backends]

    def crew(self) -> "Crew":
        from wmcore_lite.agent.crew import Crew  # Slow to load, and one backend needs none.

        self._crew = self._crew or Crew(self.config)
        return self._crew

    def steering(self) -> Steering:
        if self.store.controls.version() not in self._steering:
            controls = self.store.controls.load()
            self._steering.clear()
            self._steering[controls.version] = Steering(self.config, controls)
        return next(iter(self._steering.values()))

    def note_site_changes(self, opened: Collection[str] = ()) -> None:
        """Record when each state in force began. `opened` are sites that were just told to be Normal."""

        def changed() -> list[Site]:
            sites = self.steering().sites.values()
            return [site for site in sites if site.state is not site.change.state or site.name in opened]

        if changed():
            with self.store.transaction():
                for site in changed():
                    since = site.change.since if site.state is site.change.state else self.clock.now()
                    version = self.store.controls.advance() if site.state is SiteState.NORMAL else site.change.opened
                    self.store.controls.put("site_changes", site.name, SiteChange(site.state, since, version))

    def skip(self, at_least: float, at_most: float) -> None:
        """Let virtual time pass on every simulated backend."""
        before = self.clock.now()
        self.clock.skip(at_least, at_most)
        passed = self.clock.now() - before
        for backend in self.backends()[1:]:
            backend.plugin.clock.skip(passed, passed)

    def _close_plugins(self) -> None:
        if self._crew:
            self._crew.close()
            self._crew = None
        while self._plugins:
            self._plugins.popitem()[1].close()

    def close(self) -> None:
        self._close_plugins()
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.close()
