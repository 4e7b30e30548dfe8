"""DAG.nodes.log, the event log of all the nodes. The schedd writes most of it, and DAGMan the rest."""

import fcntl
import itertools
import os
import time
from collections.abc import Iterator
from typing import Any

import htcondor2

NOTES_PREFIX = "DAG Node: "
# A NOOP node has this proc of cluster 0.
_NOOP_PROC = 2**31 - 1
_NO_USAGE = [
    *(
        f"\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  {span} {place} Usage"
        for span, place in itertools.product(("Run", "Total"), ("Remote", "Local"))
    ),
    *(f"\t0  -  {span} Bytes {way} By Job" for span, way in itertools.product(("Run", "Total"), ("Sent", "Received"))),
]


class NodesLog:
    """The log, open for reading from its start."""

    def __init__(self, path: str, *, keep: bool) -> None:
        self.path = path
        with open(path, "a") as file:
            if not keep:
                file.truncate(0)
        self.events_read = 0
        self._size = 0
        self._reader = htcondor2.JobEventLog(path)
        self._noop_numbers = itertools.count(1)

    def new_events(self) -> Iterator[Any]:
        """Raises OSError if the log is deleted or cut, since DAGMan would then wait for ever."""
        with open(self.path, "rb") as file:
            # The schedd holds this lock while it writes, so no event is read in part.
            fcntl.flock(file, fcntl.LOCK_SH)
            size = os.fstat(file.fileno()).st_size
            if size < self._size:
                raise OSError(f"the log {self.path} has shrunk")
            if size == self._size:
                return
            self._size = size
            events = list(self._reader.events(stop_after=0))
        for event in events:
            self.events_read += 1
            yield event

    def write_noop_job(self, node: str) -> None:
        job = f"000.{_NOOP_PROC}.{next(self._noop_numbers):03}"
        submitted = _event(0, job, "Job submitted from host: <dummy-submit-for-noop-job>", f"    {NOTES_PREFIX}{node}")
        self._append(submitted + _event(5, job, "Job terminated.", _ending(0), *_NO_USAGE))

    def write_post_script(self, node: str, cluster: int | None, returned: int) -> None:
        job = "-01.-01.-01"
        if cluster == 0:
            job = f"000.{_NOOP_PROC}.000"
        elif cluster is not None:
            job = f"{cluster:03}.000.000"
        self._append(_event(16, job, "POST Script terminated.", _ending(returned), f"    {NOTES_PREFIX}{node}"))

    def _append(self, text: str) -> None:
        with open(self.path, "a", encoding="utf-8") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write(text)


def _event(number: int, job: str, title: str, *details: str) -> str:
    heading = f"{number:03} ({job}) {time.strftime('%Y-%m-%d %H:%M:%S')} {title}"
    return "\n".join([heading, *details, "...", ""])


def _ending(returned: int) -> str:
    if returned < 0:
        return f"\t(0) Abnormal termination (signal {-returned})"
    return f"\t(1) Normal termination (return value {returned})"
