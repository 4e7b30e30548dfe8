"""A worker process for each backend, so that one that is slow, hangs or crashes holds up nothing else.

Threads would not do: the HTCondor bindings keep the interpreter's lock while they wait.
"""

import contextlib
import logging
import math
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, wait
from typing import Any

from wmcore_lite.config.schema import Config
from wmcore_lite.errors import SchedulerError

LOGGERS = ("wmcore_lite", "wmcore_lite_plugins")
HEARTBEAT = "heartbeat"
# A schedd gives up on a query after this long, so a call that takes longer is in trouble.
WORRYING_SILENCE = 20

# The worker imports from where this process does, and never from the folder that it happens to start in.
_START = """
import sys
sys.path[:] = sys.argv[2:]
from wmcore_lite.garbage import rare_collections
with rare_collections():
    from wmcore_lite.agent.loops.worker import main
    main(int(sys.argv[1]))
"""


class _Worker:
    """One backend's worker process, and the connection to it."""

    def __init__(self, config: Config, backend: str) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-P", "-c", _START, str(theirs.fileno()), *filter(None, sys.path)]
            self.process = subprocess.Popen(command, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL)
        self.backend = backend
        self.connection = Connection(ours.detach())
        self.busy = False
        self.heard_at = time.monotonic()
        self.silence_told = False
        self.connection.send((config.state, backend, logging.getLogger(LOGGERS[0]).getEffectiveLevel()))

    def start_turn(self, submitting: object) -> None:
        self.busy = True
        self.heard_at = time.monotonic()
        with contextlib.suppress(OSError):  # Its death shows when it is read.
            self.connection.send(submitting)

    def terminate(self) -> None:
        self.connection.close()
        self.process.terminate()


class WorkerPool:
    """The workers of one agent. A worker's heartbeat stops while a call keeps its interpreter's lock."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._workers: dict[str, _Worker] = {}

    def turns(
        self, submitting: object, patience: float | None, stopping: Callable[[], bool]
    ) -> Iterator[tuple[str, Any]]:
        """Start a turn on each idle worker, and yield (backend, its report or error) as each turn ends.

        A turn that outlasts `patience` is yielded by a later call.
        """
        yield from self._collect(0, stopping)
        for backend in self._config.backends:
            if backend not in self._workers:
                self._workers[backend] = _Worker(self._config, backend)
            if not self._workers[backend].busy:
                self._workers[backend].start_turn(submitting)
        yield from self._collect(patience, stopping)

    def _collect(self, patience: float | None, stopping: Callable[[], bool]) -> Iterator[tuple[str, Any]]:
        deadline = time.monotonic() + (math.inf if patience is None else patience)
        while True:
            busy = {worker.connection: worker for worker in self._workers.values() if worker.busy}
            if not busy:
                return
            seconds_left = max(0, deadline - time.monotonic())
            ready = wait(list(busy), timeout=min(0.2, seconds_left))
            for connection, worker in busy.items():
                answer = self._receive(worker) if connection in ready else self._check_silence(worker)
                if answer is not None:
                    yield worker.backend, answer
            if not ready and (stopping() or time.monotonic() >= deadline):
                return

    def _receive(self, worker: _Worker) -> object:
        """Read one message. Returns the turn's report or error, or None if the turn goes on."""
        try:
            message = worker.connection.recv()
        except (EOFError, OSError):
            self._workers.pop(worker.backend).terminate()
            return SchedulerError(f"its worker process ended with status {worker.process.wait()}")
        worker.heard_at = time.monotonic()
        worker.silence_told = False
        if isinstance(message, logging.LogRecord):
            logging.getLogger(message.name).handle(message)
            return None
        if message == HEARTBEAT:
            return None
        worker.busy = False
        return message

    def _check_silence(self, worker: _Worker) -> SchedulerError | None:
        """The error to report if the worker has been silent for long. Past the call timeout, it is killed too."""
        seconds = time.monotonic() - worker.heard_at
        limit = self._config.agent.call_timeout
        if seconds >= limit:
            self._workers.pop(worker.backend).connection.close()
            worker.process.kill()
            worker.process.wait()
            return SchedulerError(f"a call to the scheduler gave no answer in {limit:g} s, and was cut off")
        if seconds >= WORRYING_SILENCE and not worker.silence_told:
            worker.silence_told = True
            return SchedulerError(f"a call to the scheduler has given no answer for {WORRYING_SILENCE} s")
        return None

    def close(self) -> None:
        """Stop the workers. Each ends its present scheduler call first, if that takes no longer than a call may."""
        for worker in self._workers.values():
            worker.terminate()
        while self._workers:
            _, worker = self._workers.popitem()
            process = worker.process
            try:
                process.wait(self._config.agent.call_timeout)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
