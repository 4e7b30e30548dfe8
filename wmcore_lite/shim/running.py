"""A pool that moves by itself, which `htcondor2` reaches for the length of a block."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import htcondor2

from wmcore_lite.host import Host, using_host
from wmcore_lite.shim.bindings.patching import patched
from wmcore_lite.shim.legacy import modules_installed
from wmcore_lite.shim.master import launching
from wmcore_lite.shim.sharing import children, remote

if TYPE_CHECKING:
    from wmcore_lite.shim.pool import Pool


@contextlib.contextmanager
def running_pool(sites: Mapping[str, int] | None = None) -> Iterator["Pool"]:
    """A new pool that really runs payloads, with a machine of so many cores at each site.

    Both generations of the bindings and the `condor_*` tools reach it until the block ends, in child processes too.
    """
    machines = None if sites is None else sites.items()
    with contextlib.ExitStack() as undo:
        folder = undo.enter_context(launching.started(machines, records_calls=True))
        pool = remote.pool_at(folder.socket)
        # This process reads the same config as its children, and its own again afterwards.
        undo.callback(htcondor2.reload_config)
        undo.enter_context(children.confined(folder))
        htcondor2.reload_config()
        undo.enter_context(patched(lambda: pool))
        undo.enter_context(modules_installed())
        undo.enter_context(using_host(Host()))
        yield pool
