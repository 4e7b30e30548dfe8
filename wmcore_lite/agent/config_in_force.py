"""A state folder has one config in force, which is kept in its database."""

import hashlib
import logging
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from wmcore_lite.config.loading import CONFIG_NAME
from wmcore_lite.config.schema import DEFAULT_BACKEND, Config, Origin
from wmcore_lite.errors import ConfigError, StoreError
from wmcore_lite.locks import POLLER_LOCK, is_locked
from wmcore_lite.store import Store

log = logging.getLogger(__name__)

DEFAULT_PLUGIN = "local"


def in_force(store: Store, state: Path) -> Config | None:
    """None until a command has written to this state folder."""
    text = store.recall("config")
    if text is None:
        return None
    try:
        return replace(_decoded(text), state=state)
    except msgspec.DecodeError:
        raise StoreError(f"{state}: its stored config is damaged; give a command --config to replace it") from None


def proposed(store: Store, given: Config, plugin: str | None) -> Config | None:
    """The config that `given` would put in force, with its backends filled in; None if it proposes none."""
    if store.recall("config") is not None and not _is_proposal(store, given):
        return None
    return replace(given, backends=_agreed_backends(store, given, plugin))


def _is_proposal(store: Store, given: Config) -> bool:
    origin = given.origin
    if origin.empty:
        # A failed deploy, or a save on a full disk, leaves such a file.
        log.warning("%s is empty, so the config in force stays", origin.file)
        return False
    if origin.file is None and not origin.given:
        return False
    if not given.submit.under_wmagent and _is_wmagents(store, given.state):
        # Such as WMAgent's own, once it is switched back. An agent on its own would retry WMAgent's jobs.
        log.warning("%s is the state folder of the WMAgent plugin, whose last config stays in force", given.state)
        return False
    # The folder's own file does not undo a config that was named since, unless it is edited again.
    return origin.given or bool(store.recall("outranked_config") != _own_digest(given.state))


def _is_wmagents(store: Store, state: Path) -> bool:
    try:
        stored = in_force(store, state)
    except StoreError:  # Any config may replace a damaged one.
        return False
    return stored is not None and stored.submit.under_wmagent


def _own_digest(state: Path) -> str | None:
    try:
        return hashlib.sha256((state / CONFIG_NAME).read_bytes()).hexdigest()
    except OSError:
        return None


def same_settings(one: Config, other: Config) -> bool:
    """As they would be stored, so that a list equals a tuple, and 1 equals 1.0."""
    first, second = (_decoded(_encoded(replace(each, origin=Origin()))) for each in (one, other))
    return first == second and list(first.backends) == list(second.backends)


def same_file(one: Config, other: Config) -> bool:
    return one.origin.file == other.origin.file or not (one.origin.given or other.origin.given)


def poller_runs(state: Path) -> bool:
    return is_locked(state / POLLER_LOCK)


def put_in_force(store: Store, config: Config) -> None:
    """Call it in a transaction."""
    _check_nothing_orphaned(store, config.backends)
    store.backends.remember(msgspec.json.decode(_json(config.backends)))
    outranked = None
    if config.origin.file != str(config.state / CONFIG_NAME):
        outranked = _own_digest(config.state)
    store.remember(config=_encoded(config), outranked_config=outranked)
    store.remember(config_version=store.controls.advance())


def is_stored(store: Store, config: Config) -> bool:
    return bool(store.recall("config") == _encoded(config))


def _encoded(config: Config) -> str:
    """Without the state folder, which may be moved or restored elsewhere."""
    return _json(replace(config, state=Config().state))


def _decoded(text: str) -> Config:
    return msgspec.json.decode(text, type=Config)


def _json(value: object) -> str:
    return msgspec.json.encode(value, enc_hook=str).decode()


def check_plugin(config: Config, asked: str | None) -> None:
    plugins = [table["plugin"] for table in config.backends.values()]
    if asked and asked not in plugins:
        raise ConfigError(
            f"{config.state} uses {' and '.join(plugins)}, not {asked}; change its config, or use another --state"
        )


def _agreed_backends(store: Store, config: Config, asked: str | None) -> dict[str, dict[str, Any]]:
    """A config that names no backend means those of the last one that did, never a switch to the default."""
    remembered = {name: record.config for name, record in store.backends.all().items()}
    backends = config.backends or remembered or {DEFAULT_BACKEND: {"plugin": asked or DEFAULT_PLUGIN}}
    plugins = {table["plugin"] for table in backends.values()}
    if "sim" in plugins and plugins != {"sim"}:
        raise ConfigError("sim runs on a virtual clock, so it cannot share an agent with other plugins")
    _check_nothing_orphaned(store, backends)
    return backends


def _check_nothing_orphaned(store: Store, backends: dict[str, dict[str, Any]]) -> None:
    for name, record in store.backends.all().items():
        before = record.config
        after = backends.get(name, {})
        moved = any(before.get(key) != after.get(key) for key in ("plugin", "schedd"))
        if moved and store.backends.in_use(name):
            scheduler = " ".join(str(before[key]) for key in ("plugin", "schedd") if key in before)
            raise ConfigError(
                f"backend {name} ({scheduler}) still has jobs, which this config would lose sight of; "
                "keep it until they have ended, and give the new one another name"
            )
