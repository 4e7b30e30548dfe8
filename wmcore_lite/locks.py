"""Locks between processes. The kernel releases one when its holder dies, so none is ever stale."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path

from wmcore_lite.errors import BusyError, StoreError


@contextlib.contextmanager
def file_lock(path: Path, wait: float, busy: str = "the state folder is in use") -> Iterator[None]:
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    except OSError as error:
        raise StoreError(f"{path}: {error.strerror}") from error
    try:
        deadline = time.monotonic() + wait
        while not _taken(descriptor):
            if time.monotonic() >= deadline:
                holder = os.pread(descriptor, 12, 0).decode(errors="replace").strip()
                raise BusyError(f"{busy} (process {holder or 'unknown'})")
            time.sleep(0.02)
        with contextlib.suppress(OSError):  # The id is only for the message above, and the disk may be full.
            os.pwrite(descriptor, f"{os.getpid():<12}".encode(), 0)
        yield
    finally:
        os.close(descriptor)


def _taken(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
