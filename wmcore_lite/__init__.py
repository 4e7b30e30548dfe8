"""Job submission for grid workflows that never loses or duplicates a job."""

import importlib
from typing import TYPE_CHECKING, Any

from wmcore_lite.errors import (
    BusyError,
    ConfigError,
    CursorError,
    InvalidJobError,
    SchedulerError,
    StoreError,
    UsageError,
    WaitTimeoutError,
    WmliteError,
)

if TYPE_CHECKING:
    from wmcore_lite.client import Client
    from wmcore_lite.config.loading import load_config
    from wmcore_lite.wmagent.bossair import BossAirAPI

__all__ = [
    "BossAirAPI",
    "BusyError",
    "Client",
    "ConfigError",
    "CursorError",
    "InvalidJobError",
    "SchedulerError",
    "StoreError",
    "UsageError",
    "WaitTimeoutError",
    "WmliteError",
    "load_config",
]

# Loaded on first use, so that the command line and the shim start without the whole agent.
_LAZY = {
    "Client": "wmcore_lite.client",
    "BossAirAPI": "wmcore_lite.wmagent.bossair",
    "load_config": "wmcore_lite.config.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)
