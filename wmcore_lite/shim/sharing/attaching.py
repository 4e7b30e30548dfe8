"""Points the bindings of a child process at its pool, for the rest of its life."""

import contextlib
from pathlib import Path

from wmcore_lite.host import Host, using_host
from wmcore_lite.shim.bindings.patching import patched
from wmcore_lite.shim.clock import PoolClock
from wmcore_lite.shim.sharing import remote
from wmcore_lite.shim.sharing.folder import PoolFolder

_for_good = contextlib.ExitStack()


def attach(path: str) -> None:
    """The pool is not contacted before the first call."""
    folder = PoolFolder(Path(path))
    pool = remote.pool_at(folder.socket)
    _for_good.enter_context(patched(lambda: pool))
    if folder.is_virtual:
        _for_good.enter_context(using_host(Host(PoolClock(lambda: pool), runs_payloads=False)))


def install_first_generation() -> None:
    from wmcore_lite.shim.legacy.install import install_modules

    install_modules()
