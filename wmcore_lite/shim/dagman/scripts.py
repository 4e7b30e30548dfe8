"""Runs the nodes' PRE scripts, or their POST scripts."""

import collections
import os
import subprocess
from collections.abc import Iterator

from wmcore_lite.dags.records import Script
from wmcore_lite.shim.dagman.debug_log import log
from wmcore_lite.shim.dagman.graph import Vertex
from wmcore_lite.shim.dagman.run import Run
from wmcore_lite.shim.dagman.script_macros import expanded_arguments

_DEFAULT_LIMIT = 20
_CANNOT_START = 1


class Scripts:
    """The scripts of one kind. They stay in DAGMan's process group, and so are stopped along with it."""

    def __init__(self, run: Run, kind: str, limit: int | None) -> None:
        """A limit of 0 is no limit."""
        self._run = run
        self._kind = kind
        self._limit = _DEFAULT_LIMIT if limit is None else limit
        self._waiting: collections.deque[tuple[Vertex, Script]] = collections.deque()
        self._running: dict[Vertex, subprocess.Popen[bytes]] = {}

    def add(self, vertex: Vertex, script: Script) -> None:
        self._waiting.append((vertex, script))

    def step(self) -> Iterator[tuple[Vertex, int]]:
        """Yields each node whose script has ended, with its exit code or its negative signal."""
        for vertex, process in list(self._running.items()):
            # A script that died of the signal that stops DAGMan has not failed.
            if process.poll() is not None and not (process.returncode and self._run.signals):
                del self._running[vertex]
                yield vertex, process.returncode
        while self._waiting and not self._run.must_stop and not 0 < self._limit <= len(self._running):
            vertex, script = self._waiting.popleft()
            try:
                self._running[vertex] = self._start(vertex, script)
            except OSError as error:
                log.info(f"Warning: the {self._kind} script of node {vertex.name} cannot be started: {error}")
                yield vertex, _CANNOT_START

    def _start(self, vertex: Vertex, script: Script) -> subprocess.Popen[bytes]:
        log.info(f"Running {self._kind} script of Node {vertex.name}...")
        # As in HTCondor, a bare name is a file in the node's folder, and PATH is not searched.
        command = [os.path.join(".", script.executable), *expanded_arguments(self._run, vertex, script)]
        nowhere = subprocess.DEVNULL
        folder = self._run.folder_of(vertex.node)
        return subprocess.Popen(command, cwd=folder, stdin=nowhere, stdout=nowhere, stderr=nowhere)
