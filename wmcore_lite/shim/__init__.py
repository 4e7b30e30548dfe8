"""A simulated HTCondor pool behind the interface of `htcondor2.Schedd`.

Its packages are named after the parts of HTCondor. `pool` joins them. `install` points `htcondor2` at a pool in this
process, and `running` at one that moves by itself.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wmcore_lite.shim.common.errors import NotSimulatedError
    from wmcore_lite.shim.install import installed
    from wmcore_lite.shim.pool import Pool
    from wmcore_lite.shim.running import running_pool

__all__ = ["NotSimulatedError", "Pool", "installed", "running_pool"]

# Loaded on first use. A child process needs only the clients' side, which imports no library but HTCondor's.
_LAZY = {
    "NotSimulatedError": "common.errors",
    "Pool": "pool",
    "installed": "install",
    "running_pool": "running",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
