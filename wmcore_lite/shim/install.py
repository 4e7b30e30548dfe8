"""A pool in this process, which `htcondor2` reaches for the length of a block."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from wmcore_lite.host import Host, using_host
from wmcore_lite.shim.bindings.patching import patched
from wmcore_lite.shim.clock import PoolClock
from wmcore_lite.shim.legacy import modules_installed, real_package_is_installed
from wmcore_lite.shim.pool import Pool
from wmcore_lite.shim.sharing import children, remote, wire
from wmcore_lite.shim.sharing.folder import PoolFolder


@contextlib.contextmanager
def installed(*, legacy: bool = False, **pool_kwargs: Any) -> Iterator[Pool]:
    """A new pool with no machines, which `htcondor2.Schedd()` reaches until the block ends, in child processes too.

    With `legacy`, so do the first-generation modules `htcondor` and `classad`. Where the real ones are installed, they
    always do, since they would otherwise reach a real pool.
    """
    with contextlib.ExitStack() as undo:
        folder = undo.enter_context(PoolFolder.temporary(virtual=True))
        pool = undo.enter_context(contextlib.closing(Pool(job_environment=folder.environment, **pool_kwargs)))
        server = undo.enter_context(contextlib.closing(wire.Server(folder.socket, pool)))
        undo.enter_context(children.confined(folder, server))
        owner = os.getpid()

        def find_pool() -> Pool:
            if os.getpid() == owner:
                return pool
            return remote.pool_at(folder.socket)

        undo.enter_context(patched(find_pool))
        if legacy or real_package_is_installed():
            undo.enter_context(modules_installed())
        undo.enter_context(using_host(Host(PoolClock(find_pool), runs_payloads=False, shared_with_children=False)))
        yield pool
