"""A worker process for each backend, so that a slow one holds up no other.

Threads would not do: the HTCondor bindings keep the interpreter's lock while they wait.
"""

import contextlib
import logging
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


class _Worker:
    def __init__(self, config: Config, backend: str) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-m", "wmcore_lite.agent.worker", str(theirs.fileno())]
            self.process = subprocess.Popen(command, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL)
        self.backend = backend
        self.line = Connection(ours.detach())
        self.busy = False
        self.line.send((config, backend, logging.getLogger(LOGGERS[0]).getEffectiveLevel()))

    def dismiss(self) -> None:
        self.line.close()
        self.process.terminate()


class Crew:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._workers: dict[str, _Worker] = {}

    def turns(self, order: object, patience: float | None, stopping: Callable[[], bool]) -> Iterator[tuple[str, Any]]:
        """(backend, its report or error) as each turn ends. One that outlasts `patience` is told in a later call."""
        yield from self._collect(0, stopping)
        for backend in self._config.backends:
            if backend not in self._workers:
                self._workers[backend] = _Worker(self._config, backend)
            if not (worker := self._workers[backend]).busy:
                worker.busy = True
                with contextlib.suppress(OSError):  # Its death shows when it is read.
                    worker.line.send(order)
        yield from self._collect(patience, stopping)

    def _collect(self, patience: float | None, stopping: Callable[[], bool]) -> Iterator[tuple[str, Any]]:
        deadline = time.monotonic() + (float("inf") if patience is None else patience)
        while busy := {worker.line: worker for worker in self._workers.values() if worker.busy}:
            ready = wait(list(busy), timeout=min(0.2, max(0, deadline - time.monotonic())))
            for worker in (worker for line, worker in busy.items() if line in ready):
                if (answer := self._hear(worker)) is not None:
                    yield worker.backend, answer
            if not ready and (stopping() or time.monotonic() >= deadline):
                return

    def _hear(self, worker: _Worker) -> object:
        try:
            message = worker.line.recv()
        except (EOFError, OSError):
            self._workers.pop(worker.backend).dismiss()
            return SchedulerError(f"its worker process ended with status {worker.process.wait()}")
        if isinstance(message, logging.LogRecord):
            logging.getLogger(message.name).handle(message)
            return None
        worker.busy = False
        return message

    def close(self) -> None:
        """Each ends its present scheduler call first."""
        for worker in self._workers.values():
            worker.dismiss()
        while self._workers:
            self._workers.popitem()[1].process.wait()
