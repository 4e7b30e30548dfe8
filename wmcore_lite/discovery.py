"""Finds plugins by entry point."""

import functools
from typing import TYPE_CHECKING

from wmcore_lite.errors import ConfigError, suggestion
from wmcore_lite.plugin import Plugin

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "wmcore_lite.plugins"


def installed_plugins() -> dict[str, "EntryPoint"]:
    from importlib.metadata import entry_points  # Slow to load, and reports do without it.

    return {entry.name: entry for entry in entry_points(group=GROUP)}


@functools.cache
def load_plugin(name: str) -> type[Plugin]:
    entries = installed_plugins()
    if name not in entries:
        raise ConfigError(f"no plugin {name!r} among {', '.join(sorted(entries))}{suggestion(name, entries)}")
    try:
        plugin = entries[name].load()
    except Exception as error:  # Importing another package's code can raise anything.
        raise ConfigError(f"plugin {name!r} failed to load: {type(error).__name__}: {error}") from error
    if not (isinstance(plugin, type) and issubclass(plugin, Plugin)):
        raise ConfigError(f"plugin {name!r} failed to load: {entries[name].value} is not a Plugin class")
    return plugin
