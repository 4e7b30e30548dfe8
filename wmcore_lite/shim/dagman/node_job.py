"""The cluster of one attempt at a node, as the nodes log tells of it."""

import dataclasses
import enum
from typing import Any

from htcondor2 import JobEventType

from wmcore_lite.shim.dagman.debug_log import log
from wmcore_lite.shim.dagman.graph import Vertex

# What $RETURN is when no job has exited.
SUBMIT_FAILED = -1001
REMOVED = -1002
SKIPPED = -1004


class ProcState(enum.Enum):
    """The state of a job that is in the queue."""

    IDLE = enum.auto()
    RUNNING = enum.auto()
    HELD = enum.auto()


_STATE_AFTER = {
    JobEventType.EXECUTE: ProcState.RUNNING,
    JobEventType.JOB_EVICTED: ProcState.IDLE,
    JobEventType.JOB_HELD: ProcState.HELD,
    JobEventType.JOB_RELEASED: ProcState.IDLE,
}


@dataclasses.dataclass(eq=False)
class NodeJob:
    """A node's cluster. The first of its procs to fail decides the result."""

    vertex: Vertex
    # None until the log shows the submission.
    cluster: int | None = None
    last_proc: int = -1
    queued: dict[int, ProcState] = dataclasses.field(default_factory=dict)
    # That of a proc that died of a signal is -1.
    exit_codes: dict[int, int] = dataclasses.field(default_factory=dict)
    aborted: int = 0
    returned: int = 0
    details: str = ""
    # Whether the schedd is known to make no more procs.
    is_removed: bool = False

    @property
    def is_over(self) -> bool:
        all_ended = len(self.exit_codes) + self.aborted >= self.vertex.progress.procs
        return not self.queued and (all_ended or self.is_removed)

    def take(self, event: Any) -> None:
        proc = event.proc
        if event.type == JobEventType.SUBMIT:
            self.cluster = event.cluster
            self.last_proc = max(proc, self.last_proc)
            self.queued[proc] = ProcState.IDLE
        elif proc not in self.queued:
            # A job whose own log is the nodes log has each event there twice.
            return
        elif event.type == JobEventType.JOB_TERMINATED:
            self._terminated(event)
        elif event.type == JobEventType.JOB_ABORTED:
            del self.queued[proc]
            self.aborted += 1
            self.fail(REMOVED, f"HTCondor reported ULOG_JOB_ABORTED event for job proc {event_id(event)}")
        elif event.type in _STATE_AFTER:
            self.queued[proc] = _STATE_AFTER[event.type]

    def _terminated(self, event: Any) -> None:
        del self.queued[event.proc]
        self.exit_codes[event.proc] = event.get("ReturnValue", -1)
        returned = returned_by(event)
        if returned > 0:
            outcome = f"failed with status {returned}"
        elif returned < 0:
            outcome = f"failed with signal {-returned}"
        else:
            outcome = "completed successfully"
        log.info(f"Node {self.vertex.name} job proc {event_id(event)} {outcome}.")
        if returned:
            self.fail(returned, f"Job proc {event_id(event)} {outcome}")

    def fail(self, returned: int, details: str) -> None:
        if not self.returned:
            self.returned = returned
            self.details = details


def returned_by(terminated: Any) -> int:
    if terminated["TerminatedNormally"]:
        return int(terminated["ReturnValue"])
    return -int(terminated["TerminatedBySignal"])


def event_id(event: Any) -> str:
    return f"({event.cluster}.{event.proc}.{event.get('Subproc', 0)})"
