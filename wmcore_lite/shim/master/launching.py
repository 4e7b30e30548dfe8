"""Starts and stops a pool's process. Nothing here imports the bindings."""

import contextlib
import json
import os
import subprocess
from collections.abc import Iterable, Iterator

from wmcore_lite.shim.sharing.folder import PoolFolder

DEFAULT_CORES = 8
_DEFAULT_SITE = "local"
_SECONDS_TO_END = 30


@contextlib.contextmanager
def started(sites: Iterable[tuple[str, int]] | None, *, records_calls: bool = False) -> Iterator[PoolFolder]:
    """A pool with one machine for each (site, cores). With None it has one of the default size."""
    if sites is None:
        sites = [(_DEFAULT_SITE, DEFAULT_CORES)]
    sites = list(sites)
    for name, cores in sites:
        if cores < 1:
            raise ValueError(f"site {name}: cores must be positive")
    owner = os.getpid()
    with PoolFolder.temporary(virtual=False) as folder:
        master = subprocess.Popen(
            [*folder.command("wmcore_lite.shim.master.process"), json.dumps([sites, records_calls])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd="/",
            env=folder.environment(os.environ),
            # Ctrl-C is for the client, which may need the pool to tidy up.
            start_new_session=True,
        )
        try:
            if not master.stdout or not master.stdout.readline():
                raise ChildProcessError("its process ended with the error above")
            yield folder
        finally:
            # A fork may leave the block too.
            if os.getpid() == owner:
                _stop(master)


def _stop(master: subprocess.Popen[bytes]) -> None:
    with master:
        master.terminate()
        try:
            master.wait(_SECONDS_TO_END)
        except subprocess.TimeoutExpired:
            master.kill()
