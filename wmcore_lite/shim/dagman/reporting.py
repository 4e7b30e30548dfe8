"""Tells of a DAG's progress: in DAGMan's job ad, in the node status file and in DAG.dagman.out."""

import time

from wmcore_lite.shim.dagman.debug_log import log
from wmcore_lite.shim.dagman.files import replace_file
from wmcore_lite.shim.dagman.graph import DagStatus, Status
from wmcore_lite.shim.dagman.node_job import ProcState
from wmcore_lite.shim.dagman.run import Run
from wmcore_lite.shim.dagman.status_file import Phase, status_text

# Each state's name in the job ad, in the order of the log's table.
_COLUMNS = {
    Status.DONE: "DAG_NodesDone",
    Status.PRERUN: "DAG_NodesPrerun",
    Status.SUBMITTED: "DAG_NodesQueued",
    Status.POSTRUN: "DAG_NodesPostrun",
    Status.READY: "DAG_NodesReady",
    Status.NOT_READY: "DAG_NodesUnready",
    Status.ERROR: "DAG_NodesFailed",
    Status.FUTILE: "DAG_NodesFutile",
}
_HEADINGS = " Done     Pre   Queued    Post   Ready   Un-Ready   Failed   Futile"
_RULES = "  ===     ===      ===     ===     ===        ===      ===      ==="
_ROW = "{:5}   {:5}    {:5}   {:5}   {:5}      {:5}    {:5}    {:5}"
# A report costs as much as the DAG is large, so it gets only this share of the time.
_SHARE_OF_TIME = 0.2


class Reporter:
    """Keeps the reports up to date."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._reported: tuple[int, int] | None = None
        self._next_report = 0.0

    def report_changes(self) -> None:
        begun = time.monotonic()
        if begun < self._next_report:
            return
        state = self._run.graph.revision, self._run.tracker.nodes_log.events_read
        if state != self._reported:
            self._reported = state
            self.report(Phase.RUNNING, self._run.graph.status)
            self._next_report = begun + (time.monotonic() - begun) / _SHARE_OF_TIME
        self._run.own_job.send_changes()

    def report(self, phase: Phase, status: DagStatus) -> None:
        """The job ad's changes have yet to be sent."""
        self._log_table(status)
        self._write_status_file(phase)
        self._run.own_job.set(self._attributes(status))

    def _log_table(self, status: DagStatus) -> None:
        graph = self._run.graph
        log.info(f"DAG status: {status.value} (DAG_STATUS_{status.name})")
        log.info(f"Of {len(graph.vertices)} nodes total:")
        log.info(_HEADINGS)
        log.info(_RULES)
        log.info(_ROW.format(*(graph.counts[column] for column in _COLUMNS)))
        log.info(f"{self._run.tracker.procs[ProcState.HELD]} job proc(s) currently held")

    def _write_status_file(self, phase: Phase) -> None:
        status_file = self._run.dag.status_file
        if status_file is None:
            return
        try:
            replace_file(status_file.path, status_text(self._run, phase))
        except OSError as error:
            log.info(f"Warning: can't create node status file '{status_file.path}': {error.strerror}")

    def _attributes(self, status: DagStatus) -> dict[str, int]:
        """They are sent one by one. A client that finds DAG_NodesTotal expects the others, so it is last."""
        graph, tracker = self._run.graph, self._run.tracker
        return {
            "DAG_AdUpdateTime": int(time.time()),
            "DAG_InRecovery": 0,
            "DAG_Status": status.value,
            "DAG_JobsSubmitted": tracker.submitted,
            "DAG_JobsIdle": tracker.procs[ProcState.IDLE],
            "DAG_JobsRunning": tracker.procs[ProcState.RUNNING],
            "DAG_JobsHeld": tracker.procs[ProcState.HELD],
            "DAG_JobsCompleted": tracker.completed,
            "DAG_NodesHoldrun": 0,
            **{name: graph.counts[column] for column, name in _COLUMNS.items()},
            "DAG_NodesTotal": len(graph.vertices),
        }
