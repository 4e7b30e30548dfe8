"""Follows the nodes' jobs through the nodes log."""

import collections
from typing import Any

from htcondor2 import JobEventType

from wmcore_lite.shim.dagman.debug_log import log
from wmcore_lite.shim.dagman.graph import Vertex
from wmcore_lite.shim.dagman.node_job import NodeJob, ProcState, event_id, returned_by
from wmcore_lite.shim.dagman.nodes_log import NOTES_PREFIX, NodesLog


class Tracker:
    """What the log has told so far. A job is known by the node's name in its submit event, and by nothing else.

    So it makes no difference whether the schedd's reply arrived, nor which DAGMan process submitted the job.
    """

    def __init__(self, nodes_log: NodesLog, dagman_job_id: str) -> None:
        self.nodes_log = nodes_log
        # That of each node's present attempt.
        self.jobs: dict[str, NodeJob] = {}
        # How many are in each state. None counts those that are not in the queue, and means nothing.
        self.procs: collections.Counter[ProcState | None] = collections.Counter()
        self.clusters: set[int] = set()
        self.submitted = 0
        self.completed = 0
        # The schedd removes the nodes of a removed DAGMan a moment before it signals.
        self.dagman_is_removed = False
        self._sign_of_removal = f"fired when job ({dagman_job_id}) was removed"
        self._by_cluster: dict[int, NodeJob] = {}
        self._changed: dict[NodeJob, None] = {}

    def expect(self, vertex: Vertex) -> NodeJob:
        self.jobs[vertex.name] = NodeJob(vertex)
        return self.jobs[vertex.name]

    def forget(self, vertex: Vertex) -> None:
        job = self.jobs.pop(vertex.name, None)
        if job:
            self.procs.subtract(job.queued.values())
            job.queued.clear()

    def take_changed(self) -> list[NodeJob]:
        """The jobs of which there is news since the last call."""
        changed = list(self._changed)
        self._changed.clear()
        return changed

    def read(self) -> None:
        for event in self.nodes_log.new_events():
            if event.type == JobEventType.JOB_ABORTED and self._sign_of_removal in event.get("Reason", ""):
                self.dagman_is_removed = True
                continue
            if event.type == JobEventType.SUBMIT:
                self.submitted += 1
                self.clusters.add(event.cluster)
                self._recognise(event)
            elif event.type == JobEventType.JOB_TERMINATED and not returned_by(event):
                self.completed += 1
            if event.cluster in self._by_cluster:
                self._apply(self._by_cluster[event.cluster], event)

    def _recognise(self, event: Any) -> None:
        # All NOOP nodes have one cluster number.
        self._by_cluster.pop(event.cluster, None)
        job = self.jobs.get(event.get("LogNotes", "").removeprefix(NOTES_PREFIX))
        if job is None or job.cluster not in (None, event.cluster):
            return
        if self.nodes_log.events_read > job.vertex.progress.first_event:
            self._by_cluster[event.cluster] = job

    def _apply(self, job: NodeJob, event: Any) -> None:
        log.info(f"Event: ULOG_{event.type.name} for HTCondor Node {job.vertex.name} {event_id(event)}")
        if event.type == JobEventType.JOB_HELD:
            log.info(f"  Hold reason: {event.get('HoldReason')}")
        self.procs[job.queued.get(event.proc)] -= 1
        job.take(event)
        self.procs[job.queued.get(event.proc)] += 1
        self._changed[job] = None

    def note_removal(self, job: NodeJob) -> None:
        """A factory's last procs leave no event, so this may be what ends the job."""
        job.is_removed = True
        self._changed[job] = None
