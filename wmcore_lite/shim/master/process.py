"""The process that serves a pool and moves it, until whoever started it is done or dead."""

import json
import os
import signal
import sys
import threading
from pathlib import Path

from wmcore_lite.shim.master import orphans
from wmcore_lite.shim.pool import Pool
from wmcore_lite.shim.sharing import wire
from wmcore_lite.shim.sharing.folder import PoolFolder

_SECONDS_BETWEEN_STEPS = 0.1


def main(path: str, arguments: list[str]) -> int:
    """The one argument is JSON: the sites with their cores, and whether calls are recorded."""
    folder = PoolFolder(Path(path))
    sites, records_calls = json.loads(arguments[0])
    ending = _ending()
    try:
        with orphans.adopted():
            pool = Pool(folder.path / "pool", execute=True, job_environment=folder.environment)
            if records_calls:
                pool.daemon.calls = pool.calls
            for name, cores in sites:
                pool.add_site(name, cores)
            wire.Server(folder.socket, pool).serve()
            print("ready", flush=True)
            _keep_moving(pool, ending)
    finally:
        folder.remove()
    return 0


def _ending() -> threading.Event:
    """An event that is set by a signal, or by the end of standard input, which only the parent holds open."""
    ending = threading.Event()

    def wait_for_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        ending.set()

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        # The handler may interrupt a holder of the event's lock, so another thread sets it.
        signal.signal(number, lambda *_: threading.Thread(target=ending.set).start())
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    threading.Thread(target=wait_for_parent, daemon=True).start()
    return ending


def _keep_moving(pool: Pool, ending: threading.Event) -> None:
    """A step that fails, as on a full disk, is reported once and tried again."""
    reported = None
    while not ending.wait(_SECONDS_BETWEEN_STEPS):
        try:
            pool.advance(0)
        except Exception as error:  # noqa: BLE001
            if str(error) != reported:
                print(f"fake pool: jobs cannot move: {error}", file=sys.stderr, flush=True)
            reported = str(error)
        orphans.reap()
