"""DAG.lock. It keeps a second DAGMan out, and records each node's progress for the next one, should this one stop."""

import contextlib
import fcntl
import json
import os

from wmcore_lite.shim.dagman.graph import Progress, Status, Vertex


class AlreadyRunningError(Exception):
    """Another DAGMan holds the lock."""

    def __init__(self) -> None:
        super().__init__("Aborting because it looks like another instance of DAGMan is currently running on this DAG")


class Journal:
    """The lock file, held. It has a line of JSON for each change of a node."""

    def __init__(self, file: str) -> None:
        self._name = file
        self._file = open(file, "a+b")  # noqa: SIM115 (the lock lasts as long as the process)
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise AlreadyRunningError from None

    def read(self) -> dict[str, Progress]:
        """The last state of each node that an earlier DAGMan had started."""
        self._file.seek(0)
        latest = {}
        for line in self._file:
            # A line may be cut short, or be the real DAGMan's.
            with contextlib.suppress(ValueError, TypeError):
                name, status, *others = json.loads(line)
                latest[name] = Progress(Status(status), *others)
        return latest

    def record(self, vertex: Vertex) -> None:
        # The line break comes first, so that nothing is appended to a line that was cut short.
        self._file.write(b"\n" + json.dumps([vertex.name, *vars(vertex.progress).values()]).encode())
        self._file.flush()

    def clear(self) -> None:
        self._file.truncate(0)

    def remove(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._name)
