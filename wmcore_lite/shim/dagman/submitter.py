"""All that DAGMan asks of the schedd about its nodes. No failure of a call loses a node or runs one twice."""

import contextlib
import time
from collections.abc import Iterator

import htcondor2

from wmcore_lite.shim.bindings import patching
from wmcore_lite.shim.common import ads
from wmcore_lite.shim.common.errors import NotSimulatedError
from wmcore_lite.shim.dagman import description
from wmcore_lite.shim.dagman.debug_log import log
from wmcore_lite.shim.dagman.graph import Status, Vertex
from wmcore_lite.shim.dagman.node_job import NodeJob, ProcState
from wmcore_lite.shim.dagman.ready_queue import ReadyQueue
from wmcore_lite.shim.dagman.run import Run

_MOST_SUBMITS_IN_A_STEP = 100
_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 1.0
_REFUSED_FOR_A_LIMIT = "but Schedd says"


class _BadNodeError(Exception):
    """A submit that would fail however often it were tried."""


class Submitter:
    """Submits the ready nodes, and removes what is left of a cluster that has failed."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._tracker = run.tracker
        self.ready = ReadyQueue(run.dag.category_limits)
        # The jobs that may or may not be in the queue.
        self._in_doubt: list[NodeJob] = []
        self._to_remove: list[NodeJob] = []
        self._pause = 0.0
        self._next_call = 0.0

    def adopt(self, vertex: Vertex) -> None:
        """Take over a node that an earlier DAGMan had submitted, or was about to."""
        self.ready.occupy(vertex)
        self._in_doubt.append(self._tracker.jobs[vertex.name])

    def remove_rest(self, job: NodeJob) -> None:
        if not job.is_removed and job not in self._to_remove:
            self._to_remove.append(job)

    def step(self) -> Iterator[Vertex]:
        """Yields each node that cannot be submitted."""
        if time.monotonic() < self._next_call:
            return
        try:
            self._settle_doubts()
            self._remove_failed()
            yield from self._submit_ready()
        except htcondor2.HTCondorException as error:
            self._pause = min(max(self._pause * 2, _FIRST_PAUSE), _LONGEST_PAUSE)
            self._next_call = time.monotonic() + self._pause
            log.info(f"Warning: a call to the schedd failed, and will be tried again: {error}")
        else:
            self._pause = 0

    def _settle_doubts(self) -> None:
        """The schedd logs a change before it answers the next call, so after a query the log is complete."""
        if not self._in_doubt:
            return
        ours = f"DAGManNodesLog == {ads.literal(self._tracker.nodes_log.path)}"
        found = htcondor2.Schedd().query(ours, ["ClusterId", "DAGNodeName"], opts=htcondor2.QueryOpt.IncludeClusterAd)
        self._tracker.read()
        if self._run.must_stop:
            return
        clusters = {ad["ClusterId"] for ad in found}
        # A factory logs nothing until it has room for its first job.
        unlogged = {ad.get("DAGNodeName") for ad in found if ad["ClusterId"] not in self._tracker.clusters}
        for job in self._in_doubt:
            if job.cluster is None and job.vertex.name not in unlogged:
                self._withdraw(job.vertex)
            elif job.queued and job.cluster not in clusters:
                log.info(f"Warning: the job of node {job.vertex.name} was lost with its pool, and will run again")
                self._withdraw(job.vertex)
        self._in_doubt.clear()

    def _withdraw(self, vertex: Vertex) -> None:
        self._tracker.forget(vertex)
        self._run.move(vertex, Status.READY)
        self.ready.vacate(vertex)
        self.ready.add(vertex, first=True)

    def _remove_failed(self) -> None:
        while self._to_remove:
            job = self._to_remove[-1]
            if not job.is_over:
                reason = f"Node Error: DAG node {job.vertex.name} failed: {job.details}"
                htcondor2.Schedd().act(htcondor2.JobAction.Remove, f"ClusterId == {job.cluster}", reason)
                self._tracker.note_removal(job)
            self._to_remove.pop()

    def _submit_ready(self) -> Iterator[Vertex]:
        for _ in range(_MOST_SUBMITS_IN_A_STEP):
            self._tracker.read()
            if self._run.must_stop or self._is_throttled():
                return
            vertex = self.ready.take()
            if vertex is None:
                return
            log.info(f"Submitting HTCondor Node {vertex.name} job(s)...")
            try:
                self._submit(vertex)
            except _BadNodeError as error:
                log.info(
                    f"ERROR: submit attempt failed for node {vertex.name}, from {vertex.node.submit_file}: {error}"
                )
                log.info("Job submit try 1/1 failed.")
                self._tracker.forget(vertex)
                self.ready.vacate(vertex)
                yield vertex

    def _is_throttled(self) -> bool:
        options = self._run.options
        idle = self._tracker.procs[ProcState.IDLE] + self._tracker.procs[ProcState.HELD]
        return 0 < options.max_idle <= idle or 0 < (options.max_jobs or 0) <= self._run.graph.counts[Status.SUBMITTED]

    def _submit(self, vertex: Vertex) -> None:
        if vertex.node.noop:
            self._announce(vertex, procs=1)
            self._tracker.nodes_log.write_noop_job(vertex.name)
            return
        with contextlib.ExitStack() as undo:
            try:
                undo.enter_context(contextlib.chdir(self._run.folder_of(vertex.node)))
                described, submission = description.describe(self._run, vertex)
                description.check(submission)
            except (OSError, ValueError, NotSimulatedError, htcondor2.HTCondorException) as error:
                raise _BadNodeError(" ".join(str(error).split())) from None
            job = self._announce(vertex, submission.size)
            args = {"description": described, "count": 0, "itemdata": list(filter(None, submission.queued.items))}
            try:
                (new_cluster,) = patching.connect().submit_clusters([[submission]], args, spool=False)
            except htcondor2.HTCondorException as error:
                if _REFUSED_FOR_A_LIMIT in str(error) and description.exceeds_limits(submission):
                    raise _BadNodeError(f"{submission.size} jobs are more than the schedd allows") from None
                self._in_doubt.append(job)
                raise
        log.info(f"\tassigned HTCondor ID ({new_cluster.cluster.id}.0.0)")

    def _announce(self, vertex: Vertex, procs: int) -> NodeJob:
        """The attempt is recorded before it is made."""
        vertex.progress.procs = procs
        vertex.progress.first_event = self._tracker.nodes_log.events_read
        self._run.move(vertex, Status.SUBMITTED)
        return self._tracker.expect(vertex)
