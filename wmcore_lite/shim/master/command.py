"""Runs a command against a pool of its own, as `wmlite fake-pool` does."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterable, Iterator, Sequence

from wmcore_lite.shim.master import launching, orphans

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
_WATCHED = {*_STOP_SIGNALS, signal.SIGCHLD}
# The `si_code` of a signal from the terminal.
_SI_KERNEL = 128
_KILLED_BY_SIGNAL = 128


class CannotRunError(OSError):
    """The command itself could not be started."""


def run(command: Sequence[str], sites: Iterable[tuple[str, int]] | None) -> int:
    """The command's exit status, as a shell gives it. By then the pool and all their processes are gone."""
    with _signals_held() as mask, orphans.adopted(), launching.started(sites) as folder:

        def prepare() -> None:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            orphans.end_with_parent()

        early = signal.sigtimedwait(_STOP_SIGNALS, 0)
        if early:
            return _KILLED_BY_SIGNAL + early.si_signo
        try:
            child = subprocess.Popen(command, env=folder.environment(os.environ), preexec_fn=prepare, close_fds=False)
        except OSError as error:
            raise CannotRunError(error.errno, error.strerror) from None
        child.returncode = _wait(child.pid)
    if child.returncode < 0:
        return _KILLED_BY_SIGNAL - child.returncode
    return child.returncode


@contextlib.contextmanager
def _signals_held() -> Iterator[Iterable[int]]:
    """No signal may cut the tidying short. Yields the mask that was in force."""
    ignored = {number for number in _STOP_SIGNALS if signal.getsignal(number) == signal.SIG_IGN}
    # If it is ignored, the command's status would be lost.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _WATCHED - ignored)
    try:
        yield mask
    finally:
        while signal.sigtimedwait(_WATCHED, 0):
            continue
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _wait(pid: int) -> int:
    """A signal to stop is the command's to act on. One from the terminal has reached it already."""
    while True:
        received = signal.sigwaitinfo(_WATCHED)
        if received.si_signo == signal.SIGCHLD:
            ended = orphans.reap()
            if pid in ended:
                return os.waitstatus_to_exitcode(ended[pid])
        elif received.si_code != _SI_KERNEL or received.si_signo == signal.SIGHUP:
            os.kill(pid, received.si_signo)
