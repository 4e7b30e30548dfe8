"""A WMAgent configuration object, read as our config."""

import importlib.util
import os
from pathlib import Path
from typing import Any

from wmcore_lite.config.loading import config_from, state_folder
from wmcore_lite.config.schema import DEFAULT_BACKEND, Config
from wmcore_lite.errors import ConfigError

_KEYS = {
    "Agent.agentName": "agent.name",
    "JobStatusLite.pollInterval": "agent.poll_interval",
    "BossAir.acctGroup": "submit.accounting_group",
    "BossAir.acctGroupUser": "submit.accounting_group_user",
    "BossAir.maxTaskPriority": "submit.max_task_priority",
    "BossAir.condorRequirementsString": "submit.requirements",
    "JobSubmitter.submitScript": "submit.executable",
    "JobSubmitter.unpackerScript": "submit.unpacker",
    "JobSubmitter.maxJobsPerPoll": "submit.max_jobs_per_cycle",
    "JobSubmitter.extraMemoryPerCore": "submit.extra_memory_per_core",
    "JobSubmitter.drainGraceTime": "drain.grace",
}
_PLUGINS = {"SimpleCondorPlugin": "htcondor", "MockPlugin": "sim", "TestPlugin": "sim"}
_TIMEOUTS = {"Pending": "pending", "Running": "running", "Error": "held"}
_BACKOFFS = {"LinearAlgo": "linear", "SquaredAlgo": "squared", "PauseAlgo": "squared", "ExponentialAlgo": "exponential"}


def from_wmagent(configuration: object, state: str | os.PathLike[str] | None = None) -> Config:
    if not any(hasattr(configuration, section) for section in ("BossAir", "Agent", "JobSubmitter")):
        raise ConfigError("expected the result of load_config(), or a WMAgent configuration object")
    document: dict[str, Any] = {}
    for theirs, ours in _KEYS.items():
        if (value := _get(configuration, theirs)) is not None:
            table, key = ours.split(".")
            document.setdefault(table, {})[key] = value
    document = _merged(_merged(_derived(configuration), document), _get(configuration, "BossAir.wmlite") or {})
    work = _get(configuration, "General.workDir")
    folder = state_folder(state or _get(configuration, "BossAir.stateDir"), f"{work}/wmlite" if work else None)
    try:
        return config_from(document, Path.cwd(), folder)
    except ConfigError as error:
        raise ConfigError(f"WMAgent configuration: {error}") from None


def _get(section: object, path: str) -> Any:
    for name in path.split("."):
        section = getattr(section, name, None)
    return section


def _derived(configuration: object) -> dict[str, Any]:
    names = _get(configuration, "BossAir.pluginNames") or ["SimpleCondorPlugin"]
    plugins = list(dict.fromkeys(_PLUGINS.get(name, name) for name in ([names] if isinstance(names, str) else names)))
    timeouts = _get(configuration, "JobStatusLite.stateTimeouts") or {}
    limits = _get(configuration, "ErrorHandler.maxRetries")
    by_type = dict(limits) if isinstance(limits, dict) else {} if limits is None else {"default": limits}
    retry = {"max_retries": by_type.pop("default")} if "default" in by_type else {}
    algorithm = (_get(configuration, "RetryManager.plugins") or {}).get("default", "DefaultRetryAlgo")
    if seconds := (_get(configuration, f"RetryManager.{algorithm}.default.coolOffTime") or {}).get("job"):
        retry |= {"cool_off": seconds, "backoff": _BACKOFFS.get(algorithm, "fixed")}
    submit = {"oauth_service": "cms"} if _get(configuration, "JobSubmitter.useOauthToken") else {}
    return {
        "backends": {name if index else DEFAULT_BACKEND: {"plugin": name} for index, name in enumerate(plugins)},
        "timeouts": {ours: timeouts[theirs] for theirs, ours in _TIMEOUTS.items() if theirs in timeouts},
        "retry": retry,
        "task_types": {name: {"max_retries": limit} for name, limit in by_type.items()},
        "submit": submit | _installed_unpacker(),
    }


def _installed_unpacker() -> dict[str, str]:
    spec = importlib.util.find_spec("WMCore")
    paths = [Path(folder, "WMRuntime", "Unpacker.py") for folder in (spec and spec.submodule_search_locations) or ()]
    return next(({"unpacker": str(path)} for path in paths if path.exists()), {})


def _merged(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    return below | {
        key: _merged(below[key], value) if isinstance(value, dict) and isinstance(below.get(key), dict) else value
        for key, value in above.items()
    }


def load_python_config(file: Path, state: str | os.PathLike[str] | None) -> Config:
    """WMAgent's configuration is a program, and is run as WMAgent runs it."""
    import runpy

    try:
        names = runpy.run_path(str(file))
    except Exception as error:  # The operator's own code can raise anything.
        raise ConfigError(f"{file}: {type(error).__name__}: {error}") from error
    if "config" not in names:
        raise ConfigError(f"{file}: defines no `config`")
    return from_wmagent(names["config"], state)
