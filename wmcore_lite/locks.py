"""Locks between processes. The kernel releases one when its holder dies, so none is ever stale."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path

from wmcore_lite.errors import BusyError, StoreError
from wmcore_lite.users import create_file

# In a state folder. Every release's poller holds it.
POLLER_LOCK = "poller.lock"


@contextlib.contextmanager
def file_lock(path: Path, wait: float, busy: str = "the state folder is in use") -> Iterator[int]:
    """Hold the lock on a file. If it is not free within `wait` seconds, raise BusyError with the message `busy`.

    It gives the file's descriptor. A child process that inherits that holds the lock for as long as it lives.
    """
    try:
        descriptor = _open(path)
    except OSError as error:
        raise StoreError(f"{path}: {error.strerror}") from error
    try:
        deadline = time.monotonic() + wait
        while not _try_lock(descriptor):
            if time.monotonic() >= deadline:
                holder = os.pread(descriptor, 12, 0).decode(errors="replace").strip()
                raise BusyError(f"{busy} (process {holder or 'unknown'})")
            time.sleep(0.02)
        with contextlib.suppress(OSError):  # The id is only for the message above, and the disk may be full.
            os.pwrite(descriptor, f"{os.getpid():<12}".encode(), 0)
        yield descriptor
    finally:
        os.close(descriptor)


def is_locked(path: Path) -> bool:
    """Whether some process holds that lock now. Nothing is created."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        return False
    try:
        return not _try_lock(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)


def _open(path: Path) -> int:
    create_file(path)
    try:
        return os.open(path, os.O_RDWR | os.O_NOFOLLOW)
    except PermissionError:  # Another user made it. Reading is enough for a lock.
        return os.open(path, os.O_RDONLY)


def _try_lock(descriptor: int, kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
